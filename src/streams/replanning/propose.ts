// Chooses between the best plan on one node and the best on all nodes, and explains an objective that cannot be met.
// The planner's thread runs it, or the planner client itself when no search is needed. Times are in seconds, and rates
// in items a second. A candidate's `capacity` is the highest rate that it can sustain, and its `pace` is the rate at
// which it admits items.
import { describeBottleneck } from "../../planner/unmet-objective.ts";
import { formatDuration, formatRate, plural } from "../../values/units.ts";
import { choosePlan, loadMax, meetsObjective } from "./choose.ts";
import type { PlanCandidate, PlanEnvironment, PlanTarget } from "./choose.ts";

export interface PlanningRequest {
  /** The objective, with the measured rate of `arrivals`, and with a `rateCap` if a plan has missed its latency. */
  target: PlanTarget;
  /** The costs and the processors of the nearest host alone. */
  oneNode: PlanEnvironment;
  /** All hosts together, with the cost of the links. `linkRateMax` is the most items a second that the links carry. */
  allNodes?: PlanEnvironment & { linkRateMax: number };
}

export interface PlanProposal extends PlanCandidate {
  spansNodes: boolean;
  bottleneck: string;
  /** Why the objective cannot be met, and what would meet it. */
  unmet?: string;
}

/**
 * More nodes mean more failures, so a new plan that spans nodes must be better by this factor. A plan that already
 * spans nodes only has to be better at all.
 */
const spanningGain = 1.15;

export function proposePlan({ target, oneNode, allNodes }: PlanningRequest): PlanProposal {
  const local = choosePlan(oneNode, target);
  const spanning = allNodes && choosePlan(allNodes, target);
  const linkLimited = spanning && { ...spanning, capacity: Math.min(spanning.capacity, allNodes.linkRateMax) };
  const spansNodes =
    !!linkLimited &&
    linkLimited.plan.processors > oneNode.processors &&
    isBetter(linkLimited, local, target, allNodes.current ? 1 : spanningGain);
  const [candidate, env] = spansNodes ? [linkLimited, allNodes] : [local, oneNode];
  const bottleneck =
    candidate.capacity < (spanning?.capacity ?? 0) && spansNodes
      ? "the link between the nodes"
      : describeBottleneck(candidate.plan);
  const unmet = meetsObjective(candidate, target) ? undefined : describeUnmet(candidate, env, target, bottleneck);
  return { ...candidate, spansNodes, bottleneck, unmet };
}

/** Whether the plan on all nodes beats the plan on one node by the factor `gain`, in what the target needs most. */
function isBetter(spanning: PlanCandidate, local: PlanCandidate, target: PlanTarget, gain: number): boolean {
  const rate = target.throughput && Math.max(target.throughput, target.arrivals ?? 0);
  if (meetsObjective(spanning, target) !== meetsObjective(local, target)) return meetsObjective(spanning, target);
  if (rate === undefined && meetsObjective(local, target))
    return Math.min(spanning.pace ?? Infinity, spanning.capacity) > gain * (local.pace ?? local.capacity);
  // `loadMax` is the fraction of its capacity that a plan may use.
  if (rate !== undefined && local.capacity * loadMax < rate) return spanning.capacity > gain * local.capacity;
  // Within a latency objective the aim is to use few processors, so a plan on one node that meets it wins.
  const savesProcessors = target.latency !== undefined && meetsObjective(local, target) && target.rateCap === undefined;
  return !savesProcessors && spanning.latency * gain < local.latency;
}

function describeUnmet(
  { capacity, latency, plan }: PlanCandidate,
  { graph, processors, overhead }: PlanEnvironment,
  target: PlanTarget,
  bottleneck: string,
): string {
  const time = (seconds: number): string => formatDuration(1000 * seconds);
  const processorsText = plural(processors, "processor");
  const { throughput = 0 } = target;
  if (capacity < throughput) {
    const start = `can't reach ${formatRate(throughput)}, only ${formatRate(capacity)}`;
    // Look for a scan (an `ordered` task) that is too slow for the throughput by itself.
    const scan = graph.tasks.find(
      ({ ordered, time: taskTime, wait = 0 }) => ordered && (taskTime + wait) * throughput > 1,
    );
    const work = graph.tasks.reduce((sum, task) => sum + task.time, 0);
    const needed = Math.ceil((work * throughput) / loadMax);
    const load = `an item is ${time(work)} of work for ${processorsText}`;
    if (scan) {
      const span = time(scan.time + (scan.wait ?? 0));
      const besides = needed > processors ? `. Also, ${load}, and ${needed} are needed` : "";
      return `${start}: the scan "${scan.id}" takes items one at a time, for ${span} each. It would have to take ${time(loadMax / throughput)}; move the work that needs no state into an earlier task${besides}`;
    }
    if (needed <= processors)
      return `${start}: the bottleneck is ${bottleneck}. Smaller values between tasks would help`;
    return `${start}: ${load}. ${plural(needed, "processor")} would meet it`;
  }
  const start = `can't reach a latency of ${time(target.latency!)}, only ${time(latency)}`;
  // Find the critical path: when each task would end if there were enough processors and no transfer took time.
  const ends = new Map<string, number>();
  for (const { id, time: taskTime, wait = 0 } of graph.tasks) {
    const ready = graph.edges.reduce((last, { from, to }) => (to === id ? Math.max(last, ends.get(from)!) : last), 0);
    ends.set(id, ready + taskTime + wait);
  }
  const chain = [...ends.values()].reduce((a, b) => Math.max(a, b));
  if (chain + overhead > target.latency!) {
    const slowest = graph.tasks.reduce((a, b) => (b.time + (b.wait ?? 0) > a.time + (a.wait ?? 0) ? b : a));
    return `${start}: the longest chain of tasks takes ${time(chain)}, and storing its result ${time(overhead)}. More processors would not help; speed up or split "${slowest.id}"`;
  }
  const remedy =
    plan.processors < processors
      ? "smaller values between tasks"
      : `more processors${throughput ? " or a lower throughput" : ""}`;
  return `${start} on ${processorsText}. The longest chain of tasks takes ${time(chain)}, and ${remedy} would bring the latency closer to that`;
}
