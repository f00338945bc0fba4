// Decides how many navigators or dispatchers (slots that run tasks) a pool has, given a need that keeps changing. The
// count grows at once and shrinks late (hysteresis). The code is pure, and model.ts, which estimates the need, calls it
// once for each of the two roles.

/** The state of one role, which is kept between decisions. */
export interface RoleSize {
  count: number;
  /**
   * Present while the role is clearly too large. `peaks` has each recent need that is higher than all needs after it,
   * so the first entry is the recent maximum.
   */
  surplus?: { since: number; peaks: { count: number; at: number }[] };
  /** How often the role had to grow again soon after it shrank. Each time triples the wait before it shrinks. */
  regrowths: number;
  shrankAt: number;
  /** The count and the rate before the last growth, until it is known whether that growth helped. */
  trial?: { from: number; perSecond: number; at: number };
  /**
   * A temporary upper bound. It is set when a higher count did not raise the rate, because the store was the
   * bottleneck.
   */
  ceiling?: { count: number; until: number };
}

/** The inputs of one decision about one role. */
export interface RoleNeed {
  now: number;
  /** The count that the load needs, and the highest count that the pool allows. */
  count: number;
  countMax: number;
  perSecond: number;
  /** How long a change takes to show in `perSecond`, the rate at which the role finishes its work. */
  lagMs: number;
  /** Work is waiting, and the nodes spend most of their time on the store. */
  isStoreBound: boolean;
  /** How long the role must have been too large before it shrinks. */
  holdMs: number;
}

/**
 * How long a ceiling lasts. A shorter time notices sooner that the store can do more, but causes more useless growth.
 */
const ceilingMs = 60_000;
const regrowthsMax = 3;

export function initialSize(count: number): RoleSize {
  return { count, regrowths: 0, shrankAt: -Infinity };
}

/** Returns the role's next size. */
export function resizeRole(before: RoleSize, need: RoleNeed): RoleSize {
  const { now, perSecond } = need;
  const size = evaluateTrial({ ...before, count: Math.min(before.count, need.countMax) }, need);
  const { count, regrowths, shrankAt } = size;
  const needed = Math.max(1, Math.min(need.count, need.countMax, size.ceiling?.count ?? Infinity));
  const holdMs = need.holdMs * 3 ** regrowths;
  if (needed > count) {
    // While the store is busy, the role does not grow again until it is known whether the last growth helped.
    if (size.trial && need.isStoreBound) return { ...size, surplus: undefined };
    // Growing soon after a shrink (within six times `holdMs`) shows that the shrink was a mistake, so `regrowths`
    // rises. Growing long after a shrink lowers it again.
    const change = now - shrankAt < 6 * holdMs ? 1 : shrankAt > -Infinity ? -1 : 0;
    const mistakes = Math.max(0, Math.min(regrowthsMax, regrowths + change));
    return { count: needed, regrowths: mistakes, shrankAt: -Infinity, trial: { from: count, perSecond, at: now } };
  }
  // The role keeps 25% more than it needs, so that the next peak of the same load changes nothing. It shrinks only if
  // that saves at least 20%.
  const withHeadroom = (peak: number): number => Math.floor(1.25 * peak);
  if (withHeadroom(needed) > 0.8 * count) return { ...size, surplus: undefined };
  const { since = now, peaks = [] } = size.surplus ?? {};
  const higherPeaks = peaks.filter((peak) => peak.count > needed && now - peak.at < holdMs);
  const surplus = { since, peaks: [...higherPeaks, { count: needed, at: now }] };
  const enough = withHeadroom(surplus.peaks[0]!.count);
  if (now - since < holdMs || enough > 0.8 * count) return { ...size, surplus };
  return { ...size, count: enough, surplus, shrankAt: now };
}

/** Checks whether the last growth raised the rate by 10%, and sets a ceiling if the store prevented that. */
function evaluateTrial(size: RoleSize, { now, perSecond, lagMs, isStoreBound }: RoleNeed): RoleSize {
  const { trial, ceiling } = size;
  if (ceiling && (now > ceiling.until || !isStoreBound)) return { ...size, ceiling: undefined };
  if (!trial || now - trial.at < lagMs) return size;
  const isNoGain = isStoreBound && perSecond < 1.1 * trial.perSecond;
  return { ...size, trial: undefined, ceiling: isNoGain ? { count: trial.from, until: now + ceilingMs } : undefined };
}
