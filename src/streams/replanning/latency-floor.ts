// Computes the latency that no plan can beat: that of items which never wait for a processor or a transfer. choose.ts
// uses it to see that a latency objective is out of reach, and advice.ts to say why. Times are in seconds.
import type { Graph } from "../../planner/index.ts";
import { groupBy } from "../../values/group-by.ts";
import { quantile } from "../meter.ts";
import { costFor, type CostVariation } from "./item-trace.ts";

export interface LatencyFloor {
  /** The 95th percentile of the time that an item's own longest chain of tasks takes. */
  chain: number;
  /** The same, when items also wait for earlier ones: in scans, and because results are stored in order. */
  inOrder: number;
  /** The median of the longest chain, and the share of the items whose chain alone takes longer than `objective`. */
  median: number;
  lateShare: number;
  /** The task that takes most of the longest chains of the slow items, and whether it mostly waits. */
  slowest: { id: string; waits: boolean };
}

/** The graph's tasks must be in topological order. A `rate` of 0 means that items never meet. */
export function latencyFloor(
  { tasks, edges }: Graph,
  variation: CostVariation | undefined,
  rate: number,
  objective = Infinity,
): LatencyFloor {
  const edgesTo = groupBy(edges, ({ to }) => to);
  const indexes = new Map(tasks.map(({ id }, index) => [id, index]));
  const sources = tasks.map(({ id }) => edgesTo.get(id)?.map(({ from }) => indexes.get(from)!) ?? []);
  const gap = 1 / rate;
  // These times count from the admission of the item before.
  let earlier = { ends: tasks.map(() => 0), storedAt: 0 };
  const items = Array.from({ length: variation?.items ?? 1 }, (_, item) => {
    const costs = tasks.map((task) => costFor(task, variation, item));
    const [alone, ends]: [number[], number[]] = [[], []];
    costs.forEach(({ time, wait }, index) => {
      const turn = tasks[index]!.ordered ? Math.max(0, earlier.ends[index]! - gap) : 0;
      alone.push(time + wait + sources[index]!.reduce((last, source) => Math.max(last, alone[source]!), 0));
      ends.push(time + wait + sources[index]!.reduce((last, source) => Math.max(last, ends[source]!), turn));
    });
    earlier = { ends, storedAt: ends.reduce((a, b) => Math.max(a, b), earlier.storedAt - gap) };
    return { costs, alone, chain: alone.reduce((a, b) => Math.max(a, b)), inOrder: earlier.storedAt };
  });
  const sortedOf = (field: "chain" | "inOrder"): number[] => items.map((item) => item[field]).sort((a, b) => a - b);
  const chains = sortedOf("chain");
  const chain = quantile(chains, 0.95);

  const totals = tasks.map(({ id }) => ({ id, time: 0, wait: 0 }));
  for (const { costs, alone } of items.filter((item) => item.chain >= chain)) {
    const latest = (candidates: number[]): number => candidates.reduce((a, b) => (alone[b]! > alone[a]! ? b : a));
    // Walk the item's longest chain from its end.
    for (let candidates = [...tasks.keys()]; candidates.length > 0;) {
      const index = latest(candidates);
      totals[index]!.time += costs[index]!.time;
      totals[index]!.wait += costs[index]!.wait;
      candidates = sources[index]!;
    }
  }
  const slowest = totals.reduce((a, b) => (b.time + b.wait > a.time + a.wait ? b : a));
  return {
    chain,
    inOrder: quantile(sortedOf("inOrder"), 0.95),
    median: quantile(chains, 0.5),
    lateShare: chains.filter((one) => one > objective).length / chains.length,
    slowest: { id: slowest.id, waits: slowest.wait > slowest.time },
  };
}
