// Limits the calls in flight to a service that queues what it cannot work on. It is one of the three parts of
// `AdaptiveLimit`, and follows the rule of TCP BBR.
//
// The baseline is the mean latency when the service has no queue. By Little's law, the service works on as many calls
// at once as it completes within that time. The limit is a multiple of that number, so it grows for as long as the
// throughput does, and no further.
//
// Higher latency may come from a queue, or from a service that has become slower at any load. A test tells the two
// apart: the load is lowered for one round (see rounds.ts), and only a queue's latency falls with it.
import { Baseline } from "./baseline.ts";
import { modestLimit } from "./limit-settings.ts";
import { Rounds, type LatencyReading, type Round } from "./rounds.ts";

/**
 * The limit as a multiple of what the service works on. `max` applies while no queue shows: higher finds a large
 * capacity sooner, but exceeds it by more. `min` keeps a short queue: lower makes calls wait less, but leaves less
 * room for an error in the baseline.
 */
export const gain = { min: 1.5, max: 4 };
/** The share of the load that stays in a test. It is just enough to empty the queue that `gain.min` keeps. */
const testedShare = 0.6;
/**
 * Latency as a multiple of the baseline. Above `queue` the gain is at its least, and above `long` a test begins at
 * once.
 */
const ratios = { queue: 1.15, long: 2 };
/**
 * A queue that never empties hides the baseline, so it is tested again after this many rounds. More tests correct the
 * baseline sooner, but each leaves the service partly idle for a moment.
 */
const roundsPerTest = { uncertain: 4, usual: 32 };
/** The delay that the engine itself adds to a call, which is not taken for a queue. */
const engineDelayMs = 5;

/** A round's latency and its calls in flight. `total` adds the calls of others that may share the service. */
type SharedReading = LatencyReading & { total: number };

export class QueueLimit {
  limit = 0;
  /** The last round's latency as a multiple of the baseline. */
  ratio = 1;
  /** Whether the latency shows a queue at the service. */
  isQueueing = false;
  /** How late the worker's event loop runs. That delay is part of every latency, but is not the service's. */
  lagMs = 0;
  readonly #rounds = new Rounds();
  #baseline = new Baseline();
  #gain = gain.max;
  /**
   * How many calls the service was working on when a queue last showed. Only a load beyond that raises the gain again.
   */
  #capacity = 0;
  /** The round that began the running test. */
  #test: SharedReading | undefined;
  /**
   * These are ids of rounds. The rounds up to `beforeTest` began before the load was last lowered, and those up to
   * `untrusted` are ignored.
   */
  readonly #lastIds = { beforeTest: 0, untrusted: 0 };
  #nextTestAt = Infinity;
  /** Whether the last test left the baseline about where it was. */
  #isBaselineConfirmed = false;
  /** The last timeout, which the task's own code may have set, and for how many more rounds it counts. */
  #seenTimeout = { ms: Infinity, roundsLeft: 0 };

  /** The limit as it would be without a routine test. */
  get steadyLimit(): number {
    return this.#test && this.ratio <= ratios.long ? Math.max(this.limit, this.#test.load) : this.limit;
  }

  get baselineMs(): number {
    return this.#baseline.ms + engineDelayMs + 2 * this.lagMs;
  }

  begin(load: number, firstLimit: number): Round | undefined {
    return this.#rounds.begin(load, firstLimit);
  }

