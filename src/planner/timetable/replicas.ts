// Decides whether the clusters' demands fit the machine, and divides the processors among them. timetabler.ts calls
// this before it books any time.
import type { Problem } from "../problem.ts";
import type { ClusterDemand } from "./demand.ts";

/** How many processors are missing for these demands, or 0 if they fit the machine. */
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
 * Gives each cluster the replicas that it needs, then those that it requests, and gives the rest greedily to the
 * busiest clusters. With a spare replica, each replica gets items less often, so an item competes with fewer later
 * items. The demands must fit.
 */
export function allocateReplicas(problem: Problem, demands: ClusterDemand[], requested: readonly number[]): number[] {
  const needs = demands.map((demand) => demand.minReplicas(problem));
  const canReplicate = (cluster: number): boolean => needs[cluster]! > 0 && !demands[cluster]!.hasOrdered;
  const replicas = needs.map((need, cluster) => (canReplicate(cluster) ? Math.max(need, requested[cluster]!) : need));
  let spare = replicas.reduce((left, taken) => left - taken, problem.processors);
  while (spare !== 0) {
    // Processors are handed out in chunks, so that the cost doesn't grow with the size of the machine.
    const chunk = Math.ceil(Math.abs(spare) / (2 * demands.length));
    let chosen = -1;
    let best = -Infinity;
    for (let cluster = 0; cluster < demands.length; cluster++) {
      if (!canReplicate(cluster) || (spare < 0 && replicas[cluster] === needs[cluster])) continue;
      const cycle = demands[cluster]!.minCycle(problem.ports);
      // If the requests exceed the machine, `spare` is negative, and replicas are taken from the least busy cluster.
      const priority = spare > 0 ? cycle / replicas[cluster]! : -cycle / (replicas[cluster]! - 1);
      if (priority <= best) continue;
      chosen = cluster;
      best = priority;
    }
    problem.counter.spent += demands.length >> 2;
    if (chosen < 0) break;
    const change = spare > 0 ? chunk : -Math.min(chunk, replicas[chosen]! - needs[chosen]!);
    replicas[chosen]! += change;
    spare -= change;
  }
  return replicas;
}
