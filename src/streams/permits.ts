import type { Batch, QueueHead } from "../store/batch.ts";
import { permitKey, permitSerial, type PermitStore } from "../store/permits.ts";
import type { TaskLimit } from "../policy/limit.ts";
import type { Job } from "../store/records.ts";
import { UNDEFINED } from "../values/codec.ts";

/** The permits of one task of one stream. */
export interface PermitQueue {
  queueId: number;
  /** How many more could start now. */
  capacity(): number;
}

export interface PermitRequest {
  queue: PermitQueue;
  limit: TaskLimit;
  /** Lower goes first. */
  rank: number;
  onGrant: () => void;
}

/** Whoever frees a permit hears of it first, so a stream would keep a limit for ever. While others wait, it pauses. */
const fairness = { everyMs: 200, pauseMs: 50 };

/** A node's permits for the tasks of its streams. They ride on its batches, so they wait in the same line as runs' tasks. */
export class PermitClient {
  readonly #rows: PermitStore;
  readonly #wake: () => void;
  readonly #serials = new Map<PermitRequest, number>();
  /** Not yet sent, and sent but not yet claimed. */
  readonly #unsent = new Map<number, PermitRequest>();
  readonly #waiting = new Map<number, PermitRequest>();
  readonly #waitingCounts = new Map<PermitQueue, number>();
  #finished: number[] = [];
  #withdrawn = new Set<number>();
  #lease = 0;
  #lastSerial = 0;
  #wasLastGranted = false;
  #fairness = { checkAt: 0, pausedUntil: 0 };

  constructor(rows: PermitStore, wake: () => void) {
    this.#rows = rows;
    this.#wake = wake;
  }

  request(permit: PermitRequest): void {
    this.#serials.set(permit, ++this.#lastSerial);
    this.#unsent.set(this.#lastSerial, permit);
    this.#wake();
  }

  /** Gives it up, whether or not it was granted. */
  release(permit: PermitRequest): void {
    const serial = this.#serials.get(permit);
    this.#serials.delete(permit);
    if (serial === undefined || this.#unsent.delete(serial)) return;
    if (this.#waiting.has(serial)) this.#withdrawn.add(this.#stopWaiting(serial));
    else this.#finished.push(serial);
    this.#wake();
  }

  /** A booth has room again. */
  wakeIfWaiting(): void {
    if (this.#waiting.size > 0) this.#wake();
  }

  async addToBatch(batch: Batch, heads: readonly QueueHead[]): Promise<void> {
    if (batch.lease !== this.#lease) this.#resetForLease(batch.lease);
    if (this.#withdrawn.size > 0) {
      const serials = [...this.#withdrawn];
      this.#withdrawn.clear();
      await this.#rows.withdraw(batch.lease, serials);
    }
    if (this.#finished.length > 0 && this.#waiting.size > 0) await this.#pauseIfContested();
    for (const serial of this.#finished.splice(0)) batch.finished.push(permitKey(batch.lease, serial));
    if (this.#unsent.size + this.#waiting.size === 0) return;

    const nonEmptyQueues = new Set(heads.map(({ queueId }) => queueId));
    for (const [serial, permit] of this.#unsent) {
      const { queue, limit, rank } = permit;
      const { queueId } = queue;
      batch.jobs.push({ ...permitKey(batch.lease, serial), shard: -1, queueId, rank, limit, body: UNDEFINED });
      this.#waiting.set(serial, permit);
      this.#waitingCounts.set(queue, (this.#waitingCounts.get(queue) ?? 0) + 1);
      nonEmptyQueues.add(queueId);
    }
    this.#unsent.clear();
    if (performance.now() < this.#fairness.pausedUntil) return;
    const claims = [...this.#waitingCounts]
      .map(([queue, count]) => ({ queueId: queue.queueId, isLimited: true, count: Math.min(count, queue.capacity()) }))
      .filter(({ queueId, count }) => count > 0 && nonEmptyQueues.has(queueId));
    if (claims.length === 0) return;
    // It takes turns with this node's own runs.
    batch.claims = this.#wasLastGranted ? [...batch.claims, ...claims] : [...claims, ...batch.claims];
    this.#wasLastGranted = false;
  }

  acceptJobs(jobs: readonly Job[]): void {
    for (const serial of jobs.map(permitSerial)) {
      const permit = this.#waiting.get(serial);
      this.#wasLastGranted = true;
      if (permit) {
        this.#stopWaiting(serial);
        permit.onGrant();
      } else if (this.#withdrawn.delete(serial)) {
        this.#finished.push(serial);
      }
    }
  }

  #stopWaiting(serial: number): number {
    const { queue } = this.#waiting.get(serial)!;
    this.#waiting.delete(serial);
    const remaining = this.#waitingCounts.get(queue)! - 1;
    if (remaining > 0) this.#waitingCounts.set(queue, remaining);
    else this.#waitingCounts.delete(queue);
    return serial;
  }

  async #pauseIfContested(): Promise<void> {
    const now = performance.now();
    if (now < this.#fairness.checkAt) return;
    const isContested = await this.#rows.isContended([...this.#waitingCounts.keys()].map(({ queueId }) => queueId));
    this.#fairness = { checkAt: now + fairness.everyMs, pausedUntil: isContested ? now + fairness.pauseMs : 0 };
    if (isContested) setTimeout(this.#wake, fairness.pauseMs + 1);
  }

  /** The rows of the last lease went with it. What was waiting asks again. */
  #resetForLease(lease: number): void {
    this.#lease = lease;
    for (const [serial, permit] of this.#waiting) this.#unsent.set(serial, permit);
    for (const [permit, serial] of this.#serials) if (!this.#unsent.has(serial)) this.#serials.delete(permit);
    this.#waiting.clear();
    this.#waitingCounts.clear();
    this.#withdrawn.clear();
    this.#finished = [];
  }
}
