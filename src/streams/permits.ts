import type { Batch, Head } from "../store/batch.ts";
import { permitKey, permitSerial, type PermitRows } from "../store/permits.ts";
import type { Gate, Job } from "../store/records.ts";
import { UNDEFINED } from "../values/codec.ts";

/** The permits of one task of one stream. */
export interface Booth {
  lane: number;
  /** How many more could start now. */
  room(): number;
}

export interface Permit {
  booth: Booth;
  gate: Gate;
  /** Lower goes first. */
  rank: number;
  granted: () => void;
}

/** Whoever frees a permit hears of it first, so a stream would keep a limit for ever. While others wait, it pauses. */
const courtesy = { everyMs: 200, pauseMs: 50 };

/** A node's permits for the tasks of its streams. They ride on its batches, so they wait in the same line as runs' tasks. */
export class Permits {
  readonly #rows: PermitRows;
  readonly #wake: () => void;
  readonly #serials = new Map<Permit, number>();
  /** Not yet sent, and sent but not yet claimed. */
  readonly #fresh = new Map<number, Permit>();
  readonly #waiting = new Map<number, Permit>();
  readonly #counts = new Map<Booth, number>();
  #finished: number[] = [];
  #withdrawn = new Set<number>();
  #lease = 0;
  #lastSerial = 0;
  #wonLast = false;
  #courtesy = { lookAt: 0, pausedUntil: 0 };

  constructor(rows: PermitRows, wake: () => void) {
    this.#rows = rows;
    this.#wake = wake;
  }

  request(permit: Permit): void {
    this.#serials.set(permit, ++this.#lastSerial);
    this.#fresh.set(this.#lastSerial, permit);
    this.#wake();
  }

  /** Gives it up, whether or not it was granted. */
  release(permit: Permit): void {
    const serial = this.#serials.get(permit);
    this.#serials.delete(permit);
    if (serial === undefined || this.#fresh.delete(serial)) return;
    if (this.#waiting.has(serial)) this.#withdrawn.add(this.#leave(serial));
    else this.#finished.push(serial);
    this.#wake();
  }

  /** A booth has room again. */
  nudge(): void {
    if (this.#waiting.size > 0) this.#wake();
  }

  async join(batch: Batch, heads: readonly Head[]): Promise<void> {
    if (batch.lease !== this.#lease) this.#startOver(batch.lease);
    if (this.#withdrawn.size > 0) {
      const serials = [...this.#withdrawn];
      this.#withdrawn.clear();
      await this.#rows.withdraw(batch.lease, serials);
    }
    if (this.#finished.length > 0 && this.#waiting.size > 0) await this.#considerOthers();
    for (const serial of this.#finished.splice(0)) batch.finished.push(permitKey(batch.lease, serial));
    if (this.#fresh.size + this.#waiting.size === 0) return;

    const open = new Set(heads.map(({ lane }) => lane));
    for (const [serial, permit] of this.#fresh) {
      const { booth, gate, rank } = permit;
      const { lane } = booth;
      batch.jobs.push({ ...permitKey(batch.lease, serial), shard: -1, lane, rank, gate, body: UNDEFINED });
      this.#waiting.set(serial, permit);
      this.#counts.set(booth, (this.#counts.get(booth) ?? 0) + 1);
      open.add(lane);
    }
    this.#fresh.clear();
    if (performance.now() < this.#courtesy.pausedUntil) return;
    const claims = [...this.#counts]
      .map(([booth, count]) => ({ lane: booth.lane, gated: true, count: Math.min(count, booth.room()) }))
      .filter(({ lane, count }) => count > 0 && open.has(lane));
    if (claims.length === 0) return;
    // It takes turns with this node's own runs.
    batch.claims = this.#wonLast ? [...batch.claims, ...claims] : [...claims, ...batch.claims];
    this.#wonLast = false;
  }

  take(jobs: readonly Job[]): void {
    for (const serial of jobs.map(permitSerial)) {
      const permit = this.#waiting.get(serial);
      this.#wonLast = true;
      if (permit) {
        this.#leave(serial);
        permit.granted();
      } else if (this.#withdrawn.delete(serial)) {
        this.#finished.push(serial);
      }
    }
  }

  #leave(serial: number): number {
    const { booth } = this.#waiting.get(serial)!;
    this.#waiting.delete(serial);
    const left = this.#counts.get(booth)! - 1;
    if (left > 0) this.#counts.set(booth, left);
    else this.#counts.delete(booth);
    return serial;
  }

  async #considerOthers(): Promise<void> {
    const now = performance.now();
    if (now < this.#courtesy.lookAt) return;
    const contested = await this.#rows.contested([...this.#counts.keys()].map(({ lane }) => lane));
    this.#courtesy = { lookAt: now + courtesy.everyMs, pausedUntil: contested ? now + courtesy.pauseMs : 0 };
    if (contested) setTimeout(this.#wake, courtesy.pauseMs + 1);
  }

  /** The rows of the last lease went with it. What was waiting asks again. */
  #startOver(lease: number): void {
    this.#lease = lease;
    for (const [serial, permit] of this.#waiting) this.#fresh.set(serial, permit);
    for (const [permit, serial] of this.#serials) if (!this.#fresh.has(serial)) this.#serials.delete(permit);
    this.#waiting.clear();
    this.#counts.clear();
    this.#withdrawn.clear();
    this.#finished = [];
  }
}
