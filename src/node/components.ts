import { AttentionLog } from "../controller/attention-log.ts";
import { ClockWatcher } from "../controller/clock-watcher.ts";
import { DeployRecorder, registerDeploy } from "../controller/deploys.ts";
import { Scheduler } from "../controller/scheduler.ts";
import { Dispatcher } from "../runs/dispatcher/dispatcher.ts";
import { queuesOf, type TaskQueue } from "../runs/dispatcher/task-queues.ts";
import { Budget } from "../admission/budget.ts";
import { MachineMonitor } from "../admission/machine.ts";
import { WorkerPool } from "../worker/parent/worker-pool.ts";
import type { Catalog } from "../worker/protocol.ts";
import type { Batch } from "../store/batch.ts";
import type { NodeInfo, PoolView } from "../store/cluster.ts";
import { parkedMs, SHARED_POOL } from "../store/records.ts";
import type { Streaming } from "../streams/streaming.ts";
import { Sampler } from "../telemetry/sample.ts";
import type { Telemetry } from "../telemetry/telemetry.ts";
import { ownIdentity } from "../store/process-identity.ts";
import { removeDeadFolders } from "../runs/dead-folders.ts";
import { TaskProfiles } from "./task-profiles.ts";
import { defaultDrainMs, type NodeOptions } from "./options.ts";
import { announceCode } from "./served-code.ts";
import type { MakeStreaming } from "./streams.ts";
import { LeaseSession } from "./lease-session.ts";

export interface PreparedNode {
  /** With telemetry's own ways to print and to give notice, if it has them. */
  options: NodeOptions;
  graphs: Catalog["graphs"];
  queues: TaskQueue[];
  profiles: TaskProfiles;
  telemetry: Telemetry | undefined;
  makeStreaming: MakeStreaming | undefined;
}

/** Does what takes time, or can fail, before a node joins. Telemetry and streams are loaded only when asked for. */
export async function prepareNode(given: NodeOptions): Promise<PreparedNode> {
  const { store, pool, firstWorker } = given;
  const catalog = await firstWorker.ready;
  const { graphs } = catalog;
  await store.runs.saveGraphs(graphs);
  if (pool === SHARED_POOL) await registerDeploy(store, graphs);
  await announceCode(given, catalog);
  const queues = queuesOf(graphs, pool, given.labels ?? []);
  let telemetry: Telemetry | undefined;
  if (given.telemetry) {
    const { startTelemetry } = await import("../telemetry/telemetry.ts");
    telemetry = await startTelemetry(given.telemetry, { ...given, ...ownIdentity() });
  }
  const options = { ...given, ...telemetry?.hooks };
  try {
    const [profiles, makeStreaming] = await Promise.all([
      TaskProfiles.load(store, queues),
      options.streams &&
        import("./streams.ts").then(async ({ prepareStreaming }) =>
          // A stream that is opened by name chooses among the node's graphs by the same order as a run does.
          prepareStreaming(options, await store.deployOrder.sort(graphs)),
        ),
    ]);
    return { options, graphs, queues, profiles, telemetry, makeStreaming };
  } catch (error) {
    // Its port would keep the process alive, and be taken at the next try.
    await telemetry?.close();
    throw error;
  }
}

const faultNoticeMs = 60_000;

/** All of a node that outlives a lease, wired together. */
export class NodeComponents {
  readonly dispatcher: Dispatcher | undefined;
  readonly streaming: Streaming | undefined;
  /** Those that it has the code and the labels for. */
  readonly queueIds: ReadonlySet<number>;
  /** Resolves when the folders of the runs that have ended so far are cleaned up. */
  foldersRemoved = Promise.resolve();
  readonly #prepared: PreparedNode;
  readonly #info: NodeInfo;
  readonly #workers: WorkerPool;
  /** What the node does with each heartbeat while it is the controller. */
  readonly #controllerDuties: { tick(view: PoolView): Promise<void> }[];
  readonly #closed = new AbortController();
  #quietUntil = 0;

