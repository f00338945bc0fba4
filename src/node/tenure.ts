import { randomInt } from "node:crypto";
import { setImmediate as yieldToIo } from "node:timers/promises";
import { Controller, type DeadNode } from "../controller/controller.ts";
import { heartbeatMs, idleHeartbeatMs, leaseMs, checkLiveness, initialLiveness } from "../controller/liveness.ts";
import type { Strategies } from "../controller/strategies.ts";
import type { Dispatcher } from "../runs/dispatcher/dispatcher.ts";
import type { WorkerHealth } from "../runs/dispatcher/worker-health.ts";
import { Navigator } from "../runs/navigator/navigator.ts";
import { hasWrites, type Batch, type BatchReply } from "../store/batch.ts";
import type { Member, NodeInfo, PoolView } from "../store/cluster.ts";
import { RefusedError } from "../store/refusal.ts";
import type { Store } from "../store/store.ts";
import type { Streaming } from "../streams/streaming.ts";
import { Bell } from "./bell.ts";
import { Exchange } from "../runs/batcher.ts";
import { hasExited } from "../store/identity.ts";
import { Reporter } from "./reporter.ts";

export interface TenureOptions {
  store: Store;
  pool: number;
  info: NodeInfo;
  dispatcher: Dispatcher | undefined;
  streaming?: Streaming;
  health?: WorkerHealth;
  strategies: Strategies | undefined;
  /** Called after each batch that wrote. */
  committed: (batch: Batch) => void;
  /** Called with what each beat shows. */
  seen?: (view: PoolView, lease: number) => void;
  /** Called about twice a second while it holds the controller's seat. */
  governing: (view: PoolView) => Promise<void>;
}

/** With every hint lost, work still waits no longer than this. */
const pollMs = 1000;
/** The longest that results wait for company while the slots have a stock of computations. */
const restMs = 80;

/** A node's life under one lease: three loops that commit, beat and govern, and never wait for each other. */
export class Tenure {
  readonly lease = randomInt(1, 2 ** 48);
  readonly exchange: Exchange;
  readonly #options: TenureOptions;
  readonly #navigator: Navigator;
  readonly #reporter: Reporter;
  readonly #bells = { commit: new Bell(), beat: new Bell(), govern: new Bell() };
  #ending: "left" | "revoked" | undefined;
  #draining = false;
  #unsent = 0;
  /** The next beat is to be heard at once. */
  #urgent = false;
  #version = -1;
  /** The store's time in the last answer, and this process's own when that came. */
  #clock = { store: 0, own: 0 };
  #seen: { view: PoolView; silent: Member[] } | undefined;

