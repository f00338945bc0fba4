// The three-phase heuristic of Vydyanathan, Catalyurek, Kurc, Sadayappan and Saltz ("Multi-Objective Scheduling of
// Streaming Workflows", 2008). It meets the throughput, merges clusters until there are enough processors for them, and
// then lowers the latency. objectives/least-latency.ts uses its result as one starting point.
import type { Mapping } from "../mapping.ts";
import type { Problem } from "../problem.ts";
import type { Solution } from "../timetable/timetabler.ts";
import { meetThroughput } from "./meet-throughput.ts";
import { mergeToFit } from "./merge-to-fit.ts";
import { shortenPath } from "./shorten-path.ts";

/**
 * `budget` is the effort that the search may spend. `mapping` says which tasks are in which clusters after the merges,
 * and `found` is the final result with its times. `found` may be missing if the graph has tasks that take items in
 * order, because those tasks cannot be replicated.
 */
export function threePhases(problem: Problem, budget: number): { mapping: Mapping; found?: Solution } {
  const { mapping, found } = mergeToFit(problem, meetThroughput(problem), 0.7 * budget);
  return found ? { mapping, found: shortenPath(problem, found, 0.3 * budget) } : { mapping };
}
