import { randomInt } from "node:crypto";
import { setImmediate as yieldToIo } from "node:timers/promises";
import { Controller, type Casualty } from "../controller/controller.ts";
import { beatMs, calmBeatMs, leaseMs, look, unwatched } from "../controller/liveness.ts";
import type { Strategies } from "../controller/strategies.ts";
import type { Dispatcher } from "../dispatcher/dispatcher.ts";
import { Navigator } from "../navigator/navigator.ts";
import { writes, type Batch } from "../space/batch.ts";
import type { Member, NodeInfo, NodeReport, PoolView } from "../space/cluster.ts";
import type { Space } from "../space/space.ts";
import type { Streaming } from "../stream/streaming.ts";
import { Bell } from "./bell.ts";
import { Exchange } from "./exchange.ts";
import { hasExited } from "./identity.ts";

export interface TenureOptions {
  space: Space;
  pool: number;
  info: NodeInfo;
  dispatcher: Dispatcher | undefined;
  streaming?: Streaming;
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
/** A node that was short of slots within this time has already said so. */
const urgeMs = 2000;

/** A node's life under one lease: three loops that commit, beat and govern, and never wait for each other. */
export class Tenure {
  readonly lease = randomInt(1, 2 ** 48);
  readonly exchange: Exchange;
  readonly #options: TenureOptions;
  readonly #navigator: Navigator;
  readonly #bells = { commit: new Bell(), beat: new Bell(), govern: new Bell() };
  #ending: "left" | "revoked" | undefined;
  #draining = false;
  #unsent = 0;
  #hinted = true;
  /** Whether the pool has slots without a role, when this node last lacked one, and whether that is news. */
  #shortage = { spare: false, at: -Infinity, urgent: false, urgedAt: -Infinity };
  #version = -1;
  #clock = { store: 0, own: 0 };
  #seen: { view: PoolView; silent: Member[] } | undefined;
  #spent = { since: performance.now(), navigatingMs: 0, committingMs: 0, stepped: 0, finished: 0 };

  constructor(options: TenureOptions) {
    this.#options = options;
    this.#navigator = new Navigator(options.space.runs, options.pool);
    this.exchange = new Exchange(
      options.pool,
      this.lease,
      this.#navigator,
      options.dispatcher,
      options.streaming?.permits,
    );
  }

  async join(): Promise<void> {
    await this.#options.space.cluster.join(this.lease, this.#options.pool, this.#options.info);
  }

