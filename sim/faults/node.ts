import { defaultStrategies, fixedStrategy } from "../../src/controller/builtin.ts";
import { Controller } from "../../src/controller/controller.ts";
import { checkLiveness, initialLiveness } from "../../src/controller/liveness.ts";
import { Navigator } from "../../src/runs/navigator/navigator.ts";
import { Exchange } from "../../src/runs/batcher.ts";
import { hasWrites, type Batch, type BatchReply } from "../../src/store/batch.ts";
import type { NodeReport } from "../../src/store/cluster.ts";
import { hintOf, type Hint } from "../../src/store/hint.ts";
import { SHARED_POOL } from "../../src/store/records.ts";
import { SimulatedHands } from "./hands.ts";
import type { Stage } from "./stage.ts";

/** Slower than a real node's, which saves steps and still keeps a watch unbroken. */
const beatEveryMs = 1000;

/** Always busy, so that the model keeps the slots at work. */
const report: NodeReport = {
  draining: false,
  navigator: { shards: 0, cachedRuns: 0, eventsPerSecond: 0, busy: 0 },
  dispatcher: { slots: 2, processes: 2, running: 2, unrepeatable: 0, tasksPerSecond: 1, busy: 2 },
  storeBusy: 0,
};

/**
 * One lease's loops, cut into steps between which anything may happen. The exchange, the navigator, the controller and
 * the watch are the real ones.
 */
export class SimulatedNode {
  readonly lease: number;
  readonly navigator: Navigator;
  frozenUntil = 0;
  revoked = false;
  #rung = true;
  readonly #stage: Stage;
  readonly #hands: SimulatedHands;
  readonly #exchange: Exchange;
  #watch = initialLiveness;
  #beatAt = 0;
  #pollAt = 0;
  #version = -1;
  #sending: { batch: Batch; since: number; reply?: BatchReply | null } | undefined;

  constructor(stage: Stage, lease: number) {
    this.#stage = stage;
    this.lease = lease;
    // Tiny limits make every eviction and every deferral happen.
    const limits = {
      cacheBytes: stage.dice.pick([0, 5000, 1e9]),
      batchBytes: stage.dice.pick([0, 1e9, 1e9]),
      batchRows: stage.dice.pick([1, 1e9]),
    };
    this.navigator = new Navigator(stage.store.runs, SHARED_POOL, limits);
    this.#hands = new SimulatedHands(stage);
    this.#exchange = new Exchange(SHARED_POOL, lease, this.navigator, this.#hands);
  }

  join(): Promise<void> {
    const info = { name: `node-${this.lease}`, machine: "", pid: 0, birth: "", slots: 2, labels: [], graphs: [] };
    return this.#stage.store.cluster.join(this.lease, SHARED_POOL, info);
  }

  /** No batch of its is under way. */
  get settled(): boolean {
    return !this.#sending;
  }

  get dueAt(): number {
    return Math.max(
      this.frozenUntil,
      this.#sending || this.#rung ? 0 : Math.min(this.#beatAt, this.#pollAt, this.#hands.dueAt),
    );
  }

  hear(hint?: Hint): void {
    this.#exchange.hear(hint);
    this.#rung ||= this.#exchange.curious;
  }

  async step(): Promise<void> {
    // A node that wakes from a freeze may well commit before its beat tells it that it is out.
    if (
      this.#beatAt <= this.#stage.now &&
      (!this.#sending || this.#stage.dice.chance(0.5)) &&
      this.#stage.dice.chance(0.7)
    )
      return this.#beat();
    if (!this.#sending) return this.#prepare();
    return this.#sending.reply === undefined
      ? this.#send(this.#sending)
      : this.#receive(this.#sending.batch, this.#sending.reply, this.#sending.since);
  }

  async #prepare(): Promise<void> {
    const { now } = this.#stage;
    const batch = await this.#exchange.prepare(now);
    this.#rung = false;
    if (!hasWrites(batch) && !this.#exchange.curious && now < this.#pollAt)
      return void (this.#pollAt = Math.min(this.#pollAt, now + beatEveryMs));
    this.#exchange.sending();
    this.#sending = { batch, since: now };
  }

  async #send(sending: { batch: Batch; reply?: BatchReply | null }): Promise<void> {
    const stage = this.#stage;
    const { batch } = sending;
    const reply = await stage.store.commit(batch);
    stage.judge.committed(batch, reply);
    const hint = hintOf(batch);
    if (hint !== "nothing") stage.hint(this, hint === "anything" ? undefined : hint);
    if (reply?.pollSkipped) stage.mishap("skipped look", 1);
    if (!stage.mishap("lost reply", 0.08)) sending.reply = reply;
    // The first sending may also arrive late, after the next batch.
    else if (stage.dice.chance(0.3)) stage.strays.push(batch);
  }

  async #receive(batch: Batch, reply: BatchReply | null, since: number): Promise<void> {
    const { now, store } = this.#stage;
    this.#sending = undefined;
    const renew = (): Promise<boolean> => store.cluster.beat(this.lease, report);
    if (!reply || !(await this.#exchange.receive(batch, reply, now - since, renew))) return void (this.revoked = true);
    await this.#hands.begin();
    this.#rung ||= this.#exchange.curious;
    if (reply.pollSkipped) return;
    this.#pollAt =
      reply.events.length + reply.queueHeads.length * this.#hands.slots > 0 && hasWrites(batch)
        ? now
        : (reply.wakeAt ?? now + beatEveryMs);
    if (reply.queueHeads.length > 0 && this.#hands.slots > 0) this.#pollAt = Math.min(this.#pollAt, now + 50);
    if (reply.version > this.#version) this.#beatAt = now;
  }

  async #beat(): Promise<void> {
    const stage = this.#stage;
    const { cluster } = stage.store;
    if (!(await cluster.beat(this.lease, report))) return void (this.revoked = true);
    const view = await cluster.view(SHARED_POOL);
    const { state: watch, silent } = checkLiveness(this.#watch, view.members, stage.now);
    [this.#watch, this.#version, this.#beatAt] = [watch, view.version, stage.now + beatEveryMs];
    for (const member of silent) stage.judge.suspects(member.id);

    const assignment = view.desired.nodes[this.lease];
    if (assignment) this.#hands.resize(assignment.dispatchers);
    if (assignment && this.#exchange.wantShards(assignment.shards)) this.#rung = true;
    const strategies = stage.split && { ...defaultStrategies, optimization: fixedStrategy(stage.split) };
    const controller = new Controller(cluster, SHARED_POOL, this.lease, strategies);
    if (
      await controller.reconcile(
        view,
        silent.map((member) => ({ member, evidence: "silent" })),
      )
    )
      stage.hint();
  }
}
