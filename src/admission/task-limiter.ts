// Holds all that a node knows about the tasks of one signature: how many are in flight, what each takes, and how many
// the service that they call can hold. Runs and streams share it. `Admission` creates it, and `Budget` consults it.
//
// It combines a `ResourceEstimator`, which measures CPU and memory, and an `AdaptiveLimit`, which raises the
// concurrency while tasks succeed and cuts it when the service is overloaded. A "reply" is the end of a task that calls
// a service.
import type { Failure } from "../values/failure.ts";
import type { TaskUsage } from "../worker/protocol.ts";
import type { AttemptResult } from "../workflow/attempt.ts";
import type { Step } from "../workflow/graph.ts";
import { AdaptiveLimit, type SharedLoad, type Grant, type LimitCut, type LimitState } from "./adaptive-limit.ts";
import type { MemoryEstimator } from "./memory-estimator.ts";
import { ResourceEstimator, type LearnedResources, type ResourceEstimate } from "./resource-estimator.ts";
import { growthByKind, learnedShare, type LearnedLimit, type GrowthSettings } from "./slow-start.ts";

/** The stored measurements of a signature, so that the next node to run it need not start from nothing. */
export interface TaskProfile extends LearnedResources, LearnedLimit {
  /** Whether the tasks open connections. */
  calls?: boolean;
}

/** The request that an `http` task is about to send. */
export interface CallRequest {
  /** The origin of the URL. */
  destination: string;
  /** Whether the request may be sent again if its outcome is unknown. */
  mayRepeat: boolean;
}

/** The state that the limiters of one node share. */
export interface LimiterContext {
  /** The time in milliseconds, on a clock that other nodes roughly share. */
  now(): number;
  /** Whether the machine has no idle core. */
  readonly isSaturated: boolean;
  /** How likely it is that a function which was never measured is heavy, meaning that it computes rather than waits. */
  readonly heavyChance: number;
  /** The limiters whose calls have had no reply yet. */
  readonly unanswered: Set<TaskLimiter>;
  /** The limiters whose latency shows a queue at their service. */
  readonly queueing: Set<TaskLimiter>;
  /** The other calls that may go to the same service. `onPeers` counts this signature's tasks on other nodes. */
  sharedLoadOf(limiter: TaskLimiter): SharedLoad;
  recordFirstUsage(isHeavy: boolean): void;
}

/**
 * The adaptive limit does not time tasks that compute, nor auxiliary attempts (prechecks and fallbacks). It therefore
 * never reads these fields, which record the load and the count of cuts for timeouts when an attempt began.
 */
const untimedGrant: Grant = { inFlight: 1, timeoutCuts: 0 };
const auxiliaryGrant: Grant = { ...untimedGrant };

/** Whether the error is typical of an overloaded service that does not say so with a 429. */
function isOverloadSign({ name, fields }: Failure): boolean {
  const { code, status = fields?.statusCode } = fields ?? {};
  if (status === 502 || status === 503 || status === 504) return true;
  return /Timeout/.test(name) || /TIMEDOUT|TIMEOUT|ECONNRESET|ECONNREFUSED|UND_ERR_SOCKET/.test(String(code));
}

export class TaskLimiter {
  inFlight = 0;
  readonly signature: string;
  readonly #step: Step;
  readonly #context: LimiterContext;
  readonly #estimator: ResourceEstimator;
  readonly #adaptive: AdaptiveLimit;
  readonly #learned: TaskProfile | undefined;
  #callsService: boolean;
  #hasReply = false;
  #estimate: ResourceEstimate | undefined;
  /** For all nodes together: the most tasks that were in flight, and the limit when it was last fully used. */
  readonly #concurrency = { peak: 0, last: 0 };

  constructor(signature: string, step: Step, context: LimiterContext, learned?: TaskProfile) {
    this.signature = signature;
    this.#step = step;
    this.#context = context;
    this.#learned = learned;
    this.#callsService = step.via === "http" || !!learned?.calls;
    this.#adaptive = new AdaptiveLimit(this.#growth, () => context.sharedLoadOf(this), learned);
    this.#estimator = new ResourceEstimator(step, learned);
  }

  get estimate(): ResourceEstimate {
    return this.#estimate ?? this.#computeEstimate();
  }

  /**
   * The state of the adaptive limit, its value apart from any short pause or probe (a brief lowering to measure
   * latency), and the highest value that it can reach.
   */
  get limits(): { state: LimitState; steady: number; max: number } {
    const { state, steadyLimit: steady } = this.#adaptive;
    return this.#isUnlimited ? { state, steady: Infinity, max: Infinity } : { state, steady, max: this.#growth.max };
  }

  /** Why the limit is no higher, if the service is the reason. */
  get lastCut(): LimitCut | undefined {
    return this.#isUnlimited ? undefined : this.#adaptive.lastCut;
  }

  /** Whether the latency shows a queue at the service. */
  get isQueueing(): boolean {
    return !this.#estimator.isCpuBound && this.#adaptive.isQueueing;
  }

  /** Whether a task has ended, so that its peak memory is known. */
  get isMemoryKnown(): boolean {
    return this.#estimator.isMemoryKnown;
  }

  /** The budget asks it what to reserve, and tells it when memory has run out. */
  get memory(): MemoryEstimator {
    return this.#estimator.memory;
  }

  /** The memory to reserve for `count` tasks. */
  reservedBytes(count: number): number {
    return this.#estimator.reservedBytes(count);
  }

