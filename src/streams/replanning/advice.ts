// Explains why no plan meets an objective, and what would meet it. Advice must be true, so each figure is tried first:
// the planner is asked again as if the user had followed it. propose.ts calls this. Times are in seconds, and rates in
// items a second.
import { LIMITS } from "../../planner/graph/check.ts";
import type { Graph } from "../../planner/index.ts";
import type { StreamObjective } from "../../store/stream-report.ts";
import { formatDuration, formatRate, plural } from "../../values/units.ts";
import { parseSliceId } from "../core/list-slices.ts";
import { describeWithRemedy, type Bottleneck } from "./bottleneck.ts";
import { choosePlan, loadMax } from "./choose.ts";
import type { PlanCandidate, PlanEnvironment } from "./environment.ts";
import { latencyFloor, type LatencyFloor } from "./latency-floor.ts";
import { withSplitLists } from "./split-lists.ts";

/** The objective is met if all of the changes here are made, and each bound that `text` names is lifted. */
export interface Advice {
  /** Continues the words "the stream". */
  text: string;
  processors?: number;
  /** The time that the scans which are too slow may take. */
  scanTime?: number;
  /** A latency objective that can be met, if the user's cannot. */
  latency?: number;
}

/** How many numbers of processors are tried, and the factor from one to the next. Each try is a quick search. */
const tries = { max: 7, growth: 1.3 };
/** Advice leaves this margin below a latency objective, because costs are not measured exactly. */
const latencyMargin = 1.1;

const time = (seconds: number): string => formatDuration(1000 * seconds);

/** `candidate` is the plan that comes nearest, and `bottleneck` is what bounds its rate. */
export function advise(
  env: PlanEnvironment,
  objective: StreamObjective,
  candidate: PlanCandidate,
  bottleneck: Bottleneck,
): Advice {
  const { throughput = 0, latency = Infinity } = objective;
  const scanTime = roundTo(loadMax / throughput, Math.floor);
  const slowScans = env.graph.tasks.filter(
    (task) => task.ordered && task.time + (task.wait ?? 0) > loadMax / throughput,
  );
  const graph = withFasterTasks(env.graph, slowScans, scanTime);
  // With enough processors, the elements of a list run side by side.
  const widest = withSplitLists({ ...env, graph, processors: Infinity, current: undefined });
  const floor = latencyFloor(widest.graph, widest.variation, throughput, latency - env.overhead);
  const isLatencyPossible = floor.inOrder + env.overhead <= latency;
  // In place of an impossible latency, advise one near the floor. It leaves room for the margins of plans and advice.
  const latencyAim = isLatencyPossible ? objective.latency : latencyMargin ** 2 * (floor.inOrder + env.overhead);
  const found = findProcessors({ ...env, graph }, { ...objective, latency: latencyAim });
  const advice = {
    processors: found && found.processors > env.processors ? found.processors : undefined,
    scanTime: slowScans.length > 0 ? scanTime : undefined,
    latency: found && found.latency > latency ? roundTo(latencyMargin * found.latency, Math.ceil) : undefined,
  };

  const isTooSlow = candidate.capacity < throughput;
  const bounds = [...(env.bounds ?? []), ...(candidate.link ? [candidate.link] : [])]
    .filter(({ rate }) => rate < throughput)
    .sort((a, b) => a.rate - b.rate);
  const work = workOf(graph);
  const causes = [
    ...bounds.map(describeWithRemedy),
    slowScans.length > 0 && describeScans(slowScans, scanTime),
    isTooSlow &&
      work * throughput > loadMax * env.processors &&
      `an item is ${time(work)} of work for ${plural(env.processors, "processor")}`,
    !isLatencyPossible && describeFloor(floor, env.overhead, objective),
  ].filter((cause) => cause !== false);
  const needsMore = bounds.length + slowScans.length > 0;
  if (causes.length === 0)
    causes.push(isTooSlow ? describeWithRemedy(bottleneck) : describeQueueing(floor, env, !!advice.processors));
  const start = isTooSlow
    ? `can't reach ${formatRate(throughput)}, only ${formatRate(candidate.capacity)}`
    : `can't reach a latency of ${time(latency)}, only ${time(candidate.latency)}`;
  const remedy = describeRemedy(advice, env, work);
  const ending = remedy && `. ${needsMore ? `Then ${remedy}` : remedy[0]!.toUpperCase() + remedy.slice(1)}`;
  return { ...advice, text: `${start}: ${causes.join(". Also, ")}${ending}` };
}

/**
 * The first number of processors that meets the objective. If none does, the number with the lowest latency at the
 * objective's throughput.
 */
