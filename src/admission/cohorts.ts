/** How long the tasks took that began in one round. */
export interface LatencyReading {
  /** Bounds of their median. A difference within them is noise. */
  lowMs: number;
  highMs: number;
  /** The share of them that timed out. */
  timeoutShare: number;
  /** The mean of the limit as they began, and the most that were in flight. */
  limit: number;
  peak: number;
}

export interface Cohort {
  readonly id: number;
  /** How many tasks are yet to begin in it, and one in how many is timed. */
  remaining: number;
  readonly stride: number;
  timed: number;
  readonly durations: number[];
  lastBeganAt: number;
  limitSum: number;
  begun: number;
  peak: number;
}

const size = { min: 8, timedMax: 128 };
/** The width of the bounds, in standard errors. */
const confidence = 1.5;

/**
 * Groups tasks by when they began. Grouped by when they end, the short ones come first, and tasks of mixed lengths
 * would pass for a service that is slowing down. A median needs no wait for the longest.
 */
export class Cohorts {
  #current: Cohort | undefined;
  #lastId = 0;
  /** Cohorts up to this one have nothing more to say. */
  #reportedId = 0;
  #peak = 0;

  /** The cohort to tell of this task's end, if the task is timed. */
  begin(now: number, limit: number, inFlight: number): Cohort | undefined {
    if (!this.#current?.remaining) {
      // Only the very first are sure to meet no queue, so they are a cohort however few they are.
      const min = this.#lastId === 0 ? 1 : size.min;
      const remaining = Math.floor(Math.max(min, Math.min(limit, Math.max(2 * size.min, 2 * this.#peak))));
      const stride = Math.ceil(remaining / size.timedMax);
      const id = ++this.#lastId;
      this.#current = {
        id,
        remaining,
        stride,
        timed: 0,
        durations: [],
        lastBeganAt: 0,
        limitSum: 0,
        begun: 0,
        peak: 0,
      };
    }
    const cohort = this.#current;
    this.#peak = cohort.peak = Math.max(cohort.peak, inFlight);
    cohort.limitSum += limit;
    cohort.begun++;
    if (--cohort.remaining % cohort.stride !== 0) return undefined;
    cohort.timed++;
    cohort.lastBeganAt = now;
    return cohort;
  }

  /** `ms` is Infinity for a timeout, and undefined where the end says nothing of the latency. */
  end(cohort: Cohort, ms: number | undefined, now: number): LatencyReading | undefined {
    const { durations } = cohort;
    if (ms === undefined) cohort.timed--;
    else durations.push(ms);
    const { timed } = cohort;
    if (cohort.id <= this.#reportedId || cohort.remaining > 0 || timed < (cohort.id === 1 ? 1 : size.min / 2))
      return undefined;

    const spread = (confidence * Math.sqrt(timed)) / 2;
    const high = Math.min(timed - 1, Math.round((timed - 1) / 2 + spread));
    if (durations.length <= high) return undefined;
    durations.sort((a, b) => (a < b ? -1 : 1));
    // A task that still runs may yet turn out shorter than one that has ended.
    if (durations.length < timed && durations[high]! > now - cohort.lastBeganAt) return undefined;
    this.#reportedId = cohort.id;
    const margin = timed < size.min ? 1 + 1 / timed : 1;
    return {
      lowMs: durations[timed - 1 - high]!,
      highMs: durations[high]! * margin,
      timeoutShare: durations.filter((one) => one === Infinity).length / timed,
      limit: cohort.limitSum / cohort.begun,
      peak: cohort.peak,
    };
  }

  /** Tasks that have begun count no more. */
  restart(): void {
    this.#reportedId = this.#lastId;
    this.#current = undefined;
  }
}
