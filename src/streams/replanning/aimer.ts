import type { StreamObjective } from "../../store/stream-report.ts";
import type { Gauge } from "../gauge.ts";
import type { Aim, Option } from "./choose.ts";

const arrivalsChange = 1.15;
/** A source with a pace of its own whose items wait for this long is outrunning the plan. */
const behind = { ms: 300, everyMs: 2000 };
/** How much more it then plans for. A faster plan may have more latency, so it is bolder where an objective bounds that. */
const catchUp = { bounded: 1.5, unbounded: 1.2 };
/** While a source is kept waiting its rate cannot be seen, and the last that was seen stands for this long. */
const rateLastsMs = 20_000;
/** A plan has this long to show its latency. After a miss the pace is cut, and while there is none it creeps back. */
const misses = { afterMs: 3000, cut: 0.8, easeAfterMs: 10_000, ease: 1.2 };

/** Corrects the objective that the planner is given by what the stream has met with. */
export class Aimer {
  readonly #objective: StreamObjective;
  readonly #gauge: Gauge;
  /** The stream has kept up with its source, which is therefore no file to be read at any speed. */
  #paced = false;
  #seen = { rate: Infinity, at: 0 };
  #arrivals: { rate: number; at: number } | undefined;
  #ceiling: { rate: number; at: number } | undefined;

  constructor(objective: StreamObjective, gauge: Gauge) {
    this.#objective = objective;
    this.#gauge = gauge;
  }

  /** What the latency was at other costs says nothing now. */
  costsChanged(): void {
    this.#ceiling = undefined;
  }

  /** Whether admitting at this pace would soon leave no item waiting. */
  catchesUpAt(pace: number, now: number): boolean {
    return this.#seen.rate < pace && now - this.#seen.at < rateLastsMs;
  }

  /** `steadySince`: since when the plan has run at the costs that it was made for. */
  aim({ now, behindMs }: { now: number; behindMs: number }, plan: Option | undefined, steadySince: number): Aim {
    const { throughput, latency } = this.#objective;
    const { arrivals } = this.#gauge.read();
    if (arrivals !== undefined) this.#seen = { rate: arrivals, at: now };
    if (throughput !== undefined) this.#followArrivals(throughput, arrivals, now, behindMs, plan);
    if (latency !== undefined && plan && plan.latency <= latency) this.#followLatency(latency, now, plan, steadySince);
    return { ...this.#objective, arrivals: this.#arrivals?.rate, ceiling: this.#ceiling?.rate };
  }

  #followArrivals(
    floor: number,
    arrivals: number | undefined,
    now: number,
    behindMs: number,
    plan: Option | undefined,
  ): void {
    const before = this.#arrivals?.rate ?? floor;
    const rested = now - (this.#arrivals?.at ?? -Infinity) > behind.everyMs;
    if (behindMs > behind.ms) {
      // It asks for more only as long as it got what it asked for last.
      const served = !this.#arrivals || (plan?.plan.throughput ?? 0) >= 0.99 * before;
      if ((this.#paced || arrivals) && rested && served)
        this.#arrivals = {
          rate:
            catchUp[this.#objective.latency === undefined ? "unbounded" : "bounded"] * Math.max(before, arrivals ?? 0),
          at: now,
        };
    } else if (arrivals !== undefined) {
      this.#paced = true;
      const rate = Math.max(floor, arrivals);
      if (rate > before * arrivalsChange || (rate * arrivalsChange < before && rested))
        this.#arrivals = rate > floor * arrivalsChange ? { rate, at: now } : undefined;
    }
  }

  #followLatency(latency: number, now: number, plan: Option, steadySince: number): void {
    const since = Math.max(this.#ceiling?.at ?? 0, steadySince);
    const ceiling = this.#ceiling?.rate ?? Infinity;
    if (now - since < misses.afterMs) return;
    if ((this.#gauge.latency(since, 20)?.p95 ?? 0) > latency) {
      // With one item at a time, going slower cannot help.
      const least = Math.max(this.#objective.throughput ?? 0, 1 / plan.latency);
      this.#ceiling = { rate: Math.max(least, Math.min(ceiling, misses.cut * this.#gauge.read().throughput)), at: now };
    } else if (now - since > misses.easeAfterMs && ceiling <= 1.01 * (plan.pace ?? 0)) {
      this.#ceiling = { rate: misses.ease * ceiling, at: now };
    }
  }
}
