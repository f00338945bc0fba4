// Decides whether the concurrency that admission chose has probably caused a failure, and tells the adaptive limit.
// Such a failure is excused: the task runs again without spending a retry, if that is safe. `TaskLimiter` has one
// judge. policy/overload.ts says what kind of sign an error is, and policy/retry.ts bounds how often one task is
// excused.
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
  /** The node's other tasks that wait, and so may hold the same things. */
  others: number;
  /** The failure is excused only if its sign also allows a repeat. */
  onVerdict: (isCausedByLoad: boolean) => void;
}

/**
 * For how long a service may refuse even a single call before that counts as a failure. Earlier calls may have used up
 * its quota, or it may still be busy with them. Longer passes more such cases, but reports an outage later.
 */
const patienceMs = 5000;
/**
 * A failure with an unrecognized error waits for evidence for two calls' time, within `waitMs`. It takes `count` such
 * failures, or half the modest limit if no more tasks than that limit run. Stronger evidence repeats fewer tasks that
 * failed by their own fault, but may not come. `chance` is the probability below which failures are not taken for
 * random.
 */
const evidence = { waitMs: { min: 200, max: 1000 }, count: 3, chance: 0.02 };
/** The most unrecognized errors that are remembered. */
const errorsMax = 64;
/** For how long an error counts as the tasks' own. Longer repeats fewer faulty tasks, but its cause may have changed. */
const ownErrorMs = 60_000;

/** The failures with one unrecognized error that wait for more evidence. */
interface OpenCase {
  failures: FailedCall[];
  /** How many calls had passed without this error. */
  cleanCalls: number;
  /** The number of the first call that began after the first failure, and how many earlier calls have not failed. */
  firstLaterCall: number;
  survivors: number;
}

/**
 * A boolean says whether the load causes the error. Until that is decided, the state is the error's open case, or the
 * number of the next call when its last case ended without a decision.
 */
type ErrorState = boolean | OpenCase | number;

