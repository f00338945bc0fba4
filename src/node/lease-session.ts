import { randomInt } from "node:crypto";
import { setImmediate as yieldToIo } from "node:timers/promises";
import { Controller } from "../controller/controller.ts";
import { findDeadNodes } from "../controller/dead-nodes.ts";
import { heartbeatMs, idleHeartbeatMs, checkLiveness, initialLiveness } from "../controller/liveness.ts";
import type { Strategies } from "../controller/strategies.ts";
import type { Dispatcher } from "../runs/dispatcher/dispatcher.ts";
import type { WorkerHealth } from "../worker/parent/worker-health.ts";
import { Navigator } from "../runs/navigator/navigator.ts";
import { hasWrites, type Batch } from "../store/batch.ts";
import { leaseMs, type Member, type NodeInfo, type PoolView } from "../store/cluster.ts";
import type { Store } from "../store/store.ts";
import type { Streaming } from "../streams/streaming.ts";
import { Notifier } from "../runtime/notifier.ts";
import { Batcher } from "../runs/batcher.ts";
import { NodeReporter } from "./reporter.ts";

export interface LeaseSessionOptions {
  store: Store;
  pool: number;
  info: NodeInfo;
  dispatcher: Dispatcher | undefined;
  streaming?: Streaming;
  health?: WorkerHealth;
  strategies: Strategies | undefined;
  /** Called after each batch that wrote. */
  onCommit: (batch: Batch) => void;
  /** Called with what each beat shows. */
  onView?: (view: PoolView, lease: number) => void;
  /** Called about twice a second while it holds the controller's seat. */
  onControllerTick: (view: PoolView) => Promise<void>;
}

/** With every hint lost, work still waits no longer than this. */
const pollMs = 1000;
/** The longest that results wait for company while the slots have a stock of computations. */
const commitDelayMs = 80;

/** A node's life under one lease: three loops that commit, beat and govern, and never wait for each other. */
export class LeaseSession {
  readonly lease = randomInt(1, 2 ** 48);
  readonly batcher: Batcher;
  readonly #options: LeaseSessionOptions;
  readonly #navigator: Navigator;
  readonly #reporter: NodeReporter;
  readonly #notifiers = { commit: new Notifier(), heartbeat: new Notifier(), controller: new Notifier() };
  #endReason: "left" | "revoked" | undefined;
  #isDraining = false;
  #unsent = 0;
  /** The next beat is to be heard at once. */
  #isUrgent = false;
  #version = -1;
  /** The store's time in the last answer, and this process's own when that came. */
  #clock = { store: 0, local: 0 };
  #lastView: { view: PoolView; silent: Member[] } | undefined;

  constructor(options: LeaseSessionOptions) {
    this.#options = options;
    this.#navigator = new Navigator(options.store.runs, options.pool);
    this.#reporter = new NodeReporter(this.#navigator, options.dispatcher, options.health);
    this.batcher = new Batcher(
      options.pool,
      this.lease,
      this.#navigator,
      options.dispatcher,
      options.streaming?.permits,
    );
  }

  async join(): Promise<void> {
    await this.#options.store.cluster.join(this.lease, this.#options.pool, this.#options.info);
  }

