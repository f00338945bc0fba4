// The three-phase heuristic of Vydyanathan, Catalyurek, Kurc, Sadayappan and Saltz ("Multi-Objective Scheduling of
// Streaming Workflows", 2008). The search for the least latency uses its result as one starting point.
import type { Mapping } from "../mapping.ts";
import type { Problem } from "../problem.ts";
import type { Solution } from "../timetable/timetabler.ts";
import { meetThroughput } from "./meet-throughput.ts";
import { mergeDown } from "./merge-down.ts";
import { shortenPath } from "./shorten-path.ts";

/** If the graph has ordered tasks, the last mapping may not fit the machine, and then `found` is missing. */
export function threePhases(problem: Problem, steps: number): { mapping: Mapping; found?: Solution } {
  const { mapping, found } = mergeDown(problem, meetThroughput(problem), 0.7 * steps);
  return found ? { mapping, found: shortenPath(problem, found, 0.3 * steps) } : { mapping };
}
