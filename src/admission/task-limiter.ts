import type { TaskUsage } from "../worker/protocol.ts";
import type { Failure } from "../values/failure.ts";
import type { Step } from "../workflow/graph.ts";
import type { AttemptResult } from "../workflow/attempt.ts";
import { ResourceEstimator, type LearnedResources } from "./resource-estimator.ts";
import type { LearnedLimit, GrowthSettings } from "./slow-start.ts";
import { AdaptiveLimit, type SharedLoad, type Grant, type LimitCut } from "./adaptive-limit.ts";

/** What one more task of a kind is expected to take. */
export interface ResourceEstimate {
  /** Its share of the node's budget of cores. */
  cores: number;
  /** Its share of a slot: of its thread, and of its thread pool. */
  threadShare: number;
  /** The memory that it was seen or said to take. */
  bytes: number;
  /** It holds the thread for long enough to delay tasks that wait. */
  isHeavy: boolean;
  /** All this is a guess, since none has been seen yet. */
  isGuess?: boolean;
  /** How long one takes, if it is a short computation of which slots keep a stock. */
  prefetchMs?: number;
  /** It takes microseconds. */
  isBrief: boolean;
}

export interface EstimateWithLimit extends ResourceEstimate {
  /** The most that may be in flight. */
  limit: number;
}

/** What is stored of a kind of task, for the next node that runs it. */
export interface TaskProfile extends LearnedResources, LearnedLimit {
  /** It opens connections. */
  calls?: boolean;
}

/** What a valve knows of the world outside it. */
export interface LimiterContext {
  /** On a clock that other nodes roughly share. */
  now(): number;
  /** The machine has no idle core. */
  isSaturated(): boolean;
  sharedLoad(limiter: TaskLimiter): SharedLoad;
  /** How likely a task that was never seen is to compute, and what one turned out to do. */
  readonly prior: { probability: number; record(isHeavy: boolean): void };
  /** The valves whose calls have had no answer yet, and those that meet a queue. */
  readonly unanswered: Set<TaskLimiter>;
  readonly queueing: Set<TaskLimiter>;
}

/** A connection is sure to land on someone's service, and each command is a process. */
const growthByKind: Record<NonNullable<Step["via"]> | "function" | "calling", GrowthSettings> = {
  function: {
    initial: 16,
    initialMin: 8,
    gainMax: 3,
    silenceMs: 250,
    silentMax: 1024,
    max: 8192,
    slackMs: 4,
    restoreMax: Infinity,
  },
  calling: {
    initial: 6,
    initialMin: 0,
    gainMax: 1.5,
    silenceMs: 2000,
    silentMax: 256,
    max: 4096,
    slackMs: 4,
    restoreMax: 32,
  },
  http: {
    initial: 6,
    initialMin: 0,
    gainMax: 1.5,
    silenceMs: 2000,
    silentMax: 256,
    max: 4096,
    slackMs: 1,
    restoreMax: 32,
  },
  command: {
    initial: 16,
    initialMin: 2,
    gainMax: 1,
    silenceMs: 1000,
    silentMax: 128,
    max: 512,
    slackMs: 10,
    restoreMax: 32,
  },
};

const untimedGrant: Grant = { inFlight: 1, timeoutCuts: 0 };
const ignoredGrant: Grant = { ...untimedGrant };

/** What a service does when it has too much, short of saying so. */
function isOverloadSign({ name, fields }: Failure): boolean {
  const { code, status = fields?.statusCode } = fields ?? {};
  if (status === 502 || status === 503 || status === 504) return true;
  return /Timeout/.test(name) || /TIMEDOUT|TIMEOUT|ECONNRESET|ECONNREFUSED|UND_ERR_SOCKET/.test(String(code));
}

