// Scores self-tuning on one generated workload, by running it with no settings and comparing its time with that of the
// best fixed setting. suite.ts bundles this file, because it and all that it imports are hot code.
import type { BestFixed } from "./best-fixed.ts";
import { Trial, type TrialResult } from "./trial.ts";
import { TunedClaimer } from "./tuned-claimer.ts";
import type { Workload } from "./workloads.ts";

export { findBestFixed } from "./best-fixed.ts";

export interface Score extends Pick<TrialResult, "ms" | "failures" | "failedTasks" | "firstFailure" | "refusedShare"> {
  workload: Workload;
  /** An unsafe workload has no best setting and no share, because only its failures are judged. */
  best?: BestFixed;
  /** The best fixed setting's time divided by the time with no settings. */
  share?: number;
  /** The peak load divided by the capacity. */
  peakShare: number;
}

export interface ScoreOptions {
  /** Whether ticks and samples keep their real periods in long jobs, which is much slower. */
  isExact?: boolean;
  /** `onRow` gets the state of each group every `everyMs`, until `untilMs`. */
  trace?: { everyMs: number; untilMs: number; onRow(row: Record<string, string | number>): void };
}

/** A run that takes this many times as long as it should is given up, and is judged by what it has finished. */
const patience = 4;

export function scoreWorkload(workload: Workload, best: BestFixed | undefined, options: ScoreOptions = {}): Score {
  const { isExact = false, trace } = options;
  const trial = new Trial(workload, (self) => {
    const claimer = new TunedClaimer(self, isExact);
    if (trace)
      self.clock.every(trace.everyMs, () => self.clock.now <= trace.untilMs && traceGroups(self, claimer, trace));
    return claimer;
  });
  const { ms, peakLoad, ...rest } = trial.run({
    ms: patience * (best?.ms ?? workload.durationMs),
    failures: Infinity,
    attemptsPerTask: 30,
  });
  const share = best && best.ms / ms;
  return { workload, best, share, ms, ...rest, peakShare: peakLoad / workload.capacity };
}

function traceGroups(trial: Trial, claimer: TunedClaimer, trace: NonNullable<ScoreOptions["trace"]>): void {
  for (const { id, signature, inFlight, services, finishedCount } of trial.groups) {
    const { limits, lastCut } = claimer.limiters[id]!;
    trace.onRow({
      seconds: Number((trial.clock.now / 1000).toFixed(3)),
      task: signature,
      "in flight": inFlight,
      calls: services.map(({ openCount }) => openCount).join("+"),
      limit: Math.round(limits.steady),
      cause: lastCut?.cause ?? "",
      "held by": claimer.bottlenecks[id] ?? "",
      finished: finishedCount,
      refused: trial.counts.refused,
      failures: trial.counts.failures,
    });
  }
}
