/** How long the tasks took that began in one round. */
export interface Reading {
  /** Bounds of their median. A difference within them is noise. */
  lowMs: number;
  highMs: number;
  /** The share of them that timed out. */
  timedOut: number;
  /** The mean of the limit as they began, and the most that were in flight. */
  limit: number;
  peak: number;
}

export interface Cohort {
  readonly id: number;
  /** How many tasks are yet to begin in it, and one in how many is timed. */
  vacant: number;
  readonly stride: number;
  timed: number;
  readonly durations: number[];
  lastBeganAt: number;
  limitSum: number;
  joined: number;
  peak: number;
}

const size = { least: 8, timedMax: 128 };
/** The width of the bounds, in standard errors. */
const confidence = 1.5;

/**
 * Groups tasks by when they began. Grouped by when they end, the short ones come first, and tasks of mixed lengths
 * would pass for a service that is slowing down. A median needs no wait for the longest.
 */
export class Cohorts {
  #open: Cohort | undefined;
  #opened = 0;
  /** Cohorts up to this one have nothing more to say. */
  #heard = 0;
  #peak = 0;

  /** The cohort to tell of this task's end, if the task is timed. */
  begin(now: number, limit: number, inFlight: number): Cohort | undefined {
    if (!this.#open?.vacant) {
      // Only the very first are sure to meet no queue, so they are a cohort however few they are.
      const least = this.#opened === 0 ? 1 : size.least;
      const vacant = Math.floor(Math.max(least, Math.min(limit, Math.max(2 * size.least, 2 * this.#peak))));
      const stride = Math.ceil(vacant / size.timedMax);
      const id = ++this.#opened;
      this.#open = { id, vacant, stride, timed: 0, durations: [], lastBeganAt: 0, limitSum: 0, joined: 0, peak: 0 };
    }
    const cohort = this.#open;
    this.#peak = cohort.peak = Math.max(cohort.peak, inFlight);
    cohort.limitSum += limit;
    cohort.joined++;
    if (--cohort.vacant % cohort.stride !== 0) return undefined;
    cohort.timed++;
    cohort.lastBeganAt = now;
    return cohort;
  }

  /** `ms` is Infinity for a timeout, and undefined where the end says nothing of the latency. */
  end(cohort: Cohort, ms: number | undefined, now: number): Reading | undefined {
    const { durations } = cohort;
    if (ms === undefined) cohort.timed--;
    else durations.push(ms);
    const { timed } = cohort;
    if (cohort.id <= this.#heard || cohort.vacant > 0 || timed < (cohort.id === 1 ? 1 : size.least / 2))
      return undefined;

    const spread = (confidence * Math.sqrt(timed)) / 2;
    const high = Math.min(timed - 1, Math.round((timed - 1) / 2 + spread));
    if (durations.length <= high) return undefined;
    durations.sort((a, b) => (a < b ? -1 : 1));
    // A task that still runs may yet turn out shorter than one that has ended.
    if (durations.length < timed && durations[high]! > now - cohort.lastBeganAt) return undefined;
    this.#heard = cohort.id;
    const doubt = timed < size.least ? 1 + 1 / timed : 1;
    return {
      lowMs: durations[timed - 1 - high]!,
      highMs: durations[high]! * doubt,
      timedOut: durations.filter((one) => one === Infinity).length / timed,
      limit: cohort.limitSum / cohort.joined,
      peak: cohort.peak,
    };
  }

  /** Tasks that have begun count no more. */
  restart(): void {
    this.#heard = this.#opened;
    this.#open = undefined;
  }
}
