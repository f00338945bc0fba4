// Says how many spare items an unpaced plan with several clusters needs, beyond one for each processor. Spare items keep
// the processors busy when items take unequal times, but otherwise only queue and add latency. So their number follows
// how unevenly items finish. Too few items also finish unevenly, which corrects the number. throttle.ts calls this.
import type { RunnablePlan } from "./assignments.ts";

export interface FinishGaps {
  lastAt: number;
  lastGapMs: number;
  /** The layout that is measured, and how many items have yet to finish before its gaps are typical. */
  layoutId: number;
  skipped: number;
  /** A moving average of how much consecutive gaps differ, from 0 for equal gaps to 1. Random gaps give 0.5. */
  unevenness: number;
}

/** The weight of a new gap. More forgets the uneven start of a plan sooner, and less remembers rare slow items longer. */
const gapWeight = 0.2;
/** From this unevenness on, every processor has a second item. */
const fullUnevenness = 1 / 3;

/** The items of earlier layouts say nothing about a new one, and neither do its first two gaps. */
export function watchLayout(gaps: FinishGaps, layoutId: number, inFlight: number): void {
  if (layoutId !== gaps.layoutId) [gaps.layoutId, gaps.skipped] = [layoutId, inFlight + 2];
}

export function recordFinish(gaps: FinishGaps, now: number): void {
  const gapMs = now - gaps.lastAt;
  const difference = Math.abs(gapMs - gaps.lastGapMs) / (gapMs + gaps.lastGapMs);
  // Items that finish at the same instant give no number, and count as uneven.
  if (gaps.skipped-- <= 0)
    gaps.unevenness += gapWeight * ((Number.isNaN(difference) ? 1 : difference) - gaps.unevenness);
  [gaps.lastAt, gaps.lastGapMs] = [now, gapMs];
}

/** `working` counts the processors, and the items that wait without using one. */
export function spareItems(
  { throughput, latency }: RunnablePlan,
  processors: number,
  working: number,
  gaps: FinishGaps,
): number {
  if (throughput === undefined || latency === undefined) return processors;
  // By Little's law, a full plan has this many items in flight. Some of them are between processors.
  const inTransit = Math.max(0, Math.round(throughput * latency + 0.25) - working);
  return inTransit + Math.round(processors * Math.min(1, gaps.unevenness / fullUnevenness));
}