function findProcessors(
  env: PlanEnvironment,
  { throughput, latency }: StreamObjective,
): { processors: number; latency: number } | undefined {
  const work = workOf(env.graph);
  const least = Math.ceil(work * Math.max((throughput ?? 0) / loadMax, 1 / (latency ?? Infinity)));
  let best: ReturnType<typeof findProcessors>;
  let processors = Math.max(env.processors, least);
  for (let count = 0; count < tries.max && processors <= LIMITS.processors; count++) {
    const target = { throughput, latency, isUrgent: true, isProbe: true };
    const found = choosePlan({ ...env, processors, current: undefined }, target);
    const hasRoom = found.capacity * loadMax >= 0.999 * (throughput ?? 0);
    // More processors are worth advising only if they make a difference.
    if (hasRoom && found.latency < 0.97 * (best?.latency ?? Infinity)) best = { processors, latency: found.latency };
    if (hasRoom && found.latency * Math.sqrt(latencyMargin) <= (latency ?? Infinity))
      return { processors, latency: found.latency };
    processors = Math.ceil(tries.growth * processors);
  }
  return best;
}

function describeRemedy({ processors, latency }: Omit<Advice, "text">, env: PlanEnvironment, work: number): string {
  const objective = latency === undefined ? "it" : `a latency of ${time(latency)}`;
  if (processors === undefined) return latency === undefined ? "" : `${objective} can be met`;
  // A task that computes needs a core for its processor. One that blocks its thread without computing does not.
  const { cores = Infinity, cpuPerItem = 0 } = env.machine ?? {};
  const coresNeeded = Math.ceil(processors * Math.min(1, cpuPerItem / work));
  const note = coresNeeded > cores ? ` with ${plural(coresNeeded, "core")}, and this machine has ${cores}` : "";
  return `${plural(processors, "processor")} would meet ${objective}${note}`;
}

function describeScans(scans: Graph["tasks"], scanTime: number): string {
  const slowest = Math.max(...scans.map((scan) => scan.time + (scan.wait ?? 0)));
  const names = scans.map(({ id }) => `"${id}"`).join(", ");
  const cause =
    scans.length === 1
      ? `the scan ${names} takes items one at a time, for ${time(slowest)} each. It`
      : `the scans ${names} take items one at a time, for up to ${time(slowest)} each. Each`;
  return `${cause} would have to take ${time(scanTime)}; move the work that needs no state into an earlier task`;
}

/** Says why no number of processors reaches the latency. */
function describeFloor(floor: LatencyFloor, overhead: number, { throughput, latency }: StreamObjective): string {
  const { chain, median, lateShare, slowest } = floor;
  const name = parseSliceId(slowest.id)?.name ?? slowest.id;
  const fix = slowest.waits ? `"${name}" waits for a slow service` : `speed up or split "${name}"`;
  if (median + overhead > latency!)
    return `the longest chain of tasks takes ${time(chain)}, and storing its result ${time(overhead)}. More processors would not help; ${fix}`;
  const share = `${Number((100 * lateShare).toPrecision(2))}% of the items`;
  if (chain + overhead > latency!)
    return `${share} take too long by themselves, and the objective allows 5%. More processors or a lower rate would not help; ${fix}`;
  return `at ${formatRate(throughput!)}, too many items wait for a slow item before them, because results and scans keep their order. A lower throughput would help, and so would a faster "${name}"`;
}

/** Says why the latency is too high although the tasks themselves are quick enough. */
function describeQueueing({ chain }: LatencyFloor, { processors }: PlanEnvironment, needsProcessors: boolean): string {
  const cause = needsProcessors
    ? `tasks wait for their turn on ${plural(processors, "processor")}`
    : "values take time to pass between processors";
  return `the longest chain of tasks takes only ${time(chain)}, but ${cause}`;
}

export function withFasterTasks({ tasks, edges }: Graph, slow: Graph["tasks"], seconds: number): Graph {
  const scaled = tasks.map((task) => {
    const { time, wait = 0 } = task;
    const factor = slow.includes(task) ? seconds / (time + wait) : 1;
    return { ...task, time: factor * time, wait: factor * wait };
  });
  return { tasks: scaled, edges };
}

function workOf({ tasks }: Graph): number {
  return tasks.reduce((sum, task) => sum + task.time, 0);
}

/** Rounds to two significant digits. */
function roundTo(value: number, round: (value: number) => number): number {
  const unit = 10 ** (Math.floor(Math.log10(value)) - 1);
  return unit * round(Number((value / unit).toFixed(6)));
}
