// Measures the median latency of tasks for `AdaptiveLimit`, which uses it to set a limit on the tasks in flight. Tasks
// are measured in cohorts. A cohort is a group of tasks that began one after another, about as many as the limit. If
// tasks were grouped by when they end, short tasks would come first, and a mix of short and long tasks would look like
// a slowdown.

/** The latency of one cohort. */
export interface LatencyReading {
  /** The confidence interval of the median. A difference within it is noise. */
  lowMs: number;
  highMs: number;
  /** The fraction of the tasks that timed out. */
  timeoutShare: number;
  /** The mean of the limit as the tasks began, and the most tasks that were in flight. */
  limit: number;
  peak: number;
}

export interface Cohort {
  readonly id: number;
  /** How many tasks belong to the cohort, how many of them have begun, and how many of those are timed. */
  readonly size: number;
  begun: number;
  timed: number;
  readonly durations: number[];
  /** When the last timed task began. */
  lastBeganAt: number;
  /** The sum of the limits at which the tasks began. */
  limitSum: number;
  peak: number;
}

/** The smallest cohort. Larger cohorts give a steadier median, but give it later. */
const sizeMin = 8;
/** The most tasks of a cohort that are timed. More are more exact, but cost more sorting. */
const timedMax = 128;
/**
 * The width of the interval, in standard errors. A wider interval ignores more noise, but also misses a short queue at
 * the service.
 */
const confidence = 1.5;

export class Cohorts {
  #current: Cohort | undefined;
  #lastId = 0;
  /** The cohorts up to this one give no more readings. */
  #reportedId = 0;
  #peak = 0;

  /** Adds a task to the current cohort. If the task is timed, returns the cohort to pass to `end`. */
  begin(now: number, limit: number, inFlight: number): Cohort | undefined {
    const cohort = (this.#current ??= this.#create(limit));
    this.#peak = cohort.peak = Math.max(cohort.peak, inFlight);
    cohort.limitSum += limit;
    const remaining = cohort.size - ++cohort.begun;
    if (remaining === 0) this.#current = undefined;
    // In a large cohort only every nth task is timed.
    if (remaining % Math.ceil(cohort.size / timedMax) !== 0) return undefined;
    cohort.timed++;
    cohort.lastBeganAt = now;
    return cohort;
  }

  /**
   * Records a timed task's end. Returns a reading once the median is known, which needs no wait for the slowest tasks.
   * `ms` is Infinity for a timeout, and undefined if the task says nothing about the latency.
   */
  end(cohort: Cohort, ms: number | undefined, now: number): LatencyReading | undefined {
    if (ms === undefined) cohort.timed--;
    else cohort.durations.push(ms);
    const { id, timed, durations } = cohort;
    // No reading comes from a cohort that is out of date, is not yet full, or has too few timed tasks.
    if (id <= this.#reportedId || cohort.begun < cohort.size || timed < (id === 1 ? 1 : sizeMin / 2)) return undefined;

    // The confidence interval reaches `spread` positions to each side of the middle of the sorted durations.
    const spread = (confidence * Math.sqrt(timed)) / 2;
    const high = Math.min(timed - 1, Math.round((timed - 1) / 2 + spread));
    if (durations.length <= high) return undefined;
    durations.sort((a, b) => (a < b ? -1 : 1));
    // A task that still runs may yet turn out to be shorter than one that has ended.
    if (durations.length < timed && durations[high]! > now - cohort.lastBeganAt) return undefined;
    this.#reportedId = id;
    // A very small sample is less certain, so its upper bound is raised.
    const margin = timed < sizeMin ? 1 + 1 / timed : 1;
    return {
      lowMs: durations[timed - 1 - high]!,
      highMs: durations[high]! * margin,
      timeoutShare: durations.filter((duration) => duration === Infinity).length / timed,
      limit: cohort.limitSum / cohort.size,
      peak: cohort.peak,
    };
  }

  /** Ignores all tasks that have begun so far, because they ran under another limit. */
  restart(): void {
    this.#reportedId = this.#lastId;
    this.#current = undefined;
  }

  #create(limit: number): Cohort {
    // Only the very first tasks are sure to meet no queue at the service, so they form a cohort however few they are.
    const min = this.#lastId === 0 ? 1 : sizeMin;
    // A cohort is as large as the limit. If the limit is far from reached, a smaller cohort is used, so that it still
    // fills.
    const size = Math.floor(Math.max(min, Math.min(limit, Math.max(2 * sizeMin, 2 * this.#peak))));
    return { id: ++this.#lastId, size, begun: 0, timed: 0, durations: [], lastBeganAt: 0, limitSum: 0, peak: 0 };
  }
}
