import type { Problem } from "./problem.ts";
import { toPlan } from "./timetable/to-plan.ts";
import type { Solution } from "./timetable/timetabler.ts";
import type { Graph, Plan } from "./types.ts";
import { verify } from "./verify.ts";

/** No plan leaves the planner unverified. */
export function toVerifiedPlan(
  { graph, problem }: { readonly graph: Graph; readonly problem: Problem },
  solution: Solution,
  throughput = 1 / solution.period,
): Plan {
  const result = toPlan(problem, solution, throughput);
  const faults = verify(graph, result, problem);
  if (faults.length > 0) throw new Error(`the planner made an invalid plan, which is a bug in Flyball: ${faults[0]}`);
  return result;
}
