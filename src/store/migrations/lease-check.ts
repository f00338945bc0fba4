// Decides whether a breaking migration may run. That is a migration after which older releases cannot use the store, so
// none of their nodes may be alive. Both drivers call this file while they open a store. Every `flyball run` and every
// stream's owner has a node's lease too.
import { setTimeout as sleep } from "node:timers/promises";
import { UnusableStoreError } from "../../values/errors.ts";
import type { NodeInfo } from "../cluster.ts";
import { formatVersion } from "../driver.ts";
import { hasExited, isRunningHere } from "../process-identity.ts";

/**
 * A node counts as dead once it has not renewed its lease for this long. That is twice what other nodes allow it. A
 * longer time would delay the upgrade after a crash, and a shorter time would mistake a busy node for a dead node.
 */
export const deadAfterMs = 10_000;
const retryEveryMs = 100;

export const selectLeases = `SELECT id, beat AS heartbeats, seen_at AS "seenAt", info FROM flyball.nodes`;

/** The error of a script from `flyball migrate --sql`, which can check only the time of each lease's last renewal. */
export const nodeAliveMessage = `a node has renewed its lease in the last ${deadAfterMs / 1000} s. Stop all nodes before you migrate`;

export interface LeaseRow {
  id: number;
  heartbeats: number;
  seenAt: number;
  /** A `NodeInfo` as JSON. */
  info: string;
}

/** Watches the leases over several attempts to migrate, since only a renewal proves that a remote node is alive. */
export class LeaseCheck {
  readonly #location: string;
  readonly #firstSeen = new Map<number, { heartbeats: number; atMs: number }>();

  constructor(location: string) {
    this.#location = location;
  }

  /** Returns true if all the nodes are dead, and false if it is too early to tell. It throws if one is alive. */
  areAllDead(leases: readonly LeaseRow[], storeNow: number, monotonicMs = performance.now()): boolean {
    const alive: string[] = [];
    let isUndecided = false;
    for (const { id, heartbeats, seenAt, info } of leases) {
      const node = JSON.parse(info) as NodeInfo;
      // `hasExited` and `isRunningHere` can be true only for a process on this machine.
      if (hasExited(node)) continue;
      const first = this.#firstSeen.get(id) ?? { heartbeats, atMs: monotonicMs };
      this.#firstSeen.set(id, first);
      if (heartbeats !== first.heartbeats || isRunningHere(node)) alive.push(node.name);
      // The time watched counts too, in case the store's clock was set back.
      else isUndecided ||= Math.max(storeNow - seenAt, monotonicMs - first.atMs) < deadAfterMs;
    }
    if (alive.length === 0) return !isUndecided;
    throw new UnusableStoreError(
      `${this.#location} must be migrated to format ${formatVersion}, but an older Flyball is still running on it: ${alive.join(", ")}. Stop every older node, \`flyball run\` and \`flyball stream\`, and then try again`,
    );
  }
}

/**
 * Repeats `attempt` until the store is up to date. `attempt` returns undefined if it must be tried again, and otherwise
 * the format (schema version) that the store had before, which is 0 for a new store.
 */
export async function migrateWhenSafe(
  location: string,
  notice: (message: string) => void,
  attempt: (leases: LeaseCheck) => Promise<number | undefined>,
): Promise<void> {
  const leases = new LeaseCheck(location);
  const noticeAt = performance.now() + 2000;
  let hasNotified = false;
  let format;
  while ((format = await attempt(leases)) === undefined) {
    if (!hasNotified && performance.now() > noticeAt) {
      notice(`waiting to migrate ${location}, which another process is using or has just used`);
      hasNotified = true;
    }
    await sleep(retryEveryMs);
  }
  if (format > 0 && format < formatVersion) notice(`migrated ${location} from format ${format} to ${formatVersion}`);
}
