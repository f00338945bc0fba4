import { leaseMs, type ClusterStore, type Member, type PoolView } from "../store/cluster.ts";
import { shardCount } from "../store/records.ts";
import { formatDuration, plural } from "../values/units.ts";
import { decideRoles, type ControllerMemory } from "./decide.ts";
import type { Strategies } from "./strategies.ts";

/** A member whose lease is to end, and the evidence. */
export interface DeadNode {
  member: Member;
  evidence: "silent" | "exited";
}

/** Counting further would cost the store more than it tells. */
export function backlogMax(nodes: number): number {
  return Math.max(10_000, 1000 * nodes);
}

/** Every node has one, and the one that holds the seat acts. It only ever writes to the space. */
export class Controller {
  readonly #cluster: ClusterStore;
  readonly #pool: number;
  readonly #lease: number;
  readonly #strategies: Strategies | undefined;
  #memory: ControllerMemory = {};
  #decidedAt = 0;

  constructor(cluster: ClusterStore, pool: number, lease: number, strategies?: Strategies) {
    this.#cluster = cluster;
    this.#pool = pool;
    this.#lease = lease;
    this.#strategies = strategies;
  }

  /** Takes the next step that the view calls for. Says whether it did, and the view is now out of date. */
  async reconcile(view: PoolView, deadNodes: readonly DeadNode[]): Promise<boolean> {
    const isController = view.controller === this.#lease;
    const revocable = deadNodes.filter(
      ({ member }) => member.id !== this.#lease && (isController || member.id === view.controller),
    );
    if (revocable.length > 0) {
      for (const deadNode of revocable) await this.#revokeLease(deadNode);
      return true;
    }
    if (view.controller === null) {
      await this.#cluster.becomeController(this.#pool, this.#lease);
      return true;
    }
    if (!isController) return false;

    const members = view.members.filter(({ pool }) => pool === this.#pool);
    const queueIds = new Set(members.flatMap(({ report }) => report?.dispatcher.runnable ?? []));
    const backlog = await this.#cluster.backlog(this.#pool, [...queueIds], backlogMax(members.length));
    const snapshot = { now: view.now, shards: shardCount(this.#pool), members, desired: view.desired, backlog };
    // After the clock was set back, the times in the memory would hold the roles as they are until it had caught up.
    if (view.now < this.#decidedAt) this.#memory = { failure: this.#memory.failure };
    this.#decidedAt = view.now;
    const { desired, decisions, memory } = decideRoles(snapshot, this.#memory, this.#strategies);
    this.#memory = memory;
    if (decisions.length === 0 && desired.wanted === view.desired.wanted) return false;
    await this.#cluster.saveDesiredState(this.#pool, this.#lease, desired, decisions);
    return true;
  }

  async #revokeLease({ member, evidence }: DeadNode): Promise<void> {
    const tasks = await this.#cluster.revokeLease(member, evidence === "silent" ? member.heartbeats : null);
    if (tasks === null) return;
    const shards = member.report?.navigator.shards ?? 0;
    const cause = evidence === "silent" ? `was silent for ${formatDuration(leaseMs)}` : "has exited";
    const text = `${member.info.name} ${cause}, so its lease is revoked: ${plural(tasks, "task")} taken back and ${plural(shards, "shard")} freed`;
    await this.#cluster.saveDecisions(member.pool, [{ kind: "heal", text, figures: { tasks, shards } }]);
  }
}