export class FailureJudge {
  readonly #clock: AdmissionClock;
  readonly #errors = new Map<string, ErrorState>();
  /** The cases in which enough tasks have failed, and that wait only to see whether the other tasks fail too. */
  readonly #likelyCases = new Set<OpenCase>();
  #openCount = 0;
  /** How many tasks have failed with an unrecognized error for the first time, and for the third time in a row. */
  readonly #repeats = { first: 0, third: 0 };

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
      return onVerdict(isOurs);
    }
    limit.recordFailure(call, now);
    if (sign.kind === "unrecognized") this.#judgeUnrecognized(failed);
    else this.#refuse(failed);
  }

  /** Treats the failure as a refusal by a full service, and gives the verdict. */
  #refuse({ limit, call, load, others, sign, onVerdict }: FailedCall): void {
    const now = this.#clock.now();
    const mayRecover = limit.wasCrowded || others > 0 || sign.retryAfterMs !== undefined;
    const isOurs = !limit.isDown && (load > 1 || (mayRecover && limit.refusingMs(now) < patienceMs));
    const { kind, mayRepeat, retryAfterMs } = sign;
    // A service that enforces a quota says that it is busy.
    const mayBeQuota = kind === "busy";
    limit.recordRefusal(call, { load, isFree: isOurs && mayRepeat, mayBeQuota, retryAfterMs }, now);
    onVerdict(isOurs);
  }

  /** Judges an error that is not a known sign of overload, from the loads at which that error appears. */
  #judgeUnrecognized(failed: FailedCall): void {
    const { limit, call, load, others, error, sign } = failed;
    // Errors that differ only in numbers, ids, paths or quoted names count as the same.
    const key = `${error.name}: ${error.message.slice(0, 100).replace(/\S*[\d/"']\S*/g, "")}`;
    const known = this.#errors.get(key);
    const isOpen = typeof known === "object";
    if (known === false) return failed.onVerdict(false);
    // Few tasks are unlucky three times in a row, but a task that is at fault fails every time.
    const excuses = sign.excuses ?? 0;
    const repeats = this.#repeats;
    if (excuses === 0) repeats.first++;
    if (excuses === evidence.count - 1) repeats.third++;
    const keepsFailing = excuses >= evidence.count && load <= call.cleanLoad && repeats.third > repeats.first / 2;
    const failsAgain = keepsFailing || (load === 1 && excuses > 0);
    if (!isOpen && (load + others === 1 || failsAgain)) {
      if (known === true || excuses > 0) limit.liftRefusals();
      // One lone failure does not show that the same error cannot also come from the load.
      return this.#settle(key, failsAgain ? false : limit.nextCall, failed);
    }
    // For an idempotent task a repeat costs only time, so it is the simplest test.
    if (known === true || (sign.isIdempotent && load + others > modestLimit)) return this.#refuse(failed);
    if (!sign.mayRepeat || (!isOpen && load <= limit.longCleanLoad)) return failed.onVerdict(false);

    const open = isOpen ? known : this.#open(key, failed, known ?? 0);
    open.failures.push(failed);
    if (call.number < open.firstLaterCall) open.survivors--;
    if (!hasEvidence(open)) return;
    if (limit.cleanLoad > 0 && load + others > modestLimit) this.#settle(key, true);
    else this.#likelyCases.add(open);
  }

  #open(key: string, { limit, call, load, inFlight }: FailedCall, lastSeenCall: number): OpenCase {
    const cleanCalls = Math.max(0, call.number - lastSeenCall);
    const open: OpenCase = { failures: [], cleanCalls, firstLaterCall: limit.nextCall, survivors: inFlight };
    this.#remember(key, open);
    this.#openCount++;
    const { min, max } = evidence.waitMs;
    this.#clock.after(load > modestLimit ? Math.max(min, Math.min(max, 2 * limit.baselineMs)) : min, () => {
      if (this.#errors.get(key) !== open) return;
      // If every task has failed, the error is their own.
      this.#settle(key, this.#likelyCases.has(open) ? open.survivors > 0 : limit.nextCall);
    });
    return open;
  }

  /** Gives the verdict on `last`, and on the failures with the same error that wait for one. */
  #settle(key: string, state: boolean | number, last?: FailedCall): void {
    const known = this.#errors.get(key);
    const failures = typeof known === "object" ? known.failures : [];
    if (typeof known === "object") {
      this.#likelyCases.delete(known);
      this.#openCount--;
    }
    this.#errors.delete(key);
    this.#remember(key, state);
    for (const failed of last ? [...failures, last] : failures)
      if (state === true) this.#refuse(failed);
      else failed.onVerdict(false);
  }

  #remember(key: string, state: ErrorState): void {
    this.#errors.set(key, state);
    if (state === false)
      this.#clock.after(ownErrorMs, () => this.#errors.get(key) === false && this.#errors.delete(key));
    if (this.#errors.size <= errorsMax) return;
    // An open case ends by its own timer.
    const [oldest, oldestState] = this.#errors.entries().next().value!;
    if (typeof oldestState !== "object") this.#errors.delete(oldest);
  }
}

/**
 * Beyond a real capacity nearly every further call fails, while a task's own failures are spread among successes. Where
 * failures set in more gradually, the evidence is that there were none for so long.
 */
function hasEvidence({ failures, cleanCalls }: OpenCase): boolean {
  const { limit, call, load, others } = failures[0]!;
  const count = load + others > modestLimit ? evidence.count : modestLimit / 2;
  if (failures.length < count) return false;
  const numbers = failures.slice(-count).map((failed) => failed.call.number);
  if (Math.max(...numbers) - Math.min(...numbers) <= count) return true;
  const calls = limit.nextCall - call.number;
  return load + others > modestLimit && (calls / (calls + cleanCalls)) ** (failures.length - 1) < evidence.chance;
}
