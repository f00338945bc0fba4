import type { StreamMeasurements } from "../store/stream-report.ts";
import { heldBytesOf, type ItemEntry } from "./core/entry.ts";

interface LatencySample {
  at: number;
  admittedAt: number;
  queuedMs: number;
}

/** The figures go back this far, and further while that holds too few items. */
const spanMs = 3000;
const sampleCount = { min: 20, perCommit: 8, max: 4096 };

export function quantile(sorted: readonly number[], share: number): number {
  return sorted[Math.min(sorted.length - 1, Math.floor(share * sorted.length))]!;
}

/** A count that only grows, and how fast it has of late. */
class RateCounter {
  #points: { at: number; count: number }[] = [];

  record(at: number, count: number): void {
    const points = this.#points;
    if (points.length > 1 && points.at(-2)!.count === count && at - points.at(-2)!.at < 10 * spanMs) points.pop();
    points.push({ at, count });
    const covers = (from: { at: number; count: number }): boolean =>
      at - from.at >= spanMs && (count - from.count >= sampleCount.min || at - from.at >= 10 * spanMs);
    while (points.length > 2 && covers(points[1]!)) points.shift();
  }

  reset(): void {
    this.#points = [];
  }

  /** Undefined until it has been watched for this long. */
  perSecond(minSpanMs: number): number | undefined {
    const [first, last] = [this.#points[0], this.#points.at(-1)];
    return first && last!.at - first.at > minSpanMs
      ? (1000 * (last!.count - first.count)) / (last!.at - first.at)
      : undefined;
  }
}

/** A stream's throughput, latency and arrivals over the last few seconds. */
export class StreamMeter {
  /** What a commit takes. */
  commitMs = 2;
  /** Of an item's input, result and states. */
  itemBytes = 0;
  #samples: LatencySample[] = [];
  #finishedItems = 0;
  readonly #commits = new RateCounter();
  readonly #arrivals = new RateCounter();

  /** The items that were run, whether or not they failed. */
  get finishedItems(): number {
    return this.#finishedItems;
  }

  recordCommit(entries: readonly ItemEntry[], now: number, commitMs: number): void {
    this.commitMs += (Math.min(commitMs, 3 * this.commitMs) - this.commitMs) / 8;
    const executed = entries.filter(({ result }) => !("dropped" in result!));
    if (this.#finishedItems === 0 && executed.length > 0) this.#commits.record(executed[0]!.admittedAt, 0);
    this.#finishedItems += executed.length;
    const stride = Math.max(1, executed.length / sampleCount.perCommit);
    for (let index = stride / 2; index < executed.length; index += stride) {
      const entry = executed[Math.floor(index)]!;
      const { input, arrivedAt, admittedAt } = entry;
      this.itemBytes += (input.length + heldBytesOf(entry) - this.itemBytes) / Math.min(16, this.#samples.length + 1);
      this.#samples.push({ at: now, admittedAt, queuedMs: admittedAt - arrivedAt });
    }
  }

  /** `offered`: the items so far, unless the source was made to wait since the last tick, which hides its rate. */
  tick(now: number, offered: number | undefined): void {
    if (this.#finishedItems > 0) this.#commits.record(now, this.#finishedItems);
    if (offered === undefined) this.#arrivals.reset();
    else this.#arrivals.record(now, offered);
    const total = this.#samples.length;
    const recent = this.#samples.findLastIndex(({ at }) => now - at > spanMs) + 1;
    this.#samples = this.#samples.slice(
      Math.max(0, total - sampleCount.max, Math.min(recent, total - sampleCount.min)),
    );
  }

  /** In seconds, of the items that were admitted from `since` on. Undefined if they are fewer than `least`. */
  latency(since: number, minSamples: number): StreamMeasurements["latency"] {
    const times = this.#samples.flatMap(({ at, admittedAt }) =>
      admittedAt >= since ? [(at - admittedAt) / 1000] : [],
    );
    times.sort((a, b) => a - b);
    return times.length < minSamples ? undefined : { median: quantile(times, 0.5), p95: quantile(times, 0.95) };
  }

  read(): StreamMeasurements {
    const queued = this.#samples.map(({ queuedMs }) => queuedMs / 1000).sort((a, b) => a - b);
    return {
      throughput: this.#commits.perSecond(0) ?? 0,
      latency: this.latency(0, 1),
      queueing: queued.length > 0 ? quantile(queued, 0.95) : undefined,
      arrivals: this.#arrivals.perSecond(1000),
    };
  }
}
