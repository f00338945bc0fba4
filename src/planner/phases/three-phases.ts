// The three-phase heuristic of Vydyanathan, Catalyurek, Kurc, Sadayappan and Saltz ("Multi-Objective Scheduling of
// Streaming Workflows", 2008). It meets the throughput, fits the machine, and then lowers the latency.
// objectives/least-latency.ts uses its result as one starting point.
import type { Mapping } from "../mapping.ts";
import type { Problem } from "../problem.ts";
import type { Solution } from "../timetable/timetabler.ts";
import { meetThroughput } from "./meet-throughput.ts";
import { mergeToFit } from "./merge-to-fit.ts";
import { shortenPath } from "./shorten-path.ts";

/**
 * If the graph has ordered tasks, which cannot be replicated, the last mapping may not fit the machine, and then
 * `found` is missing.
 */
export function threePhases(problem: Problem, budget: number): { mapping: Mapping; found?: Solution } {
  const { mapping, found } = mergeToFit(problem, meetThroughput(problem), 0.7 * budget);
  return found ? { mapping, found: shortenPath(problem, found, 0.3 * budget) } : { mapping };
}
