// The recent costs of one step, for costs.ts. A mean over few items follows a change quickly, but is noisy if the cost
// varies from item to item. So the history is long, and is cut where a statistical test finds that the cost has changed
// (change-point detection).
import type { CostSample } from "../transport/protocol.ts";

/** The sums of the samples that came in a short time from `at`. */
type Bucket = Record<(typeof sums)[number] | "at", number>;

const sums = ["count", "weight", "timeMs", "waitWeight", "waitMs", "squares", "bytes", "ownerBytes", "parts"] as const;
/**
 * The history always covers `ms` and `weight` items. (An untypical item, such as the first, weighs less than 1.) A
 * longer span is steadier but reacts later.
 */
const spanMin = { ms: 1500, weight: 8 };
/** Past `spanMin`, the history has at most this many items and buckets. */
const spanMax = { weight: 1000, buckets: 128 };
const bucketMs = 200;
/** A change of the mean counts if it has this many standard errors, and is this share of the mean. */
const change = { errors: 4, share: 0.03 };

export class StepHistory {
  /** The most parts that a recent item's list had. It falls by a hundredth with each item, so that a rare long list is forgotten. */
  partsMax = 0;
  readonly #buckets: Bucket[] = [];

  get isEmpty(): boolean {
    return this.#buckets.length === 0;
  }

  sum(field: keyof Bucket): number {
    return this.#buckets.reduce((total, bucket) => total + bucket[field], 0);
  }

  /** If the cost has changed, returns when that was, and by how many milliseconds for each item. */
  add(sample: CostSample, now: number): { at: number; ms: number } | undefined {
    this.partsMax = Math.max(sample.partsMax, this.partsMax * 0.99 ** sample.count);
    const buckets = this.#buckets;
    const last = buckets.at(-1);
    if (last && now - last.at < bucketMs) return void sums.forEach((field) => (last[field] += sample[field]));
    buckets.push({ ...(Object.fromEntries(sums.map((field) => [field, sample[field]])) as Bucket), at: now });
    const found = findChange(buckets);
    const changedAt = found ? buckets[found.index]!.at : -Infinity;
    for (let weight = this.sum("weight"); now - buckets[0]!.at > spanMin.ms; buckets.shift()) {
      weight -= buckets[0]!.weight;
      const isUnwanted = buckets[0]!.at < changedAt || weight >= spanMax.weight || buckets.length > spanMax.buckets;
      if (weight < spanMin.weight || !isUnwanted) break;
    }
    return found && { at: changedAt, ms: found.ms };
  }
}

/** Finds the bucket before and from which the mean duration differs most clearly, if it differs clearly at all. */
function findChange(buckets: readonly Bucket[]): { index: number; ms: number } | undefined {
  const before = { weight: 0, ms: 0, squares: 0 };
  const after = { ...before };
  const add = (part: typeof before, { weight, timeMs, waitMs, waitWeight, squares }: Bucket, sign: number): void => {
    part.weight += sign * weight;
    part.ms += sign * (timeMs + (waitMs * weight) / waitWeight);
    part.squares += sign * squares;
  };
  for (const bucket of buckets) add(after, bucket, 1);
  let best: { index: number; ms: number; errors: number } | undefined;
  for (let index = 1; index < buckets.length; index++) {
    add(before, buckets[index - 1]!, 1);
    add(after, buckets[index - 1]!, -1);
    if (after.weight < spanMin.weight) break;
    const [old, recent] = [before.ms / before.weight, after.ms / after.weight];
    // One part may happen to have none of the rare slow items, so both are taken to have the larger variance.
    const variance = Math.max(before.squares / before.weight - old ** 2, after.squares / after.weight - recent ** 2, 0);
    const ms = Math.abs(recent - old);
    const errors = ms / Math.sqrt(variance * (1 / before.weight + 1 / after.weight));
    if (ms > change.share * old && errors > (best?.errors ?? change.errors)) best = { index, ms, errors };
  }
  return best;
}
