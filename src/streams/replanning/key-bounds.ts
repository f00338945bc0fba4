// The bounds that keyed scans and windows put on a stream's rate. The planner may replicate such a step like any other
// task, but the items of one key still go one at a time. So the hottest key bounds the rate, and with `n` equally busy
// keys, no more than `n` processors can work on the step.
import { formatDuration } from "../../values/units.ts";
import type { WorkflowGraph } from "../../workflow/graph.ts";
import type { RateBound } from "./bottleneck.ts";
import type { StreamCosts } from "./costs.ts";

/** Whether a keyed step whose keys are not counted yet would be too slow for `throughput` if it had only one. */
export function hasUncountedKeys({ steps }: WorkflowGraph, costs: StreamCosts, throughput = 0): boolean {
  const counted = new Map(costs.hottestShares);
  const uncounted = steps.filter(({ keyed, name }) => keyed && !counted.has(name));
  const atWorst = keyBoundsOf({ ...costs, hottestShares: uncounted.map(({ name }) => [name, 1]) });
  return atWorst.some(({ rate }) => rate < throughput);
}

export function keyBoundsOf({ steps, hottestShares = [] }: StreamCosts): RateBound[] {
  const costs = new Map(steps);
  return hottestShares.flatMap(([name, share]): RateBound[] => {
    const { timeMs = 0, waitMs = 0 } = costs.get(name) ?? {};
    const ms = timeMs + waitMs;
    if (ms === 0) return [];
    const items = share === 1 ? "all items" : `${Number((100 * share).toPrecision(2))}% of the items`;
    const text = `the busiest key of "${name}", which has ${items} and takes them one at a time, for ${formatDuration(ms)} each`;
    const remedy = "More keys would help, and so would moving the work that needs no state into an earlier task";
    return [{ kind: "scan", text, remedy, rate: 1000 / (share * ms) }];
  });
}