  /**
   * Tells the limiter that tasks are waiting to start, and returns how many may be in flight. The limit also rises with
   * time alone, so call this again after a while even if no task has ended.
   */
  updateLimit(): number {
    if (this.#callsService && !this.#hasReply) this.#context.unanswered.add(this);
    if (this.#isUnlimited) return Infinity;
    this.#adaptive.advance(this.#context.now());
    return this.#adaptive.limit;
  }

  /** An auxiliary attempt, such as a fallback, does not run the task's function, so its duration is ignored. */
  begin(isAuxiliary = false): Grant {
    this.#estimate ??= this.#computeEstimate();
    if (++this.inFlight > this.#concurrency.peak)
      this.#concurrency.peak = this.inFlight + this.#context.sharedLoadOf(this).onPeers;
    if (isAuxiliary) return auxiliaryGrant;
    return this.#isUnlimited ? untimedGrant : this.#adaptive.begin(this.#context.now(), this.inFlight);
  }

  /**
   * An `http` task knows its request, and waits to send it until `onAllowed` is called, which may be at once. If the
   * attempt ends first, `onAllowed` is never called.
   */
  admitCall(_grant: Grant, _call: CallRequest, onAllowed: () => void): void {
    onAllowed();
  }

  /**
   * `ms` leaves out any wait for `admitCall`. For a failure that has an `overload` sign, the caller passes `onVerdict`,
   * which is called once, now or within a second, with whether the failure is excused.
   */
  end(
    grant: Grant,
    { outcome, ms }: Pick<AttemptResult, "outcome" | "ms">,
    onVerdict?: (isExcused: boolean) => void,
  ): void {
    onVerdict?.(
      outcome.kind === "failed" && !!outcome.overload?.mayRepeat && isOverloadSign(outcome.error) && this.inFlight > 1,
    );
    const inFlight = this.inFlight--;
    // A cohort is a group of attempts that the adaptive limit times together. An untimed grant has none.
    if (grant === auxiliaryGrant || (outcome.kind === "done" && this.#isUnlimited && !grant.cohort)) return;
    const [adaptive, now] = [this.#adaptive, this.#context.now()];
    if (outcome.kind === "done") adaptive.recordSuccess(grant, ms, now);
    else if (outcome.kind === "overloaded") adaptive.recordRefusal(grant, outcome.retryAfterMs, now, inFlight);
    // If a task times out because it computes for too long, running fewer tasks than there are cores does not help.
    else if (outcome.kind === "failed" && !this.#estimator.isCpuBound && isOverloadSign(outcome.error))
      adaptive.recordTimeout(grant, now);
    else adaptive.recordEnd(grant, undefined, now);
    this.#updateSharedLoad(inFlight);
  }

  /** Records the CPU time and memory that a worker has measured. */
  recordUsage(usage: TaskUsage): void {
    const isFirst = !this.#estimator.isMeasured;
    this.#estimator.recordUsage(usage, this.#context.now(), this.#context.isSaturated);
    // The lag is how late the worker's event loop runs.
    if (usage.lagMs !== undefined) this.#adaptive.recordLag(usage.lagMs);
    if (usage.opensConnections && !this.#callsService && !this.#step.via) {
      this.#callsService = true;
      this.#adaptive.setGrowth(this.#growth);
    }
    this.#estimate = this.#computeEstimate();
    if (isFirst && !this.#step.via) this.#context.recordFirstUsage(this.#estimate.isHeavy);
  }

  /**
   * Records the memory of a task that blocks its worker's thread. The worker cannot report it, so the node measures it.
   */
  recordBlocked(ms: number, bytes: number): void {
    this.#estimator.recordBlocked(ms, bytes);
    this.#estimate = this.#computeEstimate();
  }

  /** The profile to store. There is none until a task has ended. */
  get profile(): TaskProfile | undefined {
    if (!this.isMemoryKnown) return undefined;
    const { cores, threadShare: thread } = this.estimate;
    const bytes = this.memory.measuredBytes;
    const { peak, last } = this.#concurrency;
    // `#learned` is the profile that an earlier run stored.
    const { limit: before = 0, tight: wasTight = false } = this.#learned ?? {};
    // `found` is the concurrency that this node reached. `tight` says that the service's capacity set the limit.
    const found = this.lastCut ? last : Math.min(peak, last || peak);
    // A small workload says nothing against what a large one found, so the stored limit stays unless this node had to
    // lower it. A node starts from only `learnedShare` of the stored limit, so the division undoes that.
    const kept = Math.min((this.#adaptive.steadyLimit * this.#context.sharedLoadOf(this).nodes) / learnedShare, before);
    const limit = Math.max(1, found, this.lastCut ? 0 : kept);
    // An old `tight` stays unless this run went well past the old limit.
    const tight = !!this.lastCut || (wasTight && found <= 1.5 * before);
    // The baseline is the latency when the service has no queue.
    const baseMs = this.#adaptive.baseline.ms;
    return { cores, thread, bytes, limit, baseMs, tight, calls: this.#callsService || undefined };
  }

  /** Tasks that compute and were not refused are bounded only by the node's budget. */
  get #isUnlimited(): boolean {
    return this.#estimator.isCpuBound && !this.#adaptive.isBackingOff;
  }

  /** The settings for how fast the limit grows. "calling" is a function that opens connections. */
  get #growth(): GrowthSettings {
    return growthByKind[this.#step.via ?? (this.#callsService ? "calling" : "function")];
  }

  #updateSharedLoad(inFlight: number): void {
    const { unanswered, queueing } = this.#context;
    if (!this.#hasReply) unanswered.delete(this);
    this.#hasReply = true;
    if (this.isQueueing) queueing.add(this);
    else if (queueing.size > 0) queueing.delete(this);
    const { steadyLimit } = this.#adaptive;
    if (inFlight >= steadyLimit) this.#concurrency.last = steadyLimit + this.#context.sharedLoadOf(this).onPeers;
  }

  #computeEstimate(): ResourceEstimate {
    return this.#estimator.estimate(this.#context.heavyChance);
  }
}
