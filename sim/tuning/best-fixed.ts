// Finds the best fixed setting for a generated workload: the quickest `--in-flight` under which no task fails. These
// trials run none of admission's code, so their results stay valid when it changes.
import { partsInFlightMax } from "../../src/policy/map.ts";
import { limits } from "../../src/values/limits.ts";
import type { Attempt, GroupState } from "./attempts.ts";
import { Trial, type Claimer, type TrialResult } from "./trial.ts";
import { widthOf, type Workload } from "./workloads.ts";

/** The rank of a group's first job, as the navigator gives it to the parts of a map. Lower goes first. */
export function rankOf(state: GroupState): number {
  return Math.min(state.firstIndex, partsInFlightMax);
}

/** Claims what the real budget allows a pinned node: an even share for each group in order of rank, then the rest. */
class PinnedClaimer implements Claimer {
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
    attempt.advance();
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

/** A trial stops at its first failure, after `msMax`, or when most of its attempts are refusals. */
export function runPinned(workload: Workload, inFlight: number, msMax = Infinity): TrialResult {
  const trial = new Trial(workload, (self) => new PinnedClaimer(self, inFlight));
  return trial.run({ ms: msMax, failures: 1, attempts: 4 * trial.counts.tasks + 200_000 });
}

export interface BestFixed {
  /** It is absent if no fixed setting passes, as when one call at a time exceeds a quota. `ms` is then the ideal. */
  inFlight?: number;
  ms: number;
}

/** The ratios between the best setting so far and the next ones to try. */
const ratios = [4, 2, 1.4, 1.18, 1.08, 1.04, 1.02];
/** Two times that differ by less than this share are a tie, which ends the search. */
const tie = 0.001;

/** Tries the capacity and the workload's candidates, and then does a pattern search around the best of them. */
export function findBestFixed(workload: Workload): BestFixed {
  const settingMax = workload.groups.reduce((sum, group) => sum + Math.min(group.count, widthOf(group, workload)), 0);
  const results = new Map<number, TrialResult>();
  let best = { inFlight: 0, ms: Infinity, hasRefusals: false };

  const attempt = (setting: number): "better" | "tie" | "worse" => {
    const inFlight = Math.max(1, Math.min(settingMax, Math.round(setting)));
    if (results.has(inFlight)) return "worse";
    const result = runPinned(workload, inFlight, best.ms * (1 + tie));
    results.set(inFlight, result);
    if (!result.isComplete || result.failures > 0) return "worse";
    const isTie = result.ms > best.ms * (1 - tie);
    if (result.ms < best.ms) best = { inFlight, ms: result.ms, hasRefusals: result.refusedShare > 0 };
    return isTie ? "tie" : "better";
  };

  for (const setting of [...workload.candidates, workload.capacity]) attempt(setting);
  for (let setting = Math.min(...results.keys()); best.inFlight === 0 && setting >= 1; setting /= 2)
    attempt(setting / 2);
  if (best.inFlight === 0) return { ms: workload.durationMs };

  for (const ratio of ratios) {
    let change;
    do {
      change = attempt(Math.max(best.inFlight + 1, best.inFlight * ratio));
      // Fewer tasks can only be quicker if some were refused.
      if (change !== "better" && best.hasRefusals) change = attempt(Math.min(best.inFlight - 1, best.inFlight / ratio));
    } while (change === "better");
    if (change === "tie" && !best.hasRefusals) break;
  }
  return { inFlight: best.inFlight, ms: best.ms };
}
