import { type Dag, maxOf, bottomLevels, type DagNode } from "./graph/dag.ts";

/** No plan on this many processors has less latency, at any rate. */
export function latencyBound({ dag, processors, ports }: { dag: Dag; processors: number; ports: number }): number {
  const starts = earliestStarts(dag, ports);
  const timesAfter = bottomLevels(dag.nodes, () => 0).map((level, index) => level - dag.nodes[index]!.time);
  return Math.max(
    maxOf(dag.nodes.map((node) => starts[node.index]! + node.duration)),
    workBound(dag, processors, starts, timesAfter),
    workBound(dag, processors, timesAfter, starts),
    pigeonholeBound(dag, processors, starts, timesAfter),
  );
}

/** No plan has more throughput. `ordered` is the task that says so, unless the processors run out first. */
export function throughputBound(dag: Dag, processors: number): { rate: number; ordered?: DagNode } {
  let bound: { rate: number; ordered?: DagNode } = { rate: processors / dag.work };
  for (const node of dag.nodes)
    if (node.ordered && 1 / node.duration < bound.rate) bound = { rate: 1 / node.duration, ordered: node };
  return bound;
}

export function processorBound(dag: Dag, period: number): number {
  return Math.max(1, Math.ceil((dag.work - dag.epsilon) / period));
}

/**
 * Each input of a task is either sent, which takes its transfer, or made on the task's own processor, one after
 * another. The best choice keeps those that would arrive last, so trying each number of them covers every plan.
 */
function earliestStarts(dag: Dag, ports: number): number[] {
  const starts: number[] = [];
  for (const node of dag.nodes) {
    const inputs = node.inputs
      .map(({ from, time, sameValue }) => {
        const start = starts[from.index]!;
        return { from, start, arrival: start + from.duration + (sameValue?.[0]?.time ?? time) };
      })
      .sort((a, b) => b.arrival - a.arrival);
    let best = inputs[0]?.arrival ?? 0;
    let [firstStart, work, lastEnd] = [Infinity, 0, 0];
    for (const [lastLocal, { from, start }] of inputs.entries()) {
      firstStart = Math.min(firstStart, start);
      work += from.time;
      lastEnd = Math.max(lastEnd, start + from.duration);
      best = Math.min(best, Math.max(firstStart + work, lastEnd, inputs[lastLocal + 1]?.arrival ?? 0));
    }
    starts.push(inputs.length > ports ? Math.max(best, firstStart + fanInTime(node, ports)) : best);
  }
  return starts;
}

/**
 * A task with many inputs must make them or take them through its ports. The best split makes those whose transfer
 * is longest for their work; the one input at the border is counted on neither side.
 */
function fanInTime(node: DagNode, ports: number): number {
  const inputs = node.inputs
    .map(({ from, time, sameValue }) => ({ work: from.time, transfer: sameValue?.[0]?.time ?? time }))
    .filter(({ work, transfer }) => work > 0 && transfer > 0)
    .sort((a, b) => a.transfer / a.work - b.transfer / b.work);
  const sendTimes = [0];
  for (const { transfer } of inputs) sendTimes.push(sendTimes.at(-1)! + transfer / ports);
  let [best, localWork] = [sendTimes.at(-1)!, 0];
  for (let split = inputs.length - 1; split >= 0; split--) {
    best = Math.min(best, Math.max(localWork, sendTimes[split]!));
    localWork += inputs[split]!.work;
  }
  return best;
}

/** The tasks that can't start before some time still have to be shared among the processors after it. */
function workBound(dag: Dag, processors: number, before: number[], after: number[]): number {
  let [bound, work, leastAfter] = [0, 0, Infinity];
  for (const { index, time } of dag.nodes.toSorted((a, b) => before[b.index]! - before[a.index]!)) {
    work += time;
    leastAfter = Math.min(leastAfter, after[index]!);
    bound = Math.max(bound, before[index]! + work / processors + leastAfter);
  }
  return bound;
}

/** Of the `m * processors + 1` longest tasks, some processor runs `m + 1`. */
function pigeonholeBound(dag: Dag, processors: number, starts: number[], timesAfter: number[]): number {
  const totals = [0];
  let [bound, start, timeAfter] = [0, Infinity, Infinity];
  for (const [rank, { index, time }] of dag.nodes.toSorted((a, b) => b.time - a.time).entries()) {
    totals.push(totals[rank]! + time);
    start = Math.min(start, starts[index]!);
    timeAfter = Math.min(timeAfter, timesAfter[index]!);
    if (rank % processors === 0)
      bound = Math.max(bound, start + totals[rank + 1]! - totals[rank - rank / processors]! + timeAfter);
  }
  return bound;
}
