import { heartbeatMs } from "../controller/liveness.ts";
import type { Dispatcher } from "../runs/dispatcher/dispatcher.ts";
import type { WorkerHealth } from "../worker/parent/worker-health.ts";
import type { Navigator } from "../runs/navigator/navigator.ts";
import type { NodeReport } from "../store/cluster.ts";

export interface WorkCounters {
  navigatingMs: number;
  committingMs: number;
  /** Events and outcomes that the navigator handled, and tasks that ended here. */
  handled: number;
  finished: number;
}

/** A node that was short of slots within this time has already said so. */
const shortageGapMs = 2000;

const emptyCounters = (): WorkCounters => ({ navigatingMs: 0, committingMs: 0, handled: 0, finished: 0 });

/** Counts what a node does, and makes of it what the node tells the controller with each beat. */
export class NodeReporter {
  /** Since the last report that covered a whole beat. */
  counters = emptyCounters();
  /** The pool has slots without a role. */
  hasSpareSlots = false;
  readonly #navigator: Navigator;
  readonly #dispatcher: Dispatcher | undefined;
  readonly #health: WorkerHealth | undefined;
  #since = performance.now();
  #shortageAt = -Infinity;
  #urgentAt = -Infinity;

  constructor(navigator: Navigator, dispatcher: Dispatcher | undefined, health: WorkerHealth | undefined) {
    this.#health = health;
    this.#navigator = navigator;
    this.#dispatcher = dispatcher;
  }

  /** It has left work for want of slots. Says whether that is news on which the controller could act. */
  recordSlotShortage(now: number): boolean {
    const isNew = this.hasSpareSlots && now - this.#shortageAt > shortageGapMs;
    this.#shortageAt = now;
    if (isNew) this.#urgentAt = now;
    return isNew;
  }

  buildReport(draining: boolean, streamSlots = 0): NodeReport {
    const dispatcher = this.#dispatcher;
    const [{ navigatingMs, committingMs, handled, finished }, now] = [this.counters, performance.now()];
    const elapsedMs = now - this.#since;
    const perMs = (amount: number): number => Number((amount / Math.max(elapsedMs, heartbeatMs)).toPrecision(3));
    if (elapsedMs >= heartbeatMs) [this.counters, this.#since] = [emptyCounters(), now];
    const { busy = 0, perTask = 0 } = dispatcher?.claimer.measureBusy() ?? {};
    const cause = this.#health?.problem;
    return {
      draining,
      unhealthy: cause === undefined ? undefined : { cause, workers: dispatcher?.workers.ready ?? 0 },
      navigator: {
        shards: this.#navigator.shards.size,
        cachedRuns: this.#navigator.cachedRuns,
        eventsPerSecond: perMs(1000 * handled),
        busy: perMs(navigatingMs),
      },
      dispatcher: {
        slots: dispatcher?.workers.slots ?? 0,
        processes: dispatcher?.workers.processCount ?? 0,
        running: dispatcher?.inFlight ?? 0,
        unrepeatable: dispatcher?.unrepeatable ?? 0,
        tasksPerSecond: perMs(1000 * finished),
        busy: Number(busy.toFixed(2)),
        slotsEach: Number(perTask.toPrecision(3)),
        runnable: dispatcher?.claimer.runnableQueues,
        urgent: now - this.#urgentAt < heartbeatMs || undefined,
        startMs: Math.round(dispatcher?.workers.pool.startMs ?? 0),
        lanes: dispatcher?.claimer.queueReports,
      },
      streams: streamSlots > 0 ? { wanted: streamSlots } : undefined,
      storeBusy: perMs(committingMs),
    };
  }
}