/** Admission for the tasks of one signature. Start one while `inFlight < profile.limit`. */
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
  #isCpuBound = false;
  #estimate: ResourceEstimate | undefined;
  /** The most that were in flight on all nodes, and the limit of all nodes when it was last in use. */
  #concurrency = { peak: 0, last: 0 };

  constructor(signature: string, step: Step, context: LimiterContext, learned?: TaskProfile) {
    this.signature = signature;
    this.#step = step;
    this.#context = context;
    this.#learned = learned;
    this.#callsService = step.via === "http" || !!learned?.calls;
    this.#adaptive = new AdaptiveLimit(this.#growth, () => context.sharedLoad(this), learned);
    this.#estimator = new ResourceEstimator(step, learned);
  }

  /** The limit may also rise with time alone, so look again after a while even if nothing has ended. */
  get estimateWithLimit(): EstimateWithLimit {
    if (this.#callsService && !this.#hasReply) this.#context.unanswered.add(this);
    return { ...this.estimate, limit: this.#isUnlimited ? Infinity : this.#adaptive.limit(this.#context.now()) };
  }

  /** The profile without its limit, which is cheaper. */
  get estimate(): ResourceEstimate {
    return this.#estimate ?? this.#computeEstimate();
  }

  /** The limit apart from any pause or probe, and the highest that it can become. */
  get limits(): { steady: number; max: number } {
    return this.#isUnlimited
      ? { steady: Infinity, max: Infinity }
      : { steady: this.#adaptive.steady, max: this.#growth.max };
  }

  /** Why the limit is no higher, if what the tasks call is the reason. */
  get lastCut(): LimitCut | undefined {
    return this.#isUnlimited ? undefined : this.#adaptive.lastCut;
  }

  get queued(): boolean {
    return !this.#isCpuBound && this.#adaptive.isQueueing;
  }

  /** One has ended, so its memory is known. */
  get isMemoryKnown(): boolean {
    return this.#estimator.isMemoryKnown;
  }

  /** The memory to set aside for `count` of them. */
  reservedBytes(count: number): number {
    return count * this.#estimator.reservedBytesEach(count, this.estimate.cores);
  }

  /** `aside`: it is not the task that runs but its fallback or the like, whose time says nothing of the task's. */
  begin(isAuxiliary = false): Grant {
    this.#estimate ??= this.#computeEstimate();
    if (++this.inFlight > this.#concurrency.peak)
      this.#concurrency.peak = this.inFlight + this.#context.sharedLoad(this).onPeers;
    return isAuxiliary
      ? ignoredGrant
      : this.#isUnlimited
        ? untimedGrant
        : this.#adaptive.begin(this.#context.now(), this.inFlight);
  }

  end(grant: Grant, { outcome, ms }: Pick<AttemptResult, "outcome" | "ms">): void {
    const inFlight = this.inFlight--;
    if (grant === ignoredGrant || (outcome.kind === "done" && this.#isUnlimited && !grant.cohort)) return;
    const [adaptive, now] = [this.#adaptive, this.#context.now()];
    if (outcome.kind === "done") adaptive.recordSuccess(grant, ms, now);
    else if (outcome.kind === "overloaded") adaptive.recordOverload(grant, outcome.retryAfterMs, now, inFlight);
    // A task that computes for too long is not cured by running fewer than there are cores.
    else if (outcome.kind === "failed" && !this.#isCpuBound && isOverloadSign(outcome.error))
      adaptive.recordTimeout(grant, now);
    else adaptive.recordEnd(grant, undefined, now);
    this.#updateSharedLoad(inFlight);
    if ("error" in outcome && /out of memory|killed by SIGKILL/.test(outcome.error.message)) {
      this.#estimator.recordOutOfMemory();
      this.#estimate = this.#computeEstimate();
    }
  }

  /** Optional: without it, only latency and refusals count. */
  recordUsage(usage: TaskUsage): void {
    const isFirst = !this.#estimator.isMeasured;
    this.#estimator.recordUsage(usage, this.#context.now(), this.#context.isSaturated());
    if (usage.lagMs !== undefined) this.#adaptive.recordLag(usage.lagMs);
    if (usage.opensConnections && !this.#callsService && !this.#step.via) {
      this.#callsService = true;
      this.#adaptive.growth = this.#growth;
    }
    this.#isCpuBound = this.#estimator.isCpuBound;
    this.#estimate = this.#computeEstimate();
    if (isFirst && !this.#step.via) this.#context.prior.record(this.#estimate.isHeavy);
  }

  /** One has had its slot's thread for this long, so the slot cannot tell of it. */
  recordBlocked(ms: number, bytes: number): void {
    this.#estimator.recordBlocked(ms, bytes);
    this.#estimate = this.#computeEstimate();
  }

  /** What to store, once a task has ended. */
  get profile(): TaskProfile | undefined {
    if (!this.isMemoryKnown) return undefined;
    const { cores, threadShare, bytes } = this.estimate;
    const { peak, last } = this.#concurrency;
    const { limit: before = 0, tight: wasTight = false } = this.#learned ?? {};
    const found = this.lastCut ? last : Math.min(peak, last || peak);
    // A small run says nothing against what a large one found.
    const tight = !!this.lastCut || (wasTight && found <= 1.5 * before);
    const limit = Math.max(
      1,
      this.lastCut
        ? found
        : Math.max(found, Math.min((this.#adaptive.steady * this.#context.sharedLoad(this).nodes) / 0.75, before)),
    );
    return {
      cores,
      thread: threadShare,
      bytes,
      limit,
      baseMs: this.#adaptive.baseline.ms,
      tight,
      calls: this.#callsService || undefined,
    };
  }

  /** Its time goes to computing and nothing has refused it, so only the machine bounds it. */
  get #isUnlimited(): boolean {
    return this.#isCpuBound && !this.#adaptive.isBackingOff;
  }

  get #growth(): GrowthSettings {
    return growthByKind[this.#step.via ?? (this.#callsService ? "calling" : "function")];
  }

  #updateSharedLoad(inFlight: number): void {
    const { unanswered, queueing } = this.#context;
    if (!this.#hasReply) unanswered.delete(this);
    this.#hasReply = true;
    if (this.queued) queueing.add(this);
    else if (queueing.size > 0) queueing.delete(this);
    const { steady } = this.#adaptive;
    if (inFlight >= steady) this.#concurrency.last = steady + this.#context.sharedLoad(this).onPeers;
  }

  #computeEstimate(): ResourceEstimate {
    return this.#estimator.estimate(this.#context.prior.probability);
  }
}