  /** Runs until the node has drained or the lease is revoked. */
  async serve(): Promise<"left" | "revoked"> {
    const { store, pool } = this.#options;
    const unwatch = store.watch((hint) => {
      this.batcher.onHint(hint);
      if (this.batcher.shouldPoll) this.wake();
    });
    try {
      await Promise.all([this.#commitLoop(), this.#heartbeatLoop(), this.#controllerLoop()]);
    } finally {
      this.#end("left");
      unwatch();
    }
    if (this.#endReason === "left") await store.cluster.revokeLease({ id: this.lease, pool }, null);
    return this.#endReason!;
  }

  wake(): void {
    this.#notifiers.commit.notify();
  }

  /** The controller hears its next report at once. */
  reportNow(): void {
    this.#isUrgent = true;
    this.#notifiers.heartbeat.notify();
  }

  /** Whether it has tasks, or results that are not yet stored. */
  get hasWork(): boolean {
    return this.#unsent > 0 || this.batcher.isSplitting || this.#options.dispatcher?.isIdle === false;
  }

  /** It leaves once its dispatcher is idle, and renews its lease until then. */
  drain(): void {
    this.#isDraining = true;
    this.#notifiers.heartbeat.notify();
    this.wake();
  }

  #end(reason: "left" | "revoked"): void {
    this.#endReason ??= reason;
    this.batcher.end();
    for (const notifier of Object.values(this.#notifiers)) notifier.notify();
  }

  get #now(): number {
    return this.#clock.store + performance.now() - this.#clock.local;
  }

  async #commitLoop(): Promise<void> {
    let pollAt = 0;
    while (!this.#endReason) {
      if (this.#isDraining && !this.batcher.isSplitting && (this.#options.dispatcher?.isIdle ?? true))
        return this.#end("left");
      const startedAt = performance.now();
      // While the cores are full, a commit only takes from them.
      if (startedAt < this.#clock.local + commitDelayMs && this.#options.dispatcher?.hasPrefetchedWork) {
        await this.#notifiers.commit.wait(this.#clock.local + commitDelayMs - startedAt);
        continue;
      }
      const batch = await this.batcher.buildBatch(this.#now);
      const sentAt = performance.now();
      this.#reporter.counters.navigatingMs += sentAt - startedAt;
      this.#reporter.counters.handled += this.batcher.handledCount;
      // A burst must not wait for the next beat.
      if (this.#options.dispatcher?.claimer.backlog === "needs slots" && this.#reporter.recordSlotShortage(sentAt))
        this.reportNow();
      this.#unsent = batch.finished.length;
      if (!hasWrites(batch) && !this.batcher.shouldPoll && sentAt < pollAt) {
        await this.#notifiers.commit.wait(pollAt - sentAt);
        continue;
      }
      this.batcher.clearHints();
      const reply = await this.batcher.sendBatch(this.#options.store, batch);
      if (reply === "refused") continue;
      const local = performance.now();
      if (!reply || !(await this.batcher.handleReply(batch, reply, local - sentAt, this.#heartbeat)))
        return this.#end("revoked");
      this.#unsent = 0;
      this.#clock = { store: reply.now, local };
      this.#reporter.counters.committingMs += local - sentAt;
      this.#reporter.counters.finished += batch.finished.length;
      if (!reply.pollSkipped) pollAt = local + Math.min(pollMs, (reply.wakeAt ?? Infinity) - reply.now);
      if (hasWrites(batch)) this.#options.onCommit(batch);
      if (reply.version > this.#version) this.#notifiers.heartbeat.notify();
      // SQLite answers without a turn of the event loop, and the slots and timers need theirs.
      await yieldToIo();
    }
  }

  async #heartbeatLoop(): Promise<void> {
    const { store, pool, dispatcher } = this.#options;
    let liveness = initialLiveness;
    let announced = false;
    while (!this.#endReason) {
      const draining = this.#isDraining;
      const urgent = this.#isUrgent;
      if (!(await this.#heartbeat())) return this.#end("revoked");
      if (urgent) this.#isUrgent = false;
      if (urgent || (draining && !announced)) await store.cluster.notifyPool(pool);
      announced = draining;

      const view = await store.cluster.view(pool);
      const checked = checkLiveness(liveness, view.members, performance.now());
      liveness = checked.state;
      this.#version = view.version;
      this.#options.onView?.(view, this.lease);
      this.#lastView = { view, silent: checked.silent };
      this.#notifiers.controller.notify();
      // Without word from a controller, it goes on as it is.
      const assignment = view.desired.nodes[this.lease];
      if (assignment && !this.#endReason) {
        this.#reporter.hasSpareSlots = view.members.some(({ id, info }) => {
          const { dispatchers = Infinity, processors = 0, drain } = view.desired.nodes[id] ?? {};
          return drain && dispatchers + processors < info.slots;
        });
        this.#options.streaming?.localHosts.assign(assignment.processors ?? 0);
        const resized = dispatcher?.applyAssignment(assignment);
        if (this.batcher.requestShards(assignment.shards) || resized) this.wake();
      }
      const isIdle =
        !dispatcher?.inFlight &&
        view.members.every(
          ({ report }) => !report?.dispatcher.running && !report?.navigator.eventsPerSecond && !report?.streams?.wanted,
        );
      await this.#notifiers.heartbeat.wait(isIdle ? idleHeartbeatMs : heartbeatMs);
    }
  }

  async #controllerLoop(): Promise<void> {
    const { store, pool, strategies, onControllerTick } = this.#options;
    const controller = new Controller(store.cluster, pool, this.lease, strategies);
    while (!this.#endReason) {
      await this.#notifiers.controller.wait(leaseMs);
      if (!this.#lastView || this.#endReason) continue;
      const { view, silent } = this.#lastView;
      this.#lastView = undefined;
      if (await controller.reconcile(view, findDeadNodes(view.members, silent))) {
        // A view that was taken while it acted may be from before.
        this.#lastView = undefined;
        this.#notifiers.heartbeat.notify();
      } else if (view.controller === this.lease) {
        await onControllerTick(view);
      }
    }
  }

  readonly #heartbeat = (): Promise<boolean> => {
    const { store, streaming } = this.#options;
    return store.cluster.renewLease(
      this.lease,
      this.#reporter.buildReport(this.#isDraining, streaming?.localHosts.wanted),
    );
  };
}
