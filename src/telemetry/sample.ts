import type { LaneReport, Member, NodeReport, PoolView } from "../space/cluster.ts";
import type { Sizes } from "../space/history.ts";
import { sampleRanges, type Sample, type SampleRange } from "../space/samples.ts";
import type { Space } from "../space/space.ts";

const lanesMax = 8;
/** However the busiest lanes change within a step, its sample stays this small. */
const figuresMax = 64;
const everyMs = sampleRanges["5m"].stepMs;

/** Each task name over all nodes, the busiest first. */
export function lanesOf(members: readonly Member[]): Omit<LaneReport, "signature">[] {
  const lanes = new Map<string, Omit<LaneReport, "signature">>();
  for (const { workflow, task, inFlight, limit } of members.flatMap(({ report }) => report?.dispatcher.lanes ?? [])) {
    const key = JSON.stringify([workflow, task]);
    const sum = lanes.get(key) ?? { inFlight: 0, limit: 0 };
    lanes.set(key, { workflow, task, inFlight: sum.inFlight + inFlight, limit: sum.limit + limit });
  }
  return [...lanes.values()].sort((a, b) => b.inFlight - a.inFlight);
}

/** The store as a controller sees it. The slots wanted and those given to streams are of its own pool. */
export function sampleOf({ members, desired }: PoolView, sizes: Sizes): Sample {
  const sum = (figure: (report: NodeReport) => number): number =>
    members.reduce((total, { report }) => total + (report ? figure(report) : 0), 0);
  const sample: Sample = {
    ...sizes,
    nodes: members.length,
    slots: members.reduce((total, { info }) => total + info.slots, 0),
    slotsWanted: desired.wanted ?? 0,
    navigators: sum(({ navigator }) => Number(navigator.shards > 0)),
    dispatchers: sum(({ dispatcher }) => dispatcher.slots),
    processors: members.reduce((total, { id }) => total + (desired.nodes[id]?.processors ?? 0), 0),
    tasksPerSecond: sum(({ dispatcher }) => dispatcher.tasksPerSecond),
    eventsPerSecond: sum(({ navigator }) => navigator.eventsPerSecond),
  };
  for (const { workflow, task, inFlight, limit } of lanesOf(members).slice(0, lanesMax)) {
    sample[`limit:${workflow}/${task}`] = limit;
    sample[`inFlight:${workflow}/${task}`] = inFlight;
  }
  return sample;
}

/** The mean of the samples of one step of a range. */
export class Mean {
  #step = NaN;
  readonly #sums = new Map<string, { total: number; count: number }>();

  add(step: number, sample: Sample): Sample {
    if (step !== this.#step) this.#sums.clear();
    this.#step = step;
    for (const [name, value] of Object.entries(sample)) {
      const sum = this.#sums.get(name);
      if (sum || this.#sums.size < figuresMax)
        this.#sums.set(name, { total: (sum?.total ?? 0) + value, count: (sum?.count ?? 0) + 1 });
    }
    return Object.fromEntries(
      [...this.#sums].map(([name, { total, count }]) => [name, Math.round((100 * total) / count) / 100]),
    );
  }
}

/** Writes the history behind the dashboard's charts, while its node is the controller. */
export class Sampler {
  readonly #space: Space;
  readonly #pool: number;
  readonly #means = Object.keys(sampleRanges).map((range) => [range as SampleRange, new Mean()] as const);
  #step: number | undefined;

  constructor(space: Space, pool: number) {
    this.#space = space;
    this.#pool = pool;
  }

  async tick(view: PoolView): Promise<void> {
    const step = Math.floor(view.now / everyMs);
    // A node that is over within its first step pays nothing.
    const due = step !== (this.#step ?? step);
    this.#step = step;
    // A sample is of all pools, so one controller is enough.
    if (!due || view.members[0]?.pool !== this.#pool) return;
    const sample = sampleOf(view, await this.#space.history.sizes());
    await this.#space.samples.put(
      view.now,
      this.#means.map(([range, mean]) => [range, mean.add(Math.floor(view.now / sampleRanges[range].stepMs), sample)]),
    );
  }
}