  /** `tenure` gives the one of the moment. `fail` ends the node. */
  constructor(prepared: PreparedNode, session: () => LeaseSession, fail: (error: unknown) => void) {
    const { options, graphs, queues, profiles, makeStreaming } = prepared;
    const { store, pool, firstWorker, labels = [], notice, print = () => {} } = options;
    const machine = new MachineMonitor();
    const slots = options.slots ?? Math.ceil(machine.cores);
    const caps = { ...options.tuning, slots, hasFixedSlots: options.slots !== undefined };
    const budget = new Budget(profiles.admission, machine, caps);
    this.#prepared = prepared;
    this.queueIds = new Set(queues.map(({ id }) => id));
    this.#controllerDuties = [
      new ClockWatcher(store.clock, pool),
      ...(pool === SHARED_POOL
        ? [new Scheduler(store), new DeployRecorder(store), new AttentionLog(store, notice)]
        : []),
      new Sampler(store, pool),
    ];
    const onOutput = (text: string): void => print({ source: "stderr", text, stored: false });
    const workers = (this.#workers = new WorkerPool(firstWorker, { slots, notice, onOutput }));
    workers.health.subscribe(() => session().reportNow());
    this.streaming = makeStreaming?.({ slots, budget, session, workers });
    this.#info = {
      ...ownIdentity(),
      slots,
      labels,
      graphs: graphs.map(({ hash }) => hash),
      link: this.streaming?.address,
    };

    const { signal } = this.#closed;
    if (options.streams !== "only") {
      this.dispatcher = new Dispatcher({
        queues,
        workers,
        budget,
        machine,
        undoWaitMs: options.drainMs ?? defaultDrainMs,
        runs: store.runs,
        wake: () => session().wake(),
        print,
        notice,
        fail,
      });
      profiles.run(this.dispatcher.claimer, pool, this.#info.name, signal).catch(fail);
    }
  }

  newSession(): LeaseSession {
    const { options, profiles, telemetry } = this.#prepared;
    const { store, pool, tuning } = options;
    return new LeaseSession({
      store,
      pool,
      info: this.#info,
      dispatcher: this.dispatcher,
      streaming: this.streaming,
      health: this.#workers.health,
      strategies: tuning?.strategies,
      onCommit: (batch) => {
        options.onCommit?.(batch);
        telemetry?.onCommit(batch);
        this.#reportFaults(batch);
        this.#removeDeadFolders(batch);
      },
      onView: (view, lease) => {
        profiles.updatePeers(view, pool, lease);
        telemetry?.onHeartbeat?.(view, lease);
      },
      onControllerTick: async (view) => {
        for (const duty of this.#controllerDuties) await duty.tick(view);
      },
    });
  }

  #reportFaults({ events }: Batch): void {
    const fault = events.find(({ type, delayMs }) => type === "fault" && delayMs < parkedMs);
    if (!fault || performance.now() < this.#quietUntil) return;
    this.#quietUntil = performance.now() + faultNoticeMs;
    this.#prepared.options.notice(`${String(fault.body)}; it is set aside and tried again, and other runs go on`);
  }

  #removeDeadFolders({ runs }: Batch): void {
    const { store, firstWorker } = this.#prepared.options;
    const { filesDir } = firstWorker.setup;
    for (const run of runs) {
      if (run.state !== "failed" && run.state !== "cancelled") continue;
      // If the store fails, the node learns of it from its next batch, and the folders go when the run is pruned.
      this.foldersRemoved = this.foldersRemoved.then(() => removeDeadFolders(store, filesDir, run)).catch(() => {});
    }
  }

  async saveProfiles(): Promise<void> {
    if (!this.dispatcher?.claimer.pinned) await this.#prepared.profiles.save();
  }

  async close(): Promise<void> {
    this.#closed.abort();
    // The pool comes last, so that the workers with running tasks have been killed.
    await Promise.all([this.streaming?.close(), this.dispatcher?.abandon(), this.#workers.close()]);
    await this.#prepared.telemetry?.close();
  }
}
