// Limits the calls in flight to a service that queues what it cannot work on. It is one of the three parts of
// `AdaptiveLimit`, and follows the rule of TCP BBR.
//
// The baseline is the mean latency when the service has no queue. By Little's law, the service works on as many calls
// at once as it completes within that time. The limit is a multiple of that number, so it grows for as long as the
// throughput does, and no further.
//
// Higher latency may come from a queue, or from a service that has become slower at any load. A test tells the two
// apart: the load is lowered for one round (see rounds.ts), and only a queue's latency falls with it.
import { modestLimit } from "./limit-settings.ts";
import { Rounds, timed, type LatencyReading, type Round } from "./rounds.ts";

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

export class QueueLimit {
  limit = 0;
  /** The last round's latency as a multiple of the baseline. */
  ratio = 1;
  /** How late the worker's event loop runs. That delay is part of every latency, but is not the service's. */
  lagMs = 0;
  readonly #rounds = new Rounds();
  #gain = gain.max;
  /** The lowest upper bound on a round's mean latency. Until a round has ended, the mean of all successes stands in. */
  #baselineMs: number | undefined;
  #firstSuccesses = { count: 0, meanMs: 0 };
  /** The first round, if it was too small to show its own variance. */
  #smallRound: LatencyReading | undefined;
  /** The variance of the latency when the service has no queue. */
  #variance = 0;
  /** The round that began the running test. `total` adds the calls of others that may share the service. */
  #test: { load: number; total: number; meanMs: number } | undefined;
  /** The rounds up to this one began before the load was last lowered. */
  #staleId = 0;
  /** The rounds up to this one began before calls timed out in a queue. */
  #untrustedId = 0;
  #nextTestAt = Infinity;
  #isBaselineTested = false;
  #roundsSinceTimeout = Infinity;

  /** Whether the latency shows a queue at the service. */
  get isQueueing(): boolean {
    return this.#gain === gain.min;
  }

  /** The limit as it would be without a test. */
  get steadyLimit(): number {
    return this.#test && this.ratio <= ratios.long ? Math.max(this.limit, this.#test.load) : this.limit;
  }

