import { type Dag, greatest, levels, type Node } from "./graph/dag.ts";

/** No plan on this many processors has less latency, at any rate. */
export function latencyBound({ dag, processors, ports }: { dag: Dag; processors: number; ports: number }): number {
  const heads = earliestStarts(dag, ports);
  const tails = levels(dag.nodes, () => 0).map((level, index) => level - dag.nodes[index]!.time);
  return Math.max(
    greatest(dag.nodes.map((node) => heads[node.index]! + node.span)),
    workBound(dag, processors, heads, tails),
    workBound(dag, processors, tails, heads),
    crowdingBound(dag, processors, heads, tails),
  );
}

/** No plan has more throughput. `ordered` is the task that says so, unless the processors run out first. */
export function throughputBound(dag: Dag, processors: number): { rate: number; ordered?: Node } {
  let bound: { rate: number; ordered?: Node } = { rate: processors / dag.work };
  for (const node of dag.nodes)
    if (node.ordered && 1 / node.span < bound.rate) bound = { rate: 1 / node.span, ordered: node };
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
  const heads: number[] = [];
  for (const node of dag.nodes) {
    const inputs = node.inputs
      .map(({ from, time, twins }) => {
        const head = heads[from.index]!;
        return { from, head, arrival: head + from.span + (twins?.[0]?.time ?? time) };
      })
      .sort((a, b) => b.arrival - a.arrival);
    let best = inputs[0]?.arrival ?? 0;
    let [firstHead, work, lastEnd] = [Infinity, 0, 0];
    for (const [kept, { from, head }] of inputs.entries()) {
      firstHead = Math.min(firstHead, head);
      work += from.time;
      lastEnd = Math.max(lastEnd, head + from.span);
      best = Math.min(best, Math.max(firstHead + work, lastEnd, inputs[kept + 1]?.arrival ?? 0));
    }
    heads.push(inputs.length > ports ? Math.max(best, firstHead + gatheringTime(node, ports)) : best);
  }
  return heads;
}

/**
 * A task with many inputs must make them or take them through its ports. The best split makes those whose transfer
 * is longest for their work; the one input at the border is counted on neither side.
 */
function gatheringTime(node: Node, ports: number): number {
  const inputs = node.inputs
    .map(({ from, time, twins }) => ({ work: from.time, transfer: twins?.[0]?.time ?? time }))
    .filter(({ work, transfer }) => work > 0 && transfer > 0)
    .sort((a, b) => a.transfer / a.work - b.transfer / b.work);
  const sent = [0];
  for (const { transfer } of inputs) sent.push(sent.at(-1)! + transfer / ports);
  let [best, made] = [sent.at(-1)!, 0];
  for (let border = inputs.length - 1; border >= 0; border--) {
    best = Math.min(best, Math.max(made, sent[border]!));
    made += inputs[border]!.work;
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
function crowdingBound(dag: Dag, processors: number, heads: number[], tails: number[]): number {
  const totals = [0];
  let [bound, head, tail] = [0, Infinity, Infinity];
  for (const [rank, { index, time }] of dag.nodes.toSorted((a, b) => b.time - a.time).entries()) {
    totals.push(totals[rank]! + time);
    head = Math.min(head, heads[index]!);
    tail = Math.min(tail, tails[index]!);
    if (rank % processors === 0)
      bound = Math.max(bound, head + totals[rank + 1]! - totals[rank - rank / processors]! + tail);
  }
  return bound;
}
