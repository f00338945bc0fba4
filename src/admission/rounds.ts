// Measures the mean latency of calls for `QueueLimit`. Calls are measured in rounds. A round is a group of calls that
// began one after another, about as many as are in flight. If calls were grouped by when they end, short calls would
// come first, and a mix of short and long calls would look like a slowdown.

/** The latency of one round, once all its calls have ended. */
export interface LatencyReading {
  id: number;
  /** How many calls were timed, with the mean and the variance of their durations. */
  count: number;
  meanMs: number;
  variance: number;
  /** The most calls that were in flight when one of the round began. */
  load: number;
}

export interface Round {
  readonly id: number;
  /** How many more calls will join the round, and how many of its timed calls are in flight. */
  toBegin: number;
  running: number;
  /** Only every nth call is timed. */
  readonly stride: number;
  /** How many timed calls have given a duration. The sums are over those durations. */
  count: number;
  sumMs: number;
  sumOfSquares: number;
  load: number;
}

/** How many calls of a round are timed. More give a steadier mean, but the slowest of them delays the reading. */
export const timed = { min: 8, max: 64 };

export class Rounds {
  /** The id of the newest round. */
  lastId = 0;
  #current: Round | undefined;

  /** Adds a call, which is one of `load` in flight. If the call is timed, returns the round to pass to `end`. */
  begin(load: number, firstLimit: number): Round | undefined {
    const round = (this.#current ??= this.#create(load, firstLimit));
    round.load = Math.max(round.load, load);
    if (--round.toBegin === 0) this.#current = undefined;
    if (round.toBegin % round.stride !== 0) return undefined;
    round.running++;
    return round;
  }

  /** Returns a reading if this was the round's last call. `ms` is undefined if the call says nothing about latency. */
  end(round: Round, ms: number | undefined): LatencyReading | undefined {
    if (ms !== undefined) {
      round.count++;
      round.sumMs += ms;
      round.sumOfSquares += ms * ms;
    }
    const { id, count, load } = round;
    if (--round.running > 0 || round.toBegin > 0 || count === 0) return undefined;
    const meanMs = round.sumMs / count;
    return { id, count, meanMs, variance: Math.max(0, round.sumOfSquares / count - meanMs ** 2), load };
  }

  /** Makes the next call begin a new round, because the limit has changed. */
  restart(): void {
    this.#current = undefined;
  }

  #create(load: number, firstLimit: number): Round {
    // Only the very first calls are sure to meet no queue, so they form a round however few they are.
    const size = this.lastId === 0 ? Math.min(timed.min, firstLimit) : Math.max(timed.min, load);
    const stride = Math.ceil(size / timed.max);
    return { id: ++this.lastId, toBegin: size, running: 0, stride, count: 0, sumMs: 0, sumOfSquares: 0, load };
  }
}