  get baselineMs(): number {
    return (this.#baselineMs ?? this.#firstSuccesses.meanMs) + engineDelayMs + 2 * this.lagMs;
  }

  begin(load: number, firstLimit: number): Round | undefined {
    return this.#rounds.begin(load, firstLimit);
  }

  /** Raises the limit after a success that took `ms`, during which `successes` calls succeeded, itself included. `peakLoad` is the most calls that were recently in flight. */
  grow(successes: number, peakLoad: number, ms: number, timeoutMs: number): void {
    const first = this.#firstSuccesses;
    if (this.#baselineMs === undefined) first.meanMs += (ms - first.meanMs) / ++first.count;
    // The lower load of a test must last until a whole round has begun under it.
    if (this.#test && this.#rounds.lastId <= this.#staleId + 1) return;
    // A very low limit may be one of many that share a small service, so it only doubles.
    const most = this.limit < gain.max ? 2 * successes : gain.max * peakLoad;
    this.limit = Math.max(this.limit, Math.min(most, this.#fitting(successes, ms, timeoutMs)));
  }

  /** Lowers the limit to what the service could have answered in time, after a call timed out. */
  shrink(successes: number, load: number, timeoutMs: number): void {
    this.#roundsSinceTimeout = 0;
    if (successes < load) {
      // The queue was so long that the baseline may include it. It is measured again under the lower limit.
      this.#baselineMs = this.#smallRound = undefined;
      this.#firstSuccesses = { count: 0, meanMs: 0 };
      this.#variance = 0;
      this.#untrustedId = this.#rounds.lastId;
      this.#rounds.restart();
    }
    this.limit = Math.min(this.limit, this.#fitting(successes, timeoutMs, timeoutMs));
  }

  /** `ms` is undefined if the call says nothing about latency. `others` gives the calls that may share the service. */
  end(round: Round, ms: number | undefined, now: number, others: () => number): void {
    const reading = this.#rounds.end(round, ms);
    if (reading && reading.id > this.#untrustedId) this.#endRound(reading, reading.load + others(), now);
  }

  /** The calls in flight that give the wanted latency, which stays well under the timeout if the baseline allows. */
  #fitting(successes: number, ms: number, timeoutMs: number): number {
    const { baselineMs } = this;
    const wantedMs = Math.min(this.#gain * baselineMs, Math.max(timeoutMs / 2, ratios.queue * baselineMs));
    const perMs = successes / Math.max(ms, baselineMs);
    // The +1 is the additive increase that makes the shares of several callers converge. Soon after a timeout, even that
    // must not bring the latency near the timeout again.
    const most = this.#roundsSinceTimeout < roundsPerTest.usual ? (perMs * timeoutMs) / ratios.queue ** 2 : Infinity;
    return Math.max(1, Math.min(perMs * wantedMs + 1, most));
  }

  #endRound(reading: LatencyReading, total: number, now: number): void {
    const { meanMs, load } = reading;
    this.#roundsSinceTimeout++;
    const before = this.#baselineMs ?? Infinity;
    const small = this.#smallRound;
    if (small && reading.count >= timed.min) {
      // A queue can only add to the variance, so the least that was seen is the best guess.
      const known = small.variance === Infinity ? Infinity : before;
      small.variance = Math.min(small.variance, reading.variance);
      this.#baselineMs = Math.min(known, small.meanMs + 2 * Math.sqrt(small.variance / small.count));
    }
    if (before === Infinity && reading.count < timed.min / 2) this.#smallRound = { ...reading, variance: Infinity };
    if (this.#upperBoundOf(reading) < (this.#baselineMs ?? Infinity)) this.#setBaseline(reading);
    const test = this.#test;
    if (reading.id <= this.#staleId) {
      // The round that began the test may have seen only the start of the slowdown.
      if (test) test.meanMs = Math.max(test.meanMs, meanMs);
      return;
    }
    this.ratio = meanMs / this.baselineMs;
    if (test) this.#endTest(test, reading, total, before);
    else if (this.ratio > ratios.queue) this.#gain = gain.min;
    else {
      this.#gain = Math.min(gain.max, 2 * this.#gain - 1);
      this.#variance += (reading.variance - this.#variance) / 4;
      this.#nextTestAt = Infinity;
    }
    if (!this.isQueueing) return;
    if (this.ratio > ratios.long || now >= this.#nextTestAt) {
      const share = this.ratio > ratios.long ? testedShare : testedShare * Math.min(1, gain.min / this.ratio);
      this.#test ??= { load, total, meanMs };
      this.limit = Math.max(1, share * Math.min(this.limit, load));
      this.#staleId = this.#rounds.lastId;
      this.#rounds.restart();
      this.#nextTestAt = Infinity;
    } else if (this.#nextTestAt === Infinity) {
      // A test is due when the wall clock reaches a multiple of the period, so that all callers of one service lower
      // their load together. The period is a power of two, so that the callers' periods line up.
      const periodMs =
        2 ** Math.ceil(Math.log2(meanMs * roundsPerTest[this.#isBaselineTested ? "usual" : "uncertain"]));
      this.#nextTestAt = periodMs * Math.ceil(now / periodMs);
    }
  }

  #endTest(
    test: { load: number; total: number; meanMs: number },
    reading: LatencyReading,
    total: number,
    baselineBefore: number,
  ): void {
    const share = total / test.total;
    // Other callers' loads are known only roughly, so with them the evidence must be stronger: a second test in a row.
    const isShared = total > reading.load || test.total > test.load;
    const change = reading.meanMs / test.meanMs;
    const ownShare = reading.load / test.load;
    const isLower = Math.max(share, isShared ? ownShare / testedShare : 0) < ratios.queue * testedShare;
    // With a queue the latency falls as the load does, and without one it stays. The square root lies between the two.
    const isLevel = isShared ? Math.max(change, 1 / change) < ratios.queue : change > Math.sqrt(share);
    const isSlower =
      total === 1 || (isShared && this.ratio > ratios.long && total <= modestLimit) || (isLower && isLevel);
    if (isSlower && this.ratio > ratios.queue) {
      this.#setBaseline(reading);
      this.limit = Math.max(this.limit, test.load);
      this.ratio = 1;
      this.#smallRound = undefined;
    } else if (isShared && reading.load <= gain.max && this.ratio > ratios.long) {
      // Others keep the queue long. A baseline that just ends the tests keeps a small share without outbidding them.
      this.#baselineMs! *= this.ratio / ratios.long;
      this.ratio = ratios.long;
      this.#smallRound = undefined;
    }
    // If other callers have not lowered their load yet, the test goes on.
    if (isLower || this.ratio <= ratios.long) this.#test = undefined;
    const correction = this.#baselineMs! / baselineBefore;
    this.#isBaselineTested = Math.max(correction, 1 / correction) < ratios.queue;
  }

  #setBaseline(reading: LatencyReading): void {
    this.#baselineMs = this.#upperBoundOf(reading);
    this.#variance = Math.max(reading.variance, (this.#variance + reading.variance) / 2);
  }

  /** Two standard errors above the mean. A baseline that is too high only lengthens the queue, but a low one idles the service. */
  #upperBoundOf({ meanMs, variance, count }: LatencyReading): number {
    return meanMs + 2 * Math.sqrt(Math.max(variance, this.#variance) / count);
  }
}