  constructor(options: TenureOptions) {
    this.#options = options;
    this.#navigator = new Navigator(options.store.runs, options.pool);
    this.#reporter = new Reporter(this.#navigator, options.dispatcher, options.health);
    this.exchange = new Exchange(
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
      this.exchange.hear(hint);
      if (this.exchange.curious) this.wake();
    });
    try {
      await Promise.all([this.#commitLoop(), this.#beatLoop(), this.#governLoop()]);
    } finally {
      this.#end("left");
      unwatch();
    }
    if (this.#ending === "left") await store.cluster.revoke({ id: this.lease, pool }, null);
    return this.#ending!;
  }

  wake(): void {
    this.#bells.commit.ring();
  }

  /** The controller hears its next report at once. */
  urge(): void {
    this.#urgent = true;
    this.#bells.beat.ring();
  }

  /** Whether it has tasks, or results that are not yet stored. */
  get holdsWork(): boolean {
    return this.#unsent > 0 || this.exchange.splitting || this.#options.dispatcher?.isIdle === false;
  }

  /** It leaves once its dispatcher is idle, and renews its lease until then. */
  drain(): void {
    this.#draining = true;
    this.#bells.beat.ring();
    this.wake();
  }

  #end(ending: "left" | "revoked"): void {
    this.#ending ??= ending;
    this.exchange.end();
    for (const bell of Object.values(this.#bells)) bell.ring();
  }

  get #now(): number {
    return this.#clock.store + performance.now() - this.#clock.own;
  }

  async #commitLoop(): Promise<void> {
    let pollAt = 0;
    while (!this.#ending) {
      if (this.#draining && !this.exchange.splitting && (this.#options.dispatcher?.isIdle ?? true))
        return this.#end("left");
      const began = performance.now();
      // While the cores are full, a commit only takes from them.
      if (began < this.#clock.own + restMs && this.#options.dispatcher?.hasPrefetchedWork) {
        await this.#bells.commit.wait(this.#clock.own + restMs - began);
        continue;
      }
      const batch = await this.exchange.prepare(this.#now);
      const sentAt = performance.now();
      this.#reporter.work.navigatingMs += sentAt - began;
      this.#reporter.work.stepped += this.exchange.stepped;
      // A burst must not wait for the next beat.
      if (this.#options.dispatcher?.claimer.backlog === "needs slots" && this.#reporter.lacksSlots(sentAt))
        this.urge();
      this.#unsent = batch.finished.length;
      if (!hasWrites(batch) && !this.exchange.curious && sentAt < pollAt) {
        await this.#bells.commit.wait(pollAt - sentAt);
        continue;
      }
      this.exchange.sending();
      const reply = await this.#commit(batch);
      if (reply === "refused") continue;
      const own = performance.now();
      if (!reply || !(await this.exchange.receive(batch, reply, own - sentAt, this.#beat))) return this.#end("revoked");
      this.#unsent = 0;
      this.#clock = { store: reply.now, own };
      this.#reporter.work.committingMs += own - sentAt;
      this.#reporter.work.finished += batch.finished.length;
      if (!reply.pollSkipped) pollAt = own + Math.min(pollMs, (reply.wakeAt ?? Infinity) - reply.now);
      if (hasWrites(batch)) this.#options.committed(batch);
      if (reply.version > this.#version) this.#bells.beat.ring();
      // SQLite answers without a turn of the event loop, and the slots and timers need theirs.
      await yieldToIo();
    }
  }

  /** A batch that the store refuses goes back to the exchange, unless an earlier sending of it was stored. */
  async #commit(batch: Batch): Promise<BatchReply | null | "refused"> {
    const { store } = this.#options;
    while (!this.#ending) {
      try {
        return await store.commit(batch);
      } catch (error) {
        if (!(error instanceof RefusedError) || !hasWrites(batch)) throw error;
        if (!(await store.cluster.voidBatch(this.lease, batch.seq))) continue;
        if (!this.exchange.refused(batch, error.reason)) throw error;
        return "refused";
      }
    }
    return null;
  }

  async #beatLoop(): Promise<void> {
    const { store, pool, dispatcher } = this.#options;
    let watch = initialLiveness;
    let announced = false;
    while (!this.#ending) {
      const draining = this.#draining;
      const urgent = this.#urgent;
      if (!(await this.#beat())) return this.#end("revoked");
      if (urgent) this.#urgent = false;
      if (urgent || (draining && !announced)) await store.cluster.announce(pool);
      announced = draining;

      const view = await store.cluster.view(pool);
      const looked = checkLiveness(watch, view.members, performance.now());
      watch = looked.state;
      this.#version = view.version;
      this.#options.seen?.(view, this.lease);
      this.#seen = { view, silent: looked.silent };
      this.#bells.govern.ring();
      // Without word from a controller, it goes on as it is.
      const assignment = view.desired.nodes[this.lease];
      if (assignment && !this.#ending) {
        this.#reporter.spare = view.members.some(({ id, info }) => {
          const { dispatchers = Infinity, processors = 0, drain } = view.desired.nodes[id] ?? {};
          return drain && dispatchers + processors < info.slots;
        });
        this.#options.streaming?.localHosts.assign(assignment.processors ?? 0);
        const resized = dispatcher?.applyAssignment(assignment);
        if (this.exchange.wantShards(assignment.shards) || resized) this.wake();
      }
      const calm =
        !dispatcher?.inFlight &&
        view.members.every(
          ({ report }) => !report?.dispatcher.running && !report?.navigator.eventsPerSecond && !report?.streams?.wanted,
        );
      await this.#bells.beat.wait(calm ? idleHeartbeatMs : heartbeatMs);
    }
  }

  async #governLoop(): Promise<void> {
    const { store, pool, strategies, governing } = this.#options;
    const controller = new Controller(store.cluster, pool, this.lease, strategies);
    while (!this.#ending) {
      await this.#bells.govern.wait(leaseMs);
      if (!this.#seen || this.#ending) continue;
      const { view, silent } = this.#seen;
      this.#seen = undefined;
      const casualties = view.members.flatMap((member): DeadNode[] => {
        if (hasExited(member.info)) return [{ member, evidence: "exited" }];
        return silent.includes(member) ? [{ member, evidence: "silent" }] : [];
      });
      if (await controller.reconcile(view, casualties)) {
        // A view that was taken while it acted may be from before.
        this.#seen = undefined;
        this.#bells.beat.ring();
      } else if (view.controller === this.lease) {
        await governing(view);
      }
    }
  }

  readonly #beat = (): Promise<boolean> => {
    const { store, streaming } = this.#options;
    return store.cluster.beat(this.lease, this.#reporter.report(this.#draining, streaming?.localHosts.wanted));
  };
}
