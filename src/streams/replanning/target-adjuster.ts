import type { StreamObjective } from "../../store/stream-report.ts";
import type { StreamMeter } from "../meter.ts";
import type { PlanTarget, PlanCandidate } from "./choose.ts";

const arrivalsChangeRatio = 1.15;
/** A source with a pace of its own whose items wait for this long is outrunning the plan. */
const backlog = { ms: 300, everyMs: 2000 };
/** How much more it then plans for. A faster plan may have more latency, so it is bolder where an objective bounds that. */
const catchUpFactor = { bounded: 1.5, unbounded: 1.2 };
/** While a source is kept waiting its rate cannot be seen, and the last that was seen stands for this long. */
const rateTtlMs = 20_000;
/** A plan has this long to show its latency. After a miss the pace is cut, and while there is none it creeps back. */
const latencyMiss = { afterMs: 3000, cut: 0.8, easeAfterMs: 10_000, ease: 1.2 };

/** Corrects the objective that the planner is given by what the stream has met with. */
export class TargetAdjuster {
  readonly #objective: StreamObjective;
  readonly #meter: StreamMeter;
  /** The stream has kept up with its source, which is therefore no file to be read at any speed. */
  #isSourcePaced = false;
  #lastSeen = { rate: Infinity, at: 0 };
  #arrivals: { rate: number; at: number } | undefined;
  #rateCap: { rate: number; at: number } | undefined;

  constructor(objective: StreamObjective, meter: StreamMeter) {
    this.#objective = objective;
    this.#meter = meter;
  }

  /** What the latency was at other costs says nothing now. */
  resetRateCap(): void {
    this.#rateCap = undefined;
  }

  /** Whether admitting at this pace would soon leave no item waiting. */
  catchesUpAt(pace: number, now: number): boolean {
    return this.#lastSeen.rate < pace && now - this.#lastSeen.at < rateTtlMs;
  }

  /** `steadySince`: since when the plan has run at the costs that it was made for. */
  adjust(
    { now, behindMs }: { now: number; behindMs: number },
    candidate: PlanCandidate | undefined,
    steadySince: number,
  ): PlanTarget {
    const { throughput, latency } = this.#objective;
    const { arrivals } = this.#meter.read();
    if (arrivals !== undefined) this.#lastSeen = { rate: arrivals, at: now };
    if (throughput !== undefined) this.#followArrivals(throughput, arrivals, now, behindMs, candidate);
    if (latency !== undefined && candidate && candidate.latency <= latency)
      this.#followLatency(latency, now, candidate, steadySince);
    return { ...this.#objective, arrivals: this.#arrivals?.rate, rateCap: this.#rateCap?.rate };
  }

  #followArrivals(
    floor: number,
    arrivals: number | undefined,
    now: number,
    behindMs: number,
    candidate: PlanCandidate | undefined,
  ): void {
    const before = this.#arrivals?.rate ?? floor;
    const isChangeDue = now - (this.#arrivals?.at ?? -Infinity) > backlog.everyMs;
    if (behindMs > backlog.ms) {
      // It asks for more only as long as it got what it asked for last.
      const wasMet = !this.#arrivals || (candidate?.plan.throughput ?? 0) >= 0.99 * before;
      if ((this.#isSourcePaced || arrivals) && isChangeDue && wasMet)
        this.#arrivals = {
          rate:
            catchUpFactor[this.#objective.latency === undefined ? "unbounded" : "bounded"] *
            Math.max(before, arrivals ?? 0),
          at: now,
        };
    } else if (arrivals !== undefined) {
      this.#isSourcePaced = true;
      const rate = Math.max(floor, arrivals);
      if (rate > before * arrivalsChangeRatio || (rate * arrivalsChangeRatio < before && isChangeDue))
        this.#arrivals = rate > floor * arrivalsChangeRatio ? { rate, at: now } : undefined;
    }
  }

  #followLatency(latency: number, now: number, candidate: PlanCandidate, steadySince: number): void {
    const since = Math.max(this.#rateCap?.at ?? 0, steadySince);
    const rateCap = this.#rateCap?.rate ?? Infinity;
    if (now - since < latencyMiss.afterMs) return;
    if ((this.#meter.latency(since, 20)?.p95 ?? 0) > latency) {
      // With one item at a time, going slower cannot help.
      const minRate = Math.max(this.#objective.throughput ?? 0, 1 / candidate.latency);
      this.#rateCap = {
        rate: Math.max(minRate, Math.min(rateCap, latencyMiss.cut * this.#meter.read().throughput)),
        at: now,
      };
    } else if (now - since > latencyMiss.easeAfterMs && rateCap <= 1.01 * (candidate.pace ?? 0)) {
      this.#rateCap = { rate: latencyMiss.ease * rateCap, at: now };
    }
  }
}
