import type { Measured } from "../store/stream-report.ts";
import { heldBy, type Entry } from "./entry.ts";

interface Sample {
  at: number;
  admittedAt: number;
  queuedMs: number;
}

/** The figures go back this far, and further while that holds too few items. */
const spanMs = 3000;
const samples = { least: 20, perCommit: 8, most: 4096 };

export function quantile(sorted: readonly number[], share: number): number {
  return sorted[Math.min(sorted.length - 1, Math.floor(share * sorted.length))]!;
}

/** A count that only grows, and how fast it has of late. */
class Counter {
  #marks: { at: number; count: number }[] = [];

  mark(at: number, count: number): void {
    const marks = this.#marks;
    if (marks.length > 1 && marks.at(-2)!.count === count && at - marks.at(-2)!.at < 10 * spanMs) marks.pop();
    marks.push({ at, count });
    const covers = (from: { at: number; count: number }): boolean =>
      at - from.at >= spanMs && (count - from.count >= samples.least || at - from.at >= 10 * spanMs);
    while (marks.length > 2 && covers(marks[1]!)) marks.shift();
  }

  restart(): void {
    this.#marks = [];
  }

  /** Undefined until it has been watched for this long. */
  perSecond(leastMs: number): number | undefined {
    const [first, last] = [this.#marks[0], this.#marks.at(-1)];
    return first && last!.at - first.at > leastMs
      ? (1000 * (last!.count - first.count)) / (last!.at - first.at)
      : undefined;
  }
}

/** A stream's throughput, latency and arrivals over the last few seconds. */
export class Gauge {
  /** What a commit takes. */
  commitMs = 2;
  /** Of an item's input, result and states. */
  itemBytes = 0;
  #samples: Sample[] = [];
  #finished = 0;
  readonly #commits = new Counter();
  readonly #arrivals = new Counter();

  /** The items that were run, whether or not they failed. */
  get finished(): number {
    return this.#finished;
  }

  committed(entries: readonly Entry[], now: number, commitMs: number): void {
    this.commitMs += (Math.min(commitMs, 3 * this.commitMs) - this.commitMs) / 8;
    const run = entries.filter(({ result }) => !("dropped" in result!));
    if (this.#finished === 0 && run.length > 0) this.#commits.mark(run[0]!.admittedAt, 0);
    this.#finished += run.length;
    const stride = Math.max(1, run.length / samples.perCommit);
    for (let index = stride / 2; index < run.length; index += stride) {
      const entry = run[Math.floor(index)]!;
      const { input, arrivedAt, admittedAt } = entry;
      this.itemBytes += (input.length + heldBy(entry) - this.itemBytes) / Math.min(16, this.#samples.length + 1);
      this.#samples.push({ at: now, admittedAt, queuedMs: admittedAt - arrivedAt });
    }
  }

  /** `offered`: the items so far, unless the source was made to wait since the last tick, which hides its rate. */
  tick(now: number, offered: number | undefined): void {
    if (this.#finished > 0) this.#commits.mark(now, this.#finished);
    if (offered === undefined) this.#arrivals.restart();
    else this.#arrivals.mark(now, offered);
    const kept = this.#samples.length;
    const recent = this.#samples.findLastIndex(({ at }) => now - at > spanMs) + 1;
    this.#samples = this.#samples.slice(Math.max(0, kept - samples.most, Math.min(recent, kept - samples.least)));
  }

  /** In seconds, of the items that were admitted from `since` on. Undefined if they are fewer than `least`. */
  latency(since: number, least: number): Measured["latency"] {
    const times = this.#samples.flatMap(({ at, admittedAt }) =>
      admittedAt >= since ? [(at - admittedAt) / 1000] : [],
    );
    times.sort((a, b) => a - b);
    return times.length < least ? undefined : { median: quantile(times, 0.5), p95: quantile(times, 0.95) };
  }

  read(): Measured {
    const queued = this.#samples.map(({ queuedMs }) => queuedMs / 1000).sort((a, b) => a - b);
    return {
      throughput: this.#commits.perSecond(0) ?? 0,
      latency: this.latency(0, 1),
      queueing: queued.length > 0 ? quantile(queued, 0.95) : undefined,
      arrivals: this.#arrivals.perSecond(1000),
    };
  }
}
