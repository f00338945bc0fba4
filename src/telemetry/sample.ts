import type { TaskQueueReport, Member, NodeReport, PoolView } from "../store/cluster.ts";
import type { Sizes } from "../store/history.ts";
import { sampleRanges, type Sample, type SampleRange } from "../store/samples.ts";
import type { Store } from "../store/store.ts";

const lanesMax = 8;
/** However the busiest lanes change within a step, its sample stays this small. */
const figuresMax = 64;
/** Long queues are counted less often, since that takes the engine's own time. */
const countedPerSecond = 20_000;
const everyMs = sampleRanges["5m"].stepMs;

type Lane = Pick<TaskQueueReport, "workflow" | "task" | "inFlight" | "limit" | "reason">;

/** Each task name over all nodes, the busiest first. The check of an input is no task. */
export function lanesOf(members: readonly Member[]): Lane[] {
  const lanes = new Map<string, Lane>();
  for (const { workflow, task, inFlight, limit, reason } of members.flatMap(
    ({ report }) => report?.dispatcher.lanes ?? [],
  )) {
    if (task === "(input)") continue;
    const key = JSON.stringify([workflow, task]);
    const sum = lanes.get(key) ?? { inFlight: 0, limit: 0, reason };
    lanes.set(key, {
      workflow,
      task,
      inFlight: sum.inFlight + inFlight,
      limit: sum.limit + limit,
      reason: sum.reason ?? reason,
    });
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
    ...(desired.wanted !== undefined && { slotsWanted: desired.wanted }),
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
  readonly #store: Store;
  readonly #pool: number;
  readonly #means = Object.keys(sampleRanges).map((range) => [range as SampleRange, new Mean()] as const);
  #step: number | undefined;
  #sizes: { counts: Sizes; staleAt: number } | undefined;

  constructor(store: Store, pool: number) {
    this.#store = store;
    this.#pool = pool;
  }

  async tick(view: PoolView): Promise<void> {
    const step = Math.floor(view.now / everyMs);
    // A node that is over within its first step pays nothing.
    const due = step !== (this.#step ?? step);
    this.#step = step;
    // A sample is of all pools, so one controller is enough.
    if (!due || view.members[0]?.pool !== this.#pool) return;
    if (!this.#sizes || performance.now() >= this.#sizes.staleAt) {
      const counts = await this.#store.history.sizes();
      const rows = counts.events + counts.timers + counts.waiting + counts.limited + counts.running;
      this.#sizes = { counts, staleAt: performance.now() + (1000 * rows) / countedPerSecond };
    }
    const sample = sampleOf(view, this.#sizes.counts);
    const streams = view.members.some(({ report }) => report?.streams) ? await this.#store.streams.running() : [];
    sample.itemsPerSecond = streams.reduce((sum, { report }) => sum + (report?.measured.throughput ?? 0), 0);
    await this.#store.samples.put(
      view.now,
      this.#means.map(([range, mean]) => [range, mean.add(Math.floor(view.now / sampleRanges[range].stepMs), sample)]),
    );
  }
}
