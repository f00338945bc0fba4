import type { Arc, Node } from "../graph/dag.ts";
import { carrier, type Mapping } from "../mapping.ts";
import type { Problem } from "../problem.ts";

/** What one item asks of one cluster. */
export class Demand {
  tasks = 0;
  /** Time on the processor. */
  load = 0;
  /** Time on the ports, all together. */
  traffic = 0;
  longestTransfer = 0;
  /** It holds an ordered task, so it can't be replicated. */
  pinned = false;

  addTask(node: Node): void {
    this.tasks++;
    this.load += node.time;
    if (node.ordered) this.pinned = true;
  }

  addTransfer(time: number, processorTime: number): void {
    this.load += processorTime;
    this.traffic += time;
    if (time > this.longestTransfer) this.longestTransfer = time;
  }

  /** No shorter cycle can hold it all. */
  cycle(ports: number): number {
    return Math.max(this.load, this.traffic / ports, this.longestTransfer);
  }

  /** The fewest replicas that keep up, whether or not it may have them. */
  replicas(problem: Problem): number {
    return this.tasks === 0 ? 0 : replicasFor(problem, this.cycle(problem.ports));
  }
}

export function replicasFor({ dag, period }: Problem, cycle: number): number {
  return Math.max(1, Math.ceil((cycle - dag.epsilon) / period));
}

/** The demand on each cluster. Where a producer has several copies, it guesses which one will send. */
export function demandsOf(problem: Problem, { homes, replicas }: Mapping): Demand[] {
  const { dag, meter } = problem;
  const demands = replicas.map(() => new Demand());
  for (const node of dag.nodes) for (const cluster of homes[node.index]!) demands[cluster]!.addTask(node);
  for (const arc of dag.arcs) {
    const sources = homes[arc.from.index]!;
    for (const cluster of homes[arc.to.index]!) {
      if (holds(sources, cluster) || (arc.twins && carrier(arc, cluster, homes) !== arc)) continue;
      demands[cluster]!.addTransfer(arc.time, arc.receive);
      likelySender(arc, sources, demands, problem.period).addTransfer(arc.time, arc.send);
    }
  }
  meter.steps += dag.size + replicas.length;
  return demands;
}

/** `includes`, which V8 calls out for; this loop it inlines, and the search spends much of its time here. */
export function holds(home: readonly number[], cluster: number): boolean {
  for (let i = 0; i < home.length; i++) if (home[i] === cluster) return true;
  return false;
}

/** The copy with the longest cycle, which the transfer is least likely to lengthen. */
function likelySender(arc: Arc, sources: readonly number[], demands: Demand[], period: number): Demand {
  let best = demands[sources[0]!]!;
  for (let i = 1; i < sources.length; i++) {
    const other = demands[sources[i]!]!;
    if (other.pinned && (arc.time > period || arc.send > 0)) continue;
    if (best.pinned || other.load > best.load) best = other;
  }
  return best;
}

/** How far the demands are from fitting the machine, in processors. 0 when they fit. */
export function overload(problem: Problem, demands: readonly Demand[]): number {
  let needed = 0;
  let excess = 0;
  for (const demand of demands) {
    const replicas = demand.replicas(problem);
    needed += demand.pinned ? 1 : replicas;
    if (demand.pinned && replicas > 1) excess += demand.cycle(problem.ports) / problem.period - 1;
  }
  return excess + Math.max(0, needed - problem.processors);
}

/**
 * Shares out the processors: each cluster's need, then its wish, then the rest to the busiest. A spare replica
 * lengthens the cycle, so that an item meets fewer of its successors. The demands must fit.
 */
export function shareReplicas(problem: Problem, demands: readonly Demand[], wishes: readonly number[]): number[] {
  const needs = demands.map((demand) => demand.replicas(problem));
  const flexible = (cluster: number): boolean => needs[cluster]! > 0 && !demands[cluster]!.pinned;
  const replicas = needs.map((need, cluster) => (flexible(cluster) ? Math.max(need, wishes[cluster]!) : need));
  let spare = replicas.reduce((left, taken) => left - taken, problem.processors);
  while (spare !== 0) {
    // Large machines are shared out in handfuls, so the cost doesn't grow with their size.
    const handful = Math.ceil(Math.abs(spare) / (2 * demands.length));
    let chosen = -1;
    let best = -Infinity;
    for (let cluster = 0; cluster < demands.length; cluster++) {
      if (!flexible(cluster) || (spare < 0 && replicas[cluster] === needs[cluster])) continue;
      const cycle = demands[cluster]!.cycle(problem.ports);
      const claim = spare > 0 ? cycle / replicas[cluster]! : -cycle / (replicas[cluster]! - 1);
      if (claim <= best) continue;
      chosen = cluster;
      best = claim;
    }
    problem.meter.steps += demands.length >> 2;
    if (chosen < 0) break;
    const change = spare > 0 ? handful : -Math.min(handful, replicas[chosen]! - needs[chosen]!);
    replicas[chosen]! += change;
    spare -= change;
  }
  return replicas;
}
