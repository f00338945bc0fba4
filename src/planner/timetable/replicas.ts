import type { Problem } from "../problem.ts";
import type { ClusterDemand } from "./demand.ts";

/** How far the demands are from fitting the machine, in processors. 0 when they fit. */
export function excessDemand(problem: Problem, demands: readonly ClusterDemand[]): number {
  let needed = 0;
  let excess = 0;
  for (const demand of demands) {
    const replicas = demand.minReplicas(problem);
    needed += demand.hasOrdered ? 1 : replicas;
    if (demand.hasOrdered && replicas > 1) excess += demand.minCycle(problem.ports) / problem.period - 1;
  }
  return excess + Math.max(0, needed - problem.processors);
}

/**
 * Shares out the processors: each cluster's need, then its wish, then the rest to the busiest. A spare replica
 * lengthens the cycle, so that an item meets fewer of its successors. The demands must fit.
 */
export function allocateReplicas(
  problem: Problem,
  demands: readonly ClusterDemand[],
  requested: readonly number[],
): number[] {
  const needs = demands.map((demand) => demand.minReplicas(problem));
  const canReplicate = (cluster: number): boolean => needs[cluster]! > 0 && !demands[cluster]!.hasOrdered;
  const replicas = needs.map((need, cluster) => (canReplicate(cluster) ? Math.max(need, requested[cluster]!) : need));
  let spare = replicas.reduce((left, taken) => left - taken, problem.processors);
  while (spare !== 0) {
    // Large machines are shared out in handfuls, so the cost doesn't grow with their size.
    const chunk = Math.ceil(Math.abs(spare) / (2 * demands.length));
    let chosen = -1;
    let best = -Infinity;
    for (let cluster = 0; cluster < demands.length; cluster++) {
      if (!canReplicate(cluster) || (spare < 0 && replicas[cluster] === needs[cluster])) continue;
      const cycle = demands[cluster]!.minCycle(problem.ports);
      const priority = spare > 0 ? cycle / replicas[cluster]! : -cycle / (replicas[cluster]! - 1);
      if (priority <= best) continue;
      chosen = cluster;
      best = priority;
    }
    problem.counter.steps += demands.length >> 2;
    if (chosen < 0) break;
    const change = spare > 0 ? chunk : -Math.min(chunk, replicas[chosen]! - needs[chosen]!);
    replicas[chosen]! += change;
    spare -= change;
  }
  return replicas;
}
