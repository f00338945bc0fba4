// Says how many spare items an unpaced plan with several clusters or nodes needs, beyond one for each processor. They keep
// the processors busy when items take unequal times, but otherwise only queue and add latency. So their number grows
// while the stream falls behind its plan, and only as far as items finish unevenly. Too few items also finish unevenly,
// which corrects the number. throttle.ts calls this.
import type { RunnablePlan } from "./assignments.ts";

export interface FinishGaps {
  lastAt: number;
  lastGapMs: number;
  /** The layout that is measured, and how many items have yet to finish before its gaps are typical. */
  layoutId: number;
  skipped: number;
  /** The gap at the plan's rate, and the layout's number of processors. */
  plannedMs: number;
  processors: number;
  /** A moving average of how much consecutive gaps differ, from 0 for equal gaps to 1. Random gaps give 0.5. */
  unevenness: number;
  spare: number;
}

/** The weight of a new gap. More forgets the uneven start of a plan sooner, and less remembers rare slow items longer. */
const gapWeight = 0.2;
/** From this unevenness on, every processor may have a second item. */
const fullUnevenness = 1 / 3;
/** From this share of the plan's rate on, spare items would add more latency than throughput. */
const nearPlan = 0.97;
/** The spare items that are added for each item by which the stream falls behind. More reacts sooner, but overshoots. */
const sparePerLateItem = 0.5;

export function createFinishGaps(now: number): FinishGaps {
  const unmeasured = { layoutId: 0, skipped: Infinity, plannedMs: 0, processors: 0 };
  return { lastAt: now, lastGapMs: 0, ...unmeasured, unevenness: 0, spare: 0 };
}

/** The items of earlier layouts say nothing about a new one, and neither do its first two gaps. */
export function watchLayout(gaps: FinishGaps, layoutId: number, plan: RunnablePlan, inFlight: number): void {
  if (layoutId !== gaps.layoutId) [gaps.layoutId, gaps.skipped] = [layoutId, inFlight + 2];
  gaps.plannedMs = 1000 / (plan.throughput ?? 1);
  gaps.processors = plan.clusters.reduce((sum, { replicas }) => sum + replicas, 0);
}

export function recordFinish(gaps: FinishGaps, now: number): void {
  const gapMs = now - gaps.lastAt;
  const difference = Math.abs(gapMs - gaps.lastGapMs) / (gapMs + gaps.lastGapMs);
  [gaps.lastAt, gaps.lastGapMs] = [now, gapMs];
  if (gaps.skipped-- > 0) return;
  // Items that finish at the same instant give no number, and count as uneven.
  gaps.unevenness += gapWeight * ((Number.isNaN(difference) ? 1 : difference) - gaps.unevenness);
  // This is an integral controller, whose error is the number of items by which the gap was too long.
  const wanted = gaps.spare + sparePerLateItem * ((nearPlan * gapMs) / gaps.plannedMs - 1);
  gaps.spare = Math.max(0, Math.min(wanted, gaps.processors * Math.min(1, gaps.unevenness / fullUnevenness)));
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
  return inTransit + Math.min(processors, Math.round(gaps.spare));
}
