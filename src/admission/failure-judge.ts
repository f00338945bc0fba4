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
  /** Whether no other call was in flight when this one began or ended. */
  wasAlone: boolean;
  /** Whether the task has said that a repeat does no harm, by its `effect` or by being a GET or HEAD. */
  isIdempotent: boolean;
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

export class FailureJudge {
  readonly #clock: AdmissionClock;
  /** By error: whether the load causes it, or the failures that wait for more evidence. */
  readonly #errors = new Map<string, boolean | FailedCall[]>();

  constructor(clock: AdmissionClock) {
    this.#clock = clock;
  }

  judge(failed: FailedCall): void {
    const { limit, call, sign, ms, onVerdict } = failed;
    const now = this.#clock.now();
    if (sign.kind === "timeout") return onVerdict(limit.recordTimeout(call, ms, now) && sign.mayRepeat);
    limit.recordFailure(call, now);
    if (sign.kind === "unrecognized") this.#judgeUnrecognized(failed);
    else this.#refuse(failed);
  }

  #refuse({ limit, call, sign, wasAlone, onVerdict }: FailedCall): void {
    const now = this.#clock.now();
    const mayRecover = limit.wasCrowded || sign.retryAfterMs !== undefined;
    const isOurs = !limit.isDown && (!wasAlone || (mayRecover && limit.blackoutMs(call, now) < patienceMs));
    limit.recordRefusal(call, now, isOurs && sign.mayRepeat, sign.retryAfterMs);
    onVerdict(isOurs && sign.mayRepeat);
  }

  #judgeUnrecognized(failed: FailedCall): void {
    const { call, error, sign } = failed;
    // Errors that differ only in their numbers count as the same.
    const key = `${error.name}: ${error.message.slice(0, 100).replace(/\d+/g, "")}`;
    const known = this.#errors.get(key);
    if (known === true && !failed.wasAlone) return this.#refuse(failed);
    // An error that also comes at a clean load is the tasks' own.
    if (call.load <= Math.max(1, call.cleanLoad)) return this.#settle(key, false, failed);
    if (known === false || !sign.mayRepeat) return failed.onVerdict(false);
    if (failed.isIdempotent && call.load > modestLimit) return this.#settle(key, true, failed);

    const waiting = Array.isArray(known) ? known : [];
    waiting.push(failed);
    if (hasEvidence(waiting)) return this.#settle(key, true);
    if (known) return;
    this.#remember(key, waiting);
    this.#clock.after(evidence.waitMs, () => {
      if (this.#errors.get(key) === waiting) this.#settle(key, undefined);
    });
  }

  /** Gives the verdict on `last`, and on the failures with the same error that wait for one. */
  #settle(key: string, isCausedByLoad: boolean | undefined, last?: FailedCall): void {
    const known = this.#errors.get(key);
    this.#errors.delete(key);
    if (isCausedByLoad !== undefined) this.#remember(key, isCausedByLoad);
    for (const failed of [...(Array.isArray(known) ? known : []), ...(last ? [last] : [])])
      if (isCausedByLoad) this.#refuse(failed);
      else failed.onVerdict(false);
  }

  #remember(key: string, state: boolean | FailedCall[]): void {
    if (this.#errors.size >= errorsMax) this.#settle(this.#errors.keys().next().value!, undefined);
    this.#errors.set(key, state);
  }
}

/** Over a real capacity, nearly every further call fails, while a task's own failures are spread among successes. */
function hasEvidence(failures: FailedCall[]): boolean {
  const { limit, call } = failures[0]!;
  const count = call.load > modestLimit ? evidence.count : modestLimit / 2;
  return failures.length >= Math.max(count, evidence.share * (limit.nextCall - call.number));
}
