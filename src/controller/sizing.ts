/** What is remembered of one role between decisions. */
export interface RoleSize {
  count: number;
  /** Since when it has needed clearly fewer, and its needs of late that no later one has reached, highest first. */
  surplus?: { since: number; peaks: { count: number; at: number }[] };
  /** How often it had to grow again soon after shrinking, and when it last shrank. */
  regrowths: number;
  shrankAt: number;
  /** Growth that has yet to show that it helps. */
  trial?: { from: number; perSecond: number; at: number };
  /** More than this did not help, since the store was the limit. */
  ceiling?: { count: number; until: number };
}

export interface RoleNeed {
  now: number;
  /** How many the model calls for, and how many there can be. */
  count: number;
  countMax: number;
  perSecond: number;
  /** How long a change takes to show in the rate. */
  lagMs: number;
  /** Work is waiting, and the nodes spend most of their time on the store. */
  isStoreBound: boolean;
  /** How long it must have needed fewer before it shrinks. */
  holdMs: number;
}

const ceilingMs = 60_000;
const regrowthsMax = 3;

export function initialSize(count: number): RoleSize {
  return { count, regrowths: 0, shrankAt: -Infinity };
}

/** Grows in one step and shrinks late, later each time that it was wrong to. */
export function resizeRole(before: RoleSize, need: RoleNeed): RoleSize {
  const { now, perSecond } = need;
  const size = evaluateTrial({ ...before, count: Math.min(before.count, need.countMax) }, need);
  const { count, regrowths, shrankAt } = size;
  const needed = Math.max(1, Math.min(need.count, need.countMax, size.ceiling?.count ?? Infinity));
  const holdMs = need.holdMs * 3 ** regrowths;
  if (needed > count) {
    if (size.trial && need.isStoreBound) return { ...size, surplus: undefined };
    const isRegrowth = now - shrankAt < 6 * holdMs;
    return {
      count: needed,
      regrowths: isRegrowth
        ? Math.min(regrowthsMax, regrowths + 1)
        : Math.max(0, regrowths - Number(shrankAt > -Infinity)),
      shrankAt: -Infinity,
      trial: { from: count, perSecond, at: now },
    };
  }
  // What is kept has room to spare, so that the next peak of the same load changes nothing.
  const withHeadroom = (peak: number): number => Math.floor(1.25 * peak);
  if (withHeadroom(needed) > 0.8 * count) return { ...size, surplus: undefined };
  const { since = now, peaks = [] } = size.surplus ?? {};
  const higherPeaks = peaks.filter((peak) => peak.count > needed && now - peak.at < holdMs);
  const surplus = { since, peaks: [...higherPeaks, { count: needed, at: now }] };
  const enough = withHeadroom(surplus.peaks[0]!.count);
  if (now - since < holdMs || enough > 0.8 * count) return { ...size, surplus };
  return { ...size, count: enough, surplus, shrankAt: now };
}

function evaluateTrial(size: RoleSize, { now, perSecond, lagMs, isStoreBound }: RoleNeed): RoleSize {
  const { trial, ceiling } = size;
  if (ceiling && (now > ceiling.until || !isStoreBound)) return { ...size, ceiling: undefined };
  if (!trial || now - trial.at < lagMs) return size;
  const isNoGain = isStoreBound && perSecond < 1.1 * trial.perSecond;
  return { ...size, trial: undefined, ceiling: isNoGain ? { count: trial.from, until: now + ceilingMs } : undefined };
}
