// Finds the best fixed setting for a generated workload: the quickest `--in-flight` under which no task fails. These
// trials run none of admission's code, so their results stay valid when it changes.
import { partsInFlightMax } from "../../src/policy/map.ts";
import { nextAttempt } from "../../src/policy/retry.ts";
import { limits } from "../../src/values/limits.ts";
import type { Attempt, GroupState } from "./attempts.ts";
import { Trial, type Claimer, type TrialResult } from "./trial.ts";
import { widthOf, type Workload } from "./workloads.ts";

/** The rank of a group's first job, as the navigator gives it to the parts of a map. Lower goes first. */
export function rankOf(state: GroupState): number {
  return Math.min(state.firstIndex, partsInFlightMax);
}

/** How many different jitters the tasks of a pinned trial have. */
const jitterCount = 256;

/**
 * A setting that is too high gets millions of 429s, and the real policy would take most of the search's time. This
 * remembers the policy's delays, and asks the policy again only for a task that is about to fail.
 */
function rememberingDelays(): typeof nextAttempt {
  const delaysMs = new Map<number, number>();
  return (step, task, spec, outcome, now) => {
    if (outcome.kind !== "overloaded") return nextAttempt(step, task, spec, outcome, now);
    const { runId, attempt, overloads = 0, overloadedSince = now } = spec;
    const part = task.part % jitterCount;
    // Retry-After is in whole seconds, and a task fails long before its 1,000th refusal, so the keys are unique.
    const key = ((outcome.retryAfterMs ?? 0) + overloads) * jitterCount + part;
    const delayMs = delaysMs.get(key);
    if (delayMs !== undefined && now + delayMs - overloadedSince <= limits.overloadedMs)
      return {
        action: "retry",
        spec: { runId, attempt: attempt + 1, overloads: overloads + 1, overloadedSince },
        delayMs,
      };
    const next = nextAttempt(step, { step: task.step, part }, spec, outcome, now);
    if (next.action === "retry") delaysMs.set(key, next.delayMs);
    return next;
  };
}

/** Claims what the real budget allows a pinned node: an even share for each group in order of rank, then the rest. */
class PinnedClaimer implements Claimer {
  readonly nextAttempt = rememberingDelays();
  readonly #trial: Trial;
  #freeCount: number;

  constructor(trial: Trial, inFlight: number) {
    this.#trial = trial;
    const isAtMostOnce = trial.groups.some(({ step }) => step.effect === "at-most-once");
    this.#freeCount = isAtMostOnce ? Math.min(inFlight, limits.inDoubt) : inFlight;
  }

  chooseClaims(): void {
    const { groups } = this.#trial;
    if (groups.length === 1) return this.#claim(groups[0]!, Infinity);
    const waiting = groups.filter((state) => state.readyCount > 0).sort((a, b) => rankOf(a) - rankOf(b));
    const share = Math.ceil(this.#freeCount / waiting.length);
    for (const state of waiting) this.#claim(state, share);
    for (const state of waiting) this.#claim(state, Infinity);
  }

  begin(): void {}

  admitCall(attempt: Attempt): void {
    if (attempt.state.group.via) attempt.advance();
  }

  onProgress(ends: readonly Attempt[]): void {
    this.#freeCount += ends.length;
    for (const attempt of ends) this.#trial.finish(attempt);
  }

  #claim(state: GroupState, countMax: number): void {
    const count = Math.min(countMax, this.#freeCount, state.readyCount - state.claimCount);
    state.claimCount += count;
    this.#freeCount -= count;
  }
}

/** A trial stops at its first failure, after `msMax`, or when nine in ten of very many attempts are refused. */
export function runPinned(workload: Workload, inFlight: number, msMax = Infinity): TrialResult {
  const trial = new Trial(workload, (self) => new PinnedClaimer(self, inFlight));
  return trial.run({ ms: msMax, failures: 1, attemptsPerTask: 10 });
}

export interface BestFixed {
  /** It is absent if no fixed setting passes, as when one call at a time exceeds a quota. `ms` is then the ideal. */
  inFlight?: number;
  ms: number;
}

/** The ratios between the best setting so far and the next ones to try. */
const ratios = [4, 2, 1.4, 1.18, 1.08, 1.04, 1.02];
/** Two times that differ by less than this share are a tie, which ends the search. */
const tie = 0.002;
/**
 * The pattern search ends once this many attempts have been refused in all the trials. That happens only in large jobs
 * whose best setting is far over the capacity, where the exact number hardly matters and each trial takes seconds.
 */
const refusalsMax = 3e6;

/** Tries the capacity and the workload's candidates, and then does a pattern search around the best of them. */
export function findBestFixed(workload: Workload): BestFixed {
  const { groups, candidates, capacity, saturatingSetting } = workload;
  const settingMax =
    saturatingSetting ?? groups.reduce((sum, group) => sum + Math.min(group.count, widthOf(group, workload)), 0);
  const tried = new Set<number>();
  let refusals = 0;
  /** The highest setting under which nothing was refused and nothing failed. No lower setting can be quicker. */
  let cleanMax = 0;
  let best = { inFlight: 0, ms: Infinity, hasRefusals: false };

  const tryOne = (setting: number): "better" | "tie" | "worse" => {
    const inFlight = Math.max(1, Math.min(settingMax, Math.round(setting)));
    if (tried.has(inFlight)) return "worse";
    tried.add(inFlight);
    const { isComplete, failures, ms, attempts, refusedShare } = runPinned(workload, inFlight, best.ms * (1 + tie));
    refusals += attempts * refusedShare;
    if (failures === 0 && refusedShare === 0) cleanMax = Math.max(cleanMax, inFlight);
    if (!isComplete || failures > 0) return "worse";
    const isTie = ms > best.ms * (1 - tie);
    if (ms < best.ms) best = { inFlight, ms, hasRefusals: refusedShare > 0 };
    return isTie ? "tie" : "better";
  };

  for (const setting of [...candidates, capacity]) tryOne(setting);
  while (best.inFlight === 0 && !tried.has(1)) tryOne(Math.floor(Math.min(...tried) / 2));
  if (best.inFlight === 0) return { ms: workload.durationMs };

  for (const ratio of ratios) {
    if (refusals > refusalsMax && best.hasRefusals) break;
    let change;
    do {
      change = tryOne(Math.max(best.inFlight + 1, best.inFlight * ratio));
      const lower = Math.min(best.inFlight - 1, best.inFlight / ratio);
      if (change === "worse" && lower > cleanMax) change = tryOne(lower);
    } while (change === "better");
    if (change === "tie" && (!best.hasRefusals || ratio < 2)) break;
  }
  return { inFlight: best.inFlight, ms: best.ms };
}
