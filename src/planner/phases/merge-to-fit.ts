// Phase 2 of the heuristic in three-phases.ts, which merges clusters until they fit the machine.
// objectives/fewest-processors.ts also uses it.
import { compactClusters, type Mapping, mergeClusters, priorityOrder } from "../mapping.ts";
import { trackBudget, type Problem } from "../problem.ts";
import { type ClusterDemand, demandsOf, replicasFor } from "../timetable/demand.ts";
import { excessDemand } from "../timetable/replicas.ts";
import { clusterSpans, type Solution, scheduleMapping, scheduleOneItem } from "../timetable/timetabler.ts";

/**
 * A cluster may merge with those that it exchanges values with, and with this many clusters that start after it. A
 * higher number finds better merges but takes longer.
 */
const NEIGHBOURS = 6;
/** The most merges that get a trial timetable before one is chosen. Each trial costs a pass over the graph. */
const TRIALS_MAX = 40;

interface MergeOption {
  readonly pair: readonly [number, number];
  /** How many processors the merge frees. */
  readonly freed: number;
  /** An estimate of the added latency: the time in which both clusters are busy, less the transfers between them. */
  readonly cost: number;
}

/**
 * Prefers the merges that add the least latency. While the budget lasts, the most promising merges each get a trial
 * timetable, and the best one is made. After that, many merges are made at once from their estimates. Returns the last
 * mapping, with its solution if it fits.
 */
export function mergeToFit(problem: Problem, start: Mapping, budget: number): { mapping: Mapping; found?: Solution } {
  const spentShare = trackBudget(problem, budget);
  for (let mapping = start; ;) {
    const found = scheduleMapping(problem, mapping);
    if (found) return { mapping, found };
    const demands = demandsOf(problem, mapping);
    const merges = possibleMerges(problem, scheduleOneItem(problem, mapping)!, demands);
    if (merges.length === 0) return { mapping };
    // The rest of the budget is shared among the merges that are still needed. `affordable` is the trials for each.
    const rounds = Math.min(demands.length, Math.ceil(excessDemand(problem, demands)) + 1);
    const affordable = (budget * (1 - spentShare())) / (rounds * 8 * problem.dag.size) - 4;
    const pairs =
      affordable >= 2
        ? [bestByTrial(problem, mapping, merges.slice(0, Math.min(affordable, TRIALS_MAX)))]
        : disjointPairs(merges, Math.max(1, rounds / 3, spentShare() > 1 ? demands.length / 8 : 0));
    const next = compactClusters(mergeClusters(mapping, pairs));
    mapping = { ...next, order: priorityOrder(problem.dag, next.clustersOf) };
  }
}

/** Lists the merges that free a processor before the others, and then by rising cost. */
function possibleMerges(problem: Problem, oneItem: Solution, demands: readonly ClusterDemand[]): MergeOption[] {
  const spans = clusterSpans(oneItem, []);
  // The transfer time between each two clusters that may merge. The key encodes the pair as one number.
  const traffic = new Map<number, number>();
  const addTraffic = (a: number, b: number, time: number): void => {
    const key = Math.min(a, b) * demands.length + Math.max(a, b);
    traffic.set(key, (traffic.get(key) ?? 0) + time);
  };
  for (const { source, cluster, edge } of oneItem.transfers) addTraffic(source.cluster, cluster, edge.time);
  const byStart = [...demands.keys()].filter((cluster) => demands[cluster]!.taskCount > 0);
  byStart.sort((a, b) => spans[a]!.from - spans[b]!.from);
  for (const [rank, cluster] of byStart.entries())
    for (const other of byStart.slice(rank + 1, rank + 1 + NEIGHBOURS)) addTraffic(cluster, other, 0);

  const merges: MergeOption[] = [];
  for (const [key, between] of traffic) {
    const pair = [Math.floor(key / demands.length), key % demands.length] as const;
    const [a, b] = [demands[pair[0]]!, demands[pair[1]]!];
    const cycle = Math.max(a.load + b.load, (a.traffic + b.traffic - 2 * between) / problem.ports);
    const replicas = replicasFor(problem, cycle);
    if ((a.hasOrdered || b.hasOrdered) && replicasFor(problem, a.load + b.load) > 1) continue;
    const [first, second] = [spans[pair[0]]!, spans[pair[1]]!];
    const overlap = Math.max(0, Math.min(first.to, second.to) - Math.max(first.from, second.from));
    const cost = Math.min(overlap, a.load + b.load) - between;
    merges.push({ pair, freed: a.minReplicas(problem) + b.minReplicas(problem) - replicas, cost });
  }
  problem.counter.spent += 20 * (traffic.size + oneItem.copies.length);
  return merges.sort((a, b) => Number(b.freed > 0) - Number(a.freed > 0) || a.cost - b.cost);
}

function bestByTrial(problem: Problem, mapping: Mapping, merges: MergeOption[]): MergeOption["pair"] {
  let best = { pair: merges[0]!.pair, latency: Infinity, meanPathTime: Infinity };
  for (const { pair, freed } of merges) {
    if (freed <= 0 && merges[0]!.freed > 0) break;
    const trial = scheduleOneItem(problem, mergeClusters(mapping, [pair]), best.latency);
    if (trial && (trial.latency < best.latency || trial.meanPathTime < best.meanPathTime)) best = { ...trial, pair };
  }
  return best.pair;
}

function disjointPairs(merges: MergeOption[], countMax: number): MergeOption["pair"][] {
  const taken = new Set<number>();
  const pairs: MergeOption["pair"][] = [];
  for (const { pair } of merges) {
    if (pairs.length >= countMax) break;
    if (pair.some((cluster) => taken.has(cluster))) continue;
    taken.add(pair[0]).add(pair[1]);
    pairs.push(pair);
  }
  return pairs;
}