  /**
   * Raises the limit after a success that took `ms`, during which `successes` calls succeeded, itself included.
   * `peakLoad` is the most calls that were recently in flight.
   */
  grow(successes: number, peakLoad: number, ms: number, timeoutMs: number): void {
    this.#baseline.recordSuccess(ms);
    // The lower load of a test must last until a whole round has begun under it.
    if (this.#test && this.#rounds.lastId <= this.#lastIds.beforeTest + 1) return;
    // A very low limit may be one of many that share a small service, so it only doubles.
    const most = this.limit < gain.max ? 2 * successes : gain.max * peakLoad;
    this.limit = Math.max(this.limit, Math.min(most, this.#fitting(successes, ms, timeoutMs)));
  }

  /** Lowers the limit to what the service could have answered in time, after a call at `load` timed out. */
  shrink(successes: number, load: number, timeoutMs: number): void {
    this.#seenTimeout = { ms: timeoutMs, roundsLeft: roundsPerTest.usual };
    if (successes < load) {
      // The queue was so long that the baseline may include it. It is measured again under the lower limit.
      this.#baseline = new Baseline();
      this.#lastIds.untrusted = this.#rounds.lastId;
      this.#rounds.restart();
    }
    this.limit = Math.min(this.limit, this.#fitting(successes, timeoutMs, timeoutMs));
  }

  /** `ms` is undefined if the call says nothing about latency. `others` gives the calls that may share the service. */
  end(round: Round, ms: number | undefined, now: number, others: () => number): void {
    const reading = this.#rounds.end(round, ms);
    if (reading && reading.id > this.#lastIds.untrusted)
      this.#endRound({ ...reading, total: reading.load + others() }, now);
  }

  /** The calls in flight that give the wanted latency, which stays well under the timeout if the baseline allows. */
  #fitting(successes: number, ms: number, timeoutMs: number): number {
    const { baselineMs } = this;
    const seenMs = this.#seenTimeout.roundsLeft > 0 ? this.#seenTimeout.ms : Infinity;
    const timelyMs = Math.max(Math.min(timeoutMs, seenMs) / 2, ratios.queue * baselineMs);
    const perMs = successes / Math.max(ms, baselineMs);
    // The +1 is the additive increase that makes the shares of several callers converge. Soon after a timeout, even
    // that must not bring the latency near the timeout again.
    const most = seenMs < Infinity ? (perMs * seenMs) / ratios.queue ** 2 : Infinity;
    return Math.max(1, Math.min(perMs * Math.min(this.#gain * baselineMs, timelyMs) + 1, most));
  }

  #endRound(reading: SharedReading, now: number): void {
    const [test, baselineBefore] = [this.#test, this.baselineMs];
    this.#seenTimeout.roundsLeft--;
    this.#baseline.recordRound(reading);
    if (reading.id <= this.#lastIds.beforeTest) {
      // The round that began the test may have seen only the start of the slowdown.
      if (test) test.meanMs = Math.max(test.meanMs, reading.meanMs);
      return;
    }
    // A few calls that the limit does not hold back cause no queue, so the service has just become slower.
    const isUnderused =
      !test && reading.load <= gain.max && 2 * reading.load <= this.limit && reading.total <= modestLimit;
    if (isUnderused && reading.meanMs > ratios.long * this.baselineMs) this.#baseline.replace(reading);
    this.ratio = reading.meanMs / this.baselineMs;
    if (test) {
      this.#evaluateTest(test, reading);
      this.#isBaselineConfirmed = isAboutEqual(this.baselineMs, baselineBefore);
    } else if (this.ratio > ratios.queue) {
      [this.isQueueing, this.#gain, this.#capacity] = [true, gain.min, reading.load / this.ratio];
    } else {
      this.isQueueing = false;
      if (reading.load > ratios.queue * this.#capacity) this.#gain = Math.min(gain.max, 2 * this.#gain - 1);
      this.#baseline.recordVariance(reading);
      this.#nextTestAt = Infinity;
    }
    if (!this.isQueueing) return;
    if (this.ratio > ratios.long || now >= this.#nextTestAt) this.#lowerLoad(reading);
    else if (this.#nextTestAt === Infinity) this.#scheduleTest(reading.meanMs, now);
  }

  /** Begins a test, or lowers the load further if a test is running. */
  #lowerLoad(reading: SharedReading): void {
    // A routine test must empty the queue in one step.
    const share = this.ratio > ratios.long ? testedShare : testedShare * Math.min(1, gain.min / this.ratio);
    this.#test ??= reading;
    this.limit = Math.max(1, share * Math.min(this.limit, reading.load));
    this.#lastIds.beforeTest = this.#rounds.lastId;
    this.#rounds.restart();
    this.#nextTestAt = Infinity;
  }

  /**
   * A test is due when the wall clock reaches a multiple of the period, so that all callers of one service lower their
   * load together. The period is a power of two, so that the callers' periods line up.
   */
  #scheduleTest(roundMs: number, now: number): void {
    const rounds = this.#isBaselineConfirmed ? roundsPerTest.usual : roundsPerTest.uncertain;
    const periodMs = 2 ** Math.ceil(Math.log2(roundMs * rounds));
    this.#nextTestAt = periodMs * Math.ceil(now / periodMs);
  }

  /** Compares the round that began a test with a round under the lower load, and corrects the baseline. */
  #evaluateTest(test: SharedReading, reading: SharedReading): void {
    const { load, total, meanMs } = reading;
    const share = total / test.total;
    const isLong = this.ratio > ratios.long;
    // Other callers' loads are known only roughly, so with them the load must have been lowered twice in a row.
    const isShared = total > load || test.total > test.load;
    const isLower = Math.max(share, isShared ? load / test.load / testedShare : 0) < ratios.queue * testedShare;
    // With a queue the latency falls as the load does, and without one it stays. The square root of the share is a
    // threshold between the two.
    const isLevel = isShared ? isAboutEqual(meanMs, test.meanMs) : meanMs > test.meanMs * Math.sqrt(share);
    const isNearlyIdle = total === 1 || (isShared && isLong && total <= modestLimit);
    if ((isNearlyIdle || (isLower && isLevel)) && this.ratio > ratios.queue) {
      this.#baseline.replace(reading);
      this.limit = Math.max(this.limit, test.load);
      this.ratio = 1;
    } else if (isShared && isLong && load <= gain.max) {
      // Others keep the queue long. A baseline that just ends the tests keeps a small share without outbidding them.
      this.#baseline.raise(this.ratio / ratios.long);
      this.ratio = ratios.long;
    }
    // If other callers have not lowered their load yet, the test goes on.
    if (isLower || this.ratio <= ratios.long) this.#test = undefined;
  }
}

function isAboutEqual(aMs: number, bMs: number): boolean {
  return Math.max(aMs / bMs, bMs / aMs) < ratios.queue;
}
