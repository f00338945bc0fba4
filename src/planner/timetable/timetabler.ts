import { sum } from "../graph/dag.ts";
import { hasCluster, type ClustersByNode, type Mapping } from "../mapping.ts";
import type { Problem } from "../problem.ts";
import type { PlacedCopy, TimedTransfer } from "./builder.ts";
import { type ClusterDemand, demandsOf } from "./demand.ts";
import { excessDemand, allocateReplicas } from "./replicas.ts";

/** A mapping with its times. The mapping's replicas are those it got. */
export interface Solution {
  readonly mapping: Mapping;
  readonly period: number;
  readonly latency: number;
  readonly processors: number;
  /** The mean over all tasks of the latency that each would cause alone. It tells plans of equal latency apart. */
  readonly meanPathTime: number;
  /** In the order they were placed. */
  readonly copies: readonly PlacedCopy[];
  readonly transfers: readonly TimedTransfer[];
}

/** The periodic timetable of a mapping. Nothing, if it doesn't fit the machine or its latency would pass `limit`. */
export function scheduleMapping(problem: Problem, mapping: Mapping, limit = Infinity): Solution | undefined {
  const remaining = remainingTimes(problem, mapping.clustersOf, limit);
  if (!remaining) return undefined;
  const demands = demandsOf(problem, mapping);
  if (excessDemand(problem, demands) > 0) return undefined;
  const replicas = allocateReplicas(problem, demands, mapping.replicas);
  const { clustersOf, order, notBefore } = mapping;
  return scheduleWithReplicas(problem, { clustersOf, replicas, order, notBefore }, demands, limit, remaining);
}

/** The same with the mapping's own replicas, which must be enough. */
export function scheduleWithReplicas(
  problem: Problem,
  mapping: Mapping,
  demands: readonly ClusterDemand[],
  limit = Infinity,
  remaining: readonly number[] = remainingTimes(problem, mapping.clustersOf, Infinity)!,
): Solution | undefined {
  const { builder, period } = problem;
  const { replicas } = mapping;
  // A cluster that runs out of room is tried again with its load reserved; after two of them, every cluster is.
  const fullClusters: number[] = [];
  for (;;) {
    for (let cluster = 0; cluster < replicas.length; cluster++) {
      const reserve = fullClusters.length > 2 || fullClusters.includes(cluster);
      builder.resourcesOf(cluster).reset(replicas[cluster]! * period, reserve ? demands[cluster]!.load : 0);
    }
    const result = placeAll(problem, mapping, remaining, limit);
    if (typeof result !== "number") return result;
    if (fullClusters.length > 2 || (fullClusters.includes(result) && limit < Infinity)) return undefined;
    fullClusters.push(result);
  }
}

/** The timetable of one item that has the machine to itself: an estimate for mappings that don't fit it yet. */
export function scheduleOneItem(problem: Problem, mapping: Mapping, limit = Infinity): Solution | undefined {
  const remaining = remainingTimes(problem, mapping.clustersOf, limit);
  if (!remaining) return undefined;
  for (const cluster of mapping.replicas.keys()) problem.builder.resourcesOf(cluster).reset(Infinity, 0);
  const result = placeAll(problem, mapping, remaining, limit);
  return typeof result === "number" ? undefined : result;
}

/** Returns the schedule, or the cluster that had no room, or nothing once the limit can't be kept. */
function placeAll(
  { builder, period }: Problem,
  mapping: Mapping,
  remaining: readonly number[],
  limit: number,
): Solution | number | undefined {
  const { clustersOf, order, replicas, notBefore } = mapping;
  let latency = 0;
  let meanPathTime = 0;
  builder.clear();
  for (const node of order) {
    let firstEnd = Infinity;
    for (const cluster of clustersOf[node.index]!) {
      const copy = builder.place(node, cluster, clustersOf, notBefore.length > 0 ? notBefore[node.index]! : 0);
      if (copy === undefined) return cluster;
      if (copy.end < firstEnd) firstEnd = copy.end;
      if (copy.end > latency) latency = copy.end;
    }
    const pathTime = firstEnd + remaining[node.index]!;
    if (pathTime > limit || latency > limit) return undefined;
    meanPathTime += pathTime / order.length;
  }
  const { copies, transfers } = builder;
  return { mapping, period, latency, processors: sum(replicas, (each) => each), meanPathTime, copies, transfers };
}

/**
 * For each task, the least time from its end to the item's, with the transfers that the mapping forces.
 * Most mappings that a search tries are turned down here, before anything is booked.
 */
function remainingTimes({ dag, counter }: Problem, clustersOf: ClustersByNode, limit: number): number[] | undefined {
  const remaining = new Array<number>(dag.nodes.length);
  counter.steps += dag.size;
  for (let index = dag.nodes.length - 1; index >= 0; index--) {
    const node = dag.nodes[index]!;
    const clusters = clustersOf[index]!;
    let timeAfter = 0;
    for (const { to, time, sameValue } of node.outputs) {
      let transfer = sameValue ? sameValue[0]!.time : time;
      for (const cluster of clustersOf[to.index]!) if (hasCluster(clusters, cluster)) transfer = 0;
      timeAfter = Math.max(timeAfter, transfer + to.duration + remaining[to.index]!);
    }
    if (node.duration + timeAfter > limit) return undefined;
    remaining[index] = timeAfter;
  }
  return remaining;
}

/** The schedule's mapping without the copies whose result nobody takes. */
export function withoutUnusedCopies({ mapping, copies }: Solution): Mapping {
  if (copies.length === mapping.clustersOf.length) return mapping;
  let clustersOf: (readonly number[])[] | undefined;
  for (const { node, cluster, isUsed } of copies) {
    const clusters = (clustersOf ?? mapping.clustersOf)[node.index]!;
    if (isUsed || clusters.length === 1) continue;
    clustersOf ??= [...mapping.clustersOf];
    clustersOf[node.index] = clusters.filter((other) => other !== cluster);
  }
  return clustersOf
    ? { clustersOf, replicas: mapping.replicas, order: mapping.order, notBefore: mapping.notBefore }
    : mapping;
}

/** For each cluster, the time from the first thing it does for an item to the last. */
export function itemSpans({ mapping, copies, transfers }: Solution): number[] {
  const spans = mapping.replicas.map(() => ({ from: Infinity, to: 0 }));
  const extend = (cluster: number, from: number, to: number): void => {
    const span = spans[cluster]!;
    span.from = Math.min(span.from, from);
    span.to = Math.max(span.to, to);
  };
  for (const { cluster, start, end } of copies) extend(cluster, start, end);
  for (const { edge, source, cluster, start } of transfers)
    for (const end of [source.cluster, cluster]) extend(end, start, start + edge.time);
  return spans.map(({ from, to }) => Math.max(0, to - from));
}