  /** Runs until the node has drained or the lease is revoked. */
  async serve(): Promise<"left" | "revoked"> {
    const { space, pool } = this.#options;
    const unwatch = space.watch(() => {
      this.#hinted = true;
      this.wake();
    });
    try {
      await Promise.all([this.#commitLoop(), this.#beatLoop(), this.#governLoop()]);
    } finally {
      this.#end("left");
      unwatch();
    }
    if (this.#ending === "left") await space.cluster.revoke({ id: this.lease, pool }, null);
    return this.#ending!;
  }

  wake(): void {
    this.#bells.commit.ring();
  }

  /** The controller hears its next report at once. */
  urge(): void {
    this.#shortage.urgent = true;
    this.#bells.beat.ring();
  }

  /** Whether it has tasks, or results that are not yet stored. */
  get holdsWork(): boolean {
    return this.#unsent > 0 || this.#options.dispatcher?.idle === false;
  }

  /** It leaves once its dispatcher is idle, and renews its lease until then. */
  drain(): void {
    this.#draining = true;
    this.#bells.beat.ring();
    this.wake();
  }

  #end(ending: "left" | "revoked"): void {
    this.#ending ??= ending;
    for (const bell of Object.values(this.#bells)) bell.ring();
  }

  get #now(): number {
    return this.#clock.store + performance.now() - this.#clock.own;
  }

  async #commitLoop(): Promise<void> {
    let pollAt = 0;
    while (!this.#ending) {
      if (this.#draining && (this.#options.dispatcher?.idle ?? true)) return this.#end("left");
      const began = performance.now();
      // While the cores are full, a commit only takes from them.
      if (began < this.#clock.own + restMs && this.#options.dispatcher?.stocked) {
        await this.#bells.commit.wait(this.#clock.own + restMs - began);
        continue;
      }
      const batch = await this.exchange.prepare(this.#now);
      const sentAt = performance.now();
      this.#spent.navigatingMs += sentAt - began;
      if (this.#options.dispatcher?.intake.left === "for want of slots") this.#lackSlots(sentAt);
      this.#unsent = batch.finished.length;
      if (!writes(batch) && !this.#hinted && sentAt < pollAt) {
        await this.#bells.commit.wait(pollAt - sentAt);
        continue;
      }
      this.#hinted = false;
      const reply = await this.#options.space.commit(batch);
      const own = performance.now();
      // After a long wait for the answer, its claims may be another node's by now.
      if (!reply || (own - sentAt > leaseMs / 2 && !(await this.#beat()))) return this.#end("revoked");
      if (this.#ending) return;
      this.#unsent = 0;
      this.#clock = { store: reply.now, own };
      this.#spent.committingMs += own - sentAt;
      this.#spent.finished += batch.finished.length;
      pollAt = own + Math.min(pollMs, (reply.wakeAt ?? Infinity) - reply.now);
      this.exchange.committed(batch, reply);
      if (writes(batch)) this.#options.committed(batch);
      if (reply.version > this.#version) this.#bells.beat.ring();
      // SQLite answers without a turn of the event loop, and the slots and timers need theirs.
      await yieldToIo();
    }
  }

  /** The controller hears of it now, so that a burst does not wait for the next beat. */
  #lackSlots(now: number): void {
    const shortage = this.#shortage;
    if (shortage.spare && now - shortage.at > urgeMs) {
      shortage.urgent = true;
      shortage.urgedAt = now;
      this.#bells.beat.ring();
    }
    shortage.at = now;
  }

  async #beatLoop(): Promise<void> {
    const { space, pool, dispatcher } = this.#options;
    let watch = unwatched;
    let announced = false;
    while (!this.#ending) {
      const draining = this.#draining;
      const { urgent } = this.#shortage;
      if (!(await this.#beat())) return this.#end("revoked");
      if (urgent) this.#shortage.urgent = false;
      if (urgent || (draining && !announced)) await space.cluster.announce(pool);
      announced = draining;

      const view = await space.cluster.view(pool);
      const looked = look(watch, view.members, performance.now());
      watch = looked.watch;
      this.#version = view.version;
      this.#options.seen?.(view, this.lease);
      this.#seen = { view, silent: looked.silent };
      this.#bells.govern.ring();
      // Without word from a controller, it goes on as it is.
      const assignment = view.desired.nodes[this.lease];
      if (assignment && !this.#ending) {
        this.#shortage.spare = view.members.some(({ id, info }) => {
          const { dispatchers = Infinity, processors = 0, drain } = view.desired.nodes[id] ?? {};
          return drain && dispatchers + processors < info.slots;
        });
        this.#options.streaming?.sites.assign(assignment.processors ?? 0);
        const resized = dispatcher?.assign(assignment);
        if (this.exchange.wantShards(assignment.shards) || resized) this.wake();
      }
      const calm =
        !dispatcher?.inFlight &&
        view.members.every(
          ({ report }) => !report?.dispatcher.running && !report?.navigator.eventsPerSecond && !report?.streams?.wanted,
        );
      await this.#bells.beat.wait(calm ? calmBeatMs : beatMs);
    }
  }

  async #governLoop(): Promise<void> {
    const { space, pool, strategies, governing } = this.#options;
    const controller = new Controller(space.cluster, pool, this.lease, strategies);
    while (!this.#ending) {
      await this.#bells.govern.wait(leaseMs);
      if (!this.#seen || this.#ending) continue;
      const { view, silent } = this.#seen;
      this.#seen = undefined;
      const casualties = view.members.flatMap((member): Casualty[] => {
        if (hasExited(member.info)) return [{ member, evidence: "exited" }];
        return silent.includes(member) ? [{ member, evidence: "silent" }] : [];
      });
      if (await controller.act(view, casualties)) {
        // A view that was taken while it acted may be from before.
        this.#seen = undefined;
        this.#bells.beat.ring();
      } else if (view.controller === this.lease) {
        await governing(view);
      }
    }
  }

  #beat(): Promise<boolean> {
    return this.#options.space.cluster.beat(this.lease, this.#report());
  }

  #report(): NodeReport {
    const { dispatcher, streaming } = this.#options;
    const { since, navigatingMs, committingMs, stepped, finished } = this.#spent;
    const now = performance.now();
    const { busy = 0, perTask = 0 } = dispatcher?.intake.measure() ?? {};
    const perMs = (amount: number): number => Number((amount / Math.max(now - since, beatMs)).toPrecision(3));
    if (now - since >= beatMs)
      this.#spent = { since: now, navigatingMs: 0, committingMs: 0, stepped: this.exchange.stepped, finished: 0 };
    return {
      draining: this.#draining,
      navigator: {
        shards: this.#navigator.shards.size,
        cachedRuns: this.#navigator.cachedRuns,
        eventsPerSecond: perMs(1000 * (this.exchange.stepped - stepped)),
        busy: perMs(navigatingMs),
      },
      dispatcher: {
        slots: dispatcher?.slots.count ?? 0,
        processes: dispatcher?.slots.all.filter((slot) => !slot.gone).length ?? 0,
        running: dispatcher?.inFlight ?? 0,
        unrepeatable: dispatcher?.unrepeatable ?? 0,
        tasksPerSecond: perMs(1000 * finished),
        busy: Number(busy.toFixed(2)),
        slotsEach: Number(perTask.toPrecision(3)),
        runnable: dispatcher?.intake.runnable,
        urgent: now - this.#shortage.urgedAt < beatMs || undefined,
        startMs: Math.round(dispatcher?.slots.startMs ?? 0),
        lanes: dispatcher?.intake.laneReports,
      },
      streams: streaming?.sites.wanted ? { wanted: streaming.sites.wanted } : undefined,
      storeBusy: perMs(committingMs),
    };
  }
}
