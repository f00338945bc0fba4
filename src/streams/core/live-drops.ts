// Chooses the items that a live stream drops when it is behind. read-ahead.ts calls it.
//
// With a key in the input, this is fair queueing: each key is charged for the items that it gets admitted, and a key
// whose waiting items fit within what the busiest key has had loses none. Without such a key, items are dropped at random
// before they are stale, as in a router's random early detection. Otherwise a source with a period, such as cameras that take turns, would resonate with the
// stream's own period, and the same camera would always get through.
import type { Random } from "../../planner/random.ts";
import type { ItemEntry } from "./entry.ts";

interface KeyShare {
  waiting: number;
  /** How many items the key has had admitted, raised so that it is at most `creditItems` behind the busiest key. */
  served: number;
  /** Whether the key has had an item dropped since it last had one admitted. */
  isOwed: boolean;
}

/** The burst that a quiet key may send without loss. More would let a key that turns busy delay the others for longer. */
const creditItems = 32;
/**
 * An item within its key's share is still dropped when it is `ageFactor` times too old and has been passed over for
 * this many admissions. That bounds the latency when there are more quiet keys than the stream can serve.
 */
const grace = { ageFactor: 4, admissions: 2 };
/** Keys with no waiting item are forgotten beyond this number, which bounds memory. */
const keysMax = 4096;
/** Random skips begin when the oldest item has waited for this share of the time after which it is stale. */
const earlyDropShare = 0.25;
/** The mean number of drops covers about this many admissions. More is steadier, but follows a change later. */
const meanAdmissions = 8;

export class LiveDrops {
  readonly #random: Random;
  readonly #shares = new Map<string, KeyShare>();
  /** The keys that are owed an item and have one waiting. */
  readonly #owed = new Set<KeyShare>();
  #servedMax = 0;
  #dropsSinceAdmission = 0;
  #dropsPerAdmission = 0;
  /** The times of the last `grace.admissions` admissions. */
  readonly #admittedAt: number[] = [];

  constructor(random: Random) {
    this.#random = random;
  }

  recordArrival(inputKey: string | null): void {
    if (!inputKey) return;
    let share = this.#shares.get(inputKey);
    if (!share && this.#shares.size >= keysMax)
      for (const [key, { waiting }] of this.#shares) if (waiting === 0) this.#shares.delete(key);
    if (!share) this.#shares.set(inputKey, (share = { waiting: 0, served: 0, isOwed: false }));
    share.served = Math.max(share.served, this.#servedMax - creditItems);
    share.waiting++;
    if (share.isOwed) this.#owed.add(share);
  }

  /** The item has left the queue, to be admitted or dropped. */
  recordExit(entry: ItemEntry, isDropped: boolean, now: number): void {
    if (!isDropped) this.#dropsPerAdmission += (this.#dropsSinceAdmission - this.#dropsPerAdmission) / meanAdmissions;
    this.#dropsSinceAdmission = isDropped ? this.#dropsSinceAdmission + 1 : 0;
    if (!isDropped && this.#admittedAt.push(now) > grace.admissions) this.#admittedAt.shift();
    const share = this.#shareOf(entry);
    if (!share) return;
    share.waiting--;
    share.isOwed = isDropped;
    if (!isDropped) this.#servedMax = Math.max(this.#servedMax, ++share.served);
    if (isDropped && share.waiting > 0) this.#owed.add(share);
    else this.#owed.delete(share);
  }

  /** Whether the item must not be dropped to make room for others. */
  isProtected(entry: ItemEntry): boolean {
    const share = this.#shareOf(entry);
    // While no key has been served twice, no key is busier than another.
    return !!entry.closing || (!!share && this.#servedMax > 1 && share.served + share.waiting <= this.#servedMax);
  }

  /** Whether the oldest waiting item has waited for too long. */
  isStale(entry: ItemEntry, now: number, staleMs: number): boolean {
    const ageMs = now - entry.arrivedAt;
    if (ageMs <= staleMs || entry.closing) return false;
    const wasPassedOver =
      this.#admittedAt.length === grace.admissions && this.#admittedAt[0]! > entry.arrivedAt + staleMs;
    return !this.isProtected(entry) || (wasPassedOver && ageMs > grace.ageFactor * staleMs);
  }

  /** Whether the oldest waiting item must give way to a key that has lost items and has had less. */
  givesWay(entry: ItemEntry): boolean {
    const share = this.#shareOf(entry);
    if (!share || this.isProtected(entry)) return false;
    for (const { served } of this.#owed) if (served < share.served) return true;
    return false;
  }

  /** For items with no key: how many to skip before an admission. It is 0 unless items have recently been dropped. */
  randomSkip(waiting: readonly ItemEntry[], now: number, staleMs: number): number {
    const { inputKey, arrivedAt } = waiting[0]!;
    if (inputKey) return 0;
    // The mean skip is the usual number of drops when the oldest item is half stale, and more when it is older.
    const pressure = Math.max(0, (now - arrivedAt) / (earlyDropShare * staleMs) - 1);
    return this.#random.below(Math.min(waiting.length, 1 + 2 * pressure * this.#dropsPerAdmission));
  }

  #shareOf({ inputKey }: ItemEntry): KeyShare | undefined {
    return inputKey ? this.#shares.get(inputKey) : undefined;
  }
}
