// Decides whether the concurrency that admission chose has probably caused a failure, and tells the adaptive limit.
// Such a failure is excused: the task runs again without spending a retry, if that is safe. `TaskLimiter` has one judge.
// policy/overload.ts says what kind of sign an error is, and policy/retry.ts bounds how often one task is excused.
//
// A call's "load" is how many calls were in flight when it began, and a load is "clean" if calls have succeeded at it.
import type { Failure } from "../values/failure.ts";
import type { OverloadSign } from "../workflow/attempt.ts";
import type { AdaptiveLimit, Call } from "./adaptive-limit.ts";
import type { AdmissionClock } from "./clock.ts";
import { modestLimit } from "./limit-settings.ts";

export interface FailedCall {
  limit: AdaptiveLimit;
  call: Call;
  error: Failure;
  sign: OverloadSign;
  ms: number;
  /** The calls in flight when this one failed, and the higher of that and its own load. Both include this call. */
  inFlight: number;
  load: number;
  onVerdict: (isExcused: boolean) => void;
}

/**
 * For how long a service may refuse even a single call before that counts as a failure. Earlier calls may have used up
 * its quota, or it may still be busy with them. Longer passes more such cases, but reports an outage later.
 */
const patienceMs = 5000;
/**
 * An unrecognized error is blamed on the load if, within `waitMs`, it fails `count` tasks, and `share` of all that
 * begin after the first of them. Stronger evidence repeats fewer tasks that failed by their own fault, but may not
 * come. Up to the modest limit, half of that limit must fail.
 */
const evidence = { waitMs: 200, count: 3, share: 2 / 3 };
/** The most unrecognized errors that are remembered. */
const errorsMax = 64;

/** The failures with one unrecognized error that wait for more evidence. */
interface OpenCase {
  failures: FailedCall[];
  /** The number of the first call that began after the first failure, and how many earlier calls have not failed. */
  firstLaterCall: number;
  survivors: number;
}

export class FailureJudge {
  readonly #clock: AdmissionClock;
  /** By error: whether the load causes it, if that is decided. */
  readonly #errors = new Map<string, boolean | OpenCase>();
  /** The cases in which enough tasks have failed, and that wait only to see whether the other tasks fail too. */
  readonly #likelyCases = new Set<OpenCase>();
  #openCount = 0;

  constructor(clock: AdmissionClock) {
    this.#clock = clock;
  }

  /** Whether failures wait for their verdict. */
  get isDeciding(): boolean {
    return this.#openCount > 0;
  }

  /** Whether no task should start until the next verdict, since it would probably fail too. */
  get isHolding(): boolean {
    return this.#likelyCases.size > 0;
  }

  judge(failed: FailedCall): void {
    const { limit, call, sign, ms, onVerdict } = failed;
    const now = this.#clock.now();
    // A timeout that is much shorter than a whole task belongs to one part of it, and counts like a refusal.
    if (sign.kind === "timeout" && (limit.cleanLoad === 0 || ms >= limit.baselineMs / 2)) {
      // Beyond the modest limit, a task's first timeout needs no evidence.
      const isOurs = limit.recordTimeout(call, ms, now) || (failed.load > modestLimit && !sign.excuses);
      return onVerdict(isOurs && sign.mayRepeat);
    }
    limit.recordFailure(call, now);
    if (sign.kind === "unrecognized") this.#judgeUnrecognized(failed);
    else this.#refuse(failed);
  }

  #refuse({ limit, call, load, sign, onVerdict }: FailedCall): void {
    const now = this.#clock.now();
    const mayRecover = limit.wasCrowded || sign.retryAfterMs !== undefined;
    const isOurs = !limit.isDown && (load > 1 || (mayRecover && limit.blackoutMs(call, now) < patienceMs));
    limit.recordRefusal(call, load, now, isOurs && sign.mayRepeat, sign.retryAfterMs);
    onVerdict(isOurs && sign.mayRepeat);
  }

  #judgeUnrecognized(failed: FailedCall): void {
    const { limit, call, load, error, sign } = failed;
    // Errors that differ only in their numbers count as the same.
    const key = `${error.name}: ${error.message.slice(0, 100).replace(/\d+/g, "")}`;
    const known = this.#errors.get(key);
    if (known === true && load > 1) return this.#refuse(failed);
    // A repeat costs only time here, so it is the simplest test. A task that keeps failing at a clean load is at fault.
    if (sign.isIdempotent && load > modestLimit && known !== false) {
      if (load > call.cleanLoad || (sign.excuses ?? 0) < evidence.count) return this.#refuse(failed);
      limit.liftRefusals();
      return this.#settle(key, false, failed);
    }
    // An error that also comes at a clean load is the tasks' own. Once a case is open, its other failures decide.
    if (typeof known !== "object" && load <= Math.max(1, call.cleanLoad))
      return this.#settle(key, sign.isIdempotent && load > 1 ? known : false, failed);
    if (known === false || !sign.mayRepeat) return failed.onVerdict(false);

    const open = typeof known === "object" ? known : this.#open(key, failed);
    open.failures.push(failed);
    if (call.number < open.firstLaterCall) open.survivors--;
    const first = open.failures[0]!;
    const count = first.load > modestLimit ? evidence.count : modestLimit / 2;
    if (open.failures.length < Math.max(count, evidence.share * (limit.nextCall - first.call.number))) return;
    if (first.call.cleanLoad > 0 && first.call.load > first.call.cleanLoad) this.#settle(key, true);
    else this.#likelyCases.add(open);
  }

  #open(key: string, { limit, inFlight }: FailedCall): OpenCase {
    const open: OpenCase = { failures: [], firstLaterCall: limit.nextCall, survivors: inFlight };
    this.#remember(key, open);
    this.#openCount++;
    this.#clock.after(evidence.waitMs, () => {
      if (this.#errors.get(key) !== open) return;
      // If every task has failed, the error is their own.
      this.#settle(key, this.#likelyCases.has(open) ? open.survivors > 0 : undefined);
    });
    return open;
  }

  /** Gives the verdict on `last`, and on the failures with the same error that wait for one. */
  #settle(key: string, isCausedByLoad: boolean | undefined, last?: FailedCall): void {
    const known = this.#errors.get(key);
    const failures = typeof known === "object" ? known.failures : [];
    if (typeof known === "object") {
      this.#likelyCases.delete(known);
      this.#openCount--;
    }
    this.#errors.delete(key);
    if (isCausedByLoad !== undefined) this.#remember(key, isCausedByLoad);
    for (const failed of last ? [...failures, last] : failures)
      if (isCausedByLoad) this.#refuse(failed);
      else failed.onVerdict(false);
  }

  #remember(key: string, state: boolean | OpenCase): void {
    if (this.#errors.size >= errorsMax) this.#settle(this.#errors.keys().next().value!, undefined);
    this.#errors.set(key, state);
  }
}
