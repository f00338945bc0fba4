import type { Cluster, Member, PoolView } from "../space/cluster.ts";
import { shardCount } from "../space/records.ts";
import { formatDuration, plural } from "../values/units.ts";
import { decide, type Split } from "./decide.ts";
import { leaseMs } from "./liveness.ts";

/** A member whose lease is to end, and the evidence. */
export interface Casualty {
  member: Member;
  evidence: "silent" | "exited";
}

/** Every node has one, and the one that holds the seat acts. It only ever writes to the space. */
export class Controller {
  readonly #cluster: Cluster;
  readonly #pool: number;
  readonly #lease: number;
  readonly #split: Split | undefined;

  constructor(cluster: Cluster, pool: number, lease: number, split: Split | undefined) {
    this.#cluster = cluster;
    this.#pool = pool;
    this.#lease = lease;
    this.#split = split;
  }

  /** Takes the next step that the view calls for. Says whether it did, and the view is now out of date. */
  async act(view: PoolView, casualties: readonly Casualty[]): Promise<boolean> {
    const seated = view.controller === this.#lease;
    const healable = casualties.filter(
      ({ member }) => member.id !== this.#lease && (seated || member.id === view.controller),
    );
    if (healable.length > 0) {
      for (const casualty of healable) await this.#heal(casualty);
      return true;
    }
    if (view.controller === null) {
      await this.#cluster.takeSeat(this.#pool, this.#lease);
      return true;
    }
    if (!seated) return false;

    const members = view.members.filter(({ pool }) => pool === this.#pool);
    const { desired, decisions } = decide(
      { shards: shardCount(this.#pool), members, desired: view.desired },
      this.#split,
    );
    if (decisions.length === 0) return false;
    await this.#cluster.govern(this.#pool, this.#lease, desired, decisions);
    return true;
  }

  async #heal({ member, evidence }: Casualty): Promise<void> {
    const tasks = await this.#cluster.revoke(member, evidence === "silent" ? member.beat : null);
    if (tasks === null) return;
    const shards = member.report?.navigator.shards ?? 0;
    const cause = evidence === "silent" ? `was silent for ${formatDuration(leaseMs)}` : "has exited";
    const text = `${member.info.name} ${cause}, so its lease is revoked: ${plural(tasks, "task")} taken back and ${plural(shards, "shard")} freed`;
    await this.#cluster.record(member.pool, [{ kind: "heal", text, figures: { tasks, shards } }]);
  }
}
