import type { TaskQueueReport, Member, NodeReport, PoolView } from "../store/cluster.ts";
import type { PoolCounts } from "../store/history.ts";
import { sampleRanges, type MetricSample, type SampleRange } from "../store/samples.ts";
import type { Store } from "../store/store.ts";

const queuesMax = 8;
/** However the busiest lanes change within a step, its sample stays this small. */
const seriesMax = 64;
/** Long queues are counted less often, since that takes the engine's own time. */
const rowsPerSecond = 20_000;
const everyMs = sampleRanges["5m"].stepMs;

type QueueLoad = Pick<TaskQueueReport, "workflow" | "task" | "inFlight" | "limit" | "reason">;

/** Each task name over all nodes, the busiest first. The check of an input is no task. */
export function queueLoadsOf(members: readonly Member[]): QueueLoad[] {
  const loads = new Map<string, QueueLoad>();
  for (const { workflow, task, inFlight, limit, reason } of members.flatMap(
    ({ report }) => report?.dispatcher.lanes ?? [],
  )) {
    if (task === "(input)") continue;
    const key = JSON.stringify([workflow, task]);
    const sum = loads.get(key) ?? { inFlight: 0, limit: 0, reason };
    loads.set(key, {
      workflow,
      task,
      inFlight: sum.inFlight + inFlight,
      limit: sum.limit + limit,
      reason: sum.reason ?? reason,
    });
  }
  return [...loads.values()].sort((a, b) => b.inFlight - a.inFlight);
}

/** The store as a controller sees it. The slots wanted and those given to streams are of its own pool. */
export function sampleOf({ members, desired }: PoolView, sizes: PoolCounts): MetricSample {
  const sum = (valueOf: (report: NodeReport) => number): number =>
    members.reduce((total, { report }) => total + (report ? valueOf(report) : 0), 0);
  const sample: MetricSample = {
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
  for (const { workflow, task, inFlight, limit } of queueLoadsOf(members).slice(0, queuesMax)) {
    sample[`limit:${workflow}/${task}`] = limit;
    sample[`inFlight:${workflow}/${task}`] = inFlight;
  }
  return sample;
}

/** The mean of the samples of one step of a range. */
export class SampleMean {
  #interval = NaN;
  readonly #sums = new Map<string, { total: number; count: number }>();

  add(interval: number, sample: MetricSample): MetricSample {
    if (interval !== this.#interval) this.#sums.clear();
    this.#interval = interval;
    for (const [name, value] of Object.entries(sample)) {
      const sum = this.#sums.get(name);
      if (sum || this.#sums.size < seriesMax)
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
  readonly #means = Object.keys(sampleRanges).map((range) => [range as SampleRange, new SampleMean()] as const);
  #interval: number | undefined;
  #sizes: { counts: PoolCounts; staleAt: number } | undefined;

  constructor(store: Store, pool: number) {
    this.#store = store;
    this.#pool = pool;
  }

  async tick(view: PoolView): Promise<void> {
    const interval = Math.floor(view.now / everyMs);
    // A node that is over within its first step pays nothing.
    const isDue = interval !== (this.#interval ?? interval);
    this.#interval = interval;
    // A sample is of all pools, so one controller is enough.
    if (!isDue || view.members[0]?.pool !== this.#pool) return;
    if (!this.#sizes || performance.now() >= this.#sizes.staleAt) {
      const counts = await this.#store.history.poolCounts();
      const rows = counts.events + counts.timers + counts.waiting + counts.limited + counts.running;
      this.#sizes = { counts, staleAt: performance.now() + (1000 * rows) / rowsPerSecond };
    }
    const sample = sampleOf(view, this.#sizes.counts);
    const streams = view.members.some(({ report }) => report?.streams) ? await this.#store.streams.listOwned() : [];
    sample.itemsPerSecond = streams.reduce((sum, { report }) => sum + (report?.measured.throughput ?? 0), 0);
    await this.#store.samples.put(
      view.now,
      this.#means.map(([range, mean]) => [range, mean.add(Math.floor(view.now / sampleRanges[range].stepMs), sample)]),
    );
  }
}
