import { describeBottleneck } from "../../planner/unmet-objective.ts";
import { formatDuration, formatRate, plural } from "../../values/units.ts";
import { choose, loadMax, meets, type Aim, type Option, type Setting } from "./choose.ts";

export interface Question {
  aim: Aim;
  /** One node. */
  near: Setting;
  /** All the nodes that would lend processors, at the cost of the links. `rateMax` is what the links can carry. */
  far?: Setting & { rateMax: number };
}

export interface Advice extends Option {
  spans: boolean;
  bottleneck: string;
  /** Why the objective cannot be met, and what would meet it. */
  unmet?: string;
}

/** Other nodes are more that can fail, so a plan that spans them must be this much better. To stay, it must be no worse. */
const spanningGain = 1.15;

export function advise({ aim, near, far }: Question): Advice {
  const home = choose(near, aim);
  const wide = far && choose(far, aim);
  const carried = wide && { ...wide, capacity: Math.min(wide.capacity, far.rateMax) };
  const spans =
    !!carried && carried.plan.processors > near.processors && beats(carried, home, aim, far.current ? 1 : spanningGain);
  const [option, setting] = spans ? [carried, far] : [home, near];
  const bottleneck =
    option.capacity < (wide?.capacity ?? 0) && spans ? "the link between the nodes" : describeBottleneck(option.plan);
  return {
    ...option,
    spans,
    bottleneck,
    unmet: meets(option, aim) ? undefined : whyUnmet(option, setting, aim, bottleneck),
  };
}

function beats(wide: Option, home: Option, aim: Aim, gain: number): boolean {
  const rate = aim.throughput && Math.max(aim.throughput, aim.arrivals ?? 0);
  if (meets(wide, aim) !== meets(home, aim)) return meets(wide, aim);
  if (rate === undefined && meets(home, aim))
    return Math.min(wide.pace ?? Infinity, wide.capacity) > gain * (home.pace ?? home.capacity);
  if (rate !== undefined && home.capacity * loadMax < rate) return wide.capacity > gain * home.capacity;
  const thrifty = aim.latency !== undefined && meets(home, aim) && aim.ceiling === undefined;
  return !thrifty && wide.latency * gain < home.latency;
}

function whyUnmet(
  { capacity, latency, plan }: Option,
  { graph, processors, overhead }: Setting,
  aim: Aim,
  bottleneck: string,
): string {
  const time = (seconds: number): string => formatDuration(1000 * seconds);
  const machine = plural(processors, "processor");
  const { throughput = 0 } = aim;
  if (capacity < throughput) {
    const start = `can't reach ${formatRate(throughput)}, only ${formatRate(capacity)}`;
    const scan = graph.tasks.find(({ ordered, time: own, wait = 0 }) => ordered && (own + wait) * throughput > 1);
    const work = graph.tasks.reduce((sum, task) => sum + task.time, 0);
    const needed = Math.ceil((work * throughput) / loadMax);
    const load = `an item is ${time(work)} of work for ${machine}`;
    if (scan) {
      const span = time(scan.time + (scan.wait ?? 0));
      const besides = needed > processors ? `. Besides, ${load}, and it takes ${needed}` : "";
      return `${start}: the scan "${scan.id}" takes items one at a time, for ${span} each. It would have to take ${time(loadMax / throughput)}; move what needs no state into a task before it${besides}`;
    }
    if (needed <= processors)
      return `${start}: the bottleneck is ${bottleneck}. Smaller values between tasks would help`;
    return `${start}: ${load}. ${plural(needed, "processor")} would meet it`;
  }
  const start = `can't reach a latency of ${time(aim.latency!)}, only ${time(latency)}`;
  const ends = new Map<string, number>();
  for (const { id, time: own, wait = 0 } of graph.tasks) {
    const ready = graph.edges.reduce((last, { from, to }) => (to === id ? Math.max(last, ends.get(from)!) : last), 0);
    ends.set(id, ready + own + wait);
  }
  const chain = [...ends.values()].reduce((a, b) => Math.max(a, b));
  if (chain + overhead > aim.latency!) {
    const slowest = graph.tasks.reduce((a, b) => (b.time + (b.wait ?? 0) > a.time + (a.wait ?? 0) ? b : a));
    return `${start}: the longest chain of tasks takes ${time(chain)}, and storing its result ${time(overhead)}. More processors would not help; speed up or split "${slowest.id}"`;
  }
  const remedy =
    plan.processors < processors
      ? "smaller values between tasks"
      : `more processors${throughput ? " or a lower throughput" : ""}`;
  return `${start} on ${machine}. The longest chain of tasks takes ${time(chain)}, and ${remedy} would come nearer to that`;
}
