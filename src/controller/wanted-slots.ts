// Computes how many slots a pool could use, for an autoscaler. The number is the highest recent need, so it rises
// quickly and falls slowly. It is pure, and model.ts, which estimates the need, calls it.
import { formatCount } from "../values/units.ts";

/**
 * The number of slots that the tasks needed at one moment, whether or not the pool had that many slots. `reason`
 * explains the number in `flyball why`.
 */
interface WantedSample {
  count: number;
  at: number;
  reason: string;
}

export interface WantedHistory {
  last?: WantedSample;
  recent: WantedSample[];
}

/**
 * A need for more slots than the pool has counts only if it is seen twice in a row. The first estimate in a burst is
 * often too high, because nothing is measured yet and each task counts as a whole slot.
 */
function confirmWanted(sample: WantedSample, last: WantedSample | undefined, slots: number): WantedSample {
  if (sample.count <= Math.max(slots, last?.count ?? 0)) return sample;
  if (last && last.count > slots) return last;
  return { ...sample, count: slots, reason: `the need for ${formatCount(sample.count)} slots did not last` };
}

/** Adds a sample, and drops the samples that are older than `holdMs`. `slots` is how many slots the pool has. */
export function recordWanted(past: WantedHistory, sample: WantedSample, slots: number, holdMs: number): WantedHistory {
  const recent = past.recent.filter(({ at }) => sample.at - at < holdMs);
  return { last: sample, recent: [...recent, confirmWanted(sample, past.last, slots)] };
}

export function highestWanted({ recent }: WantedHistory, now: number): WantedSample {
  const sample = recent.reduce((highest, one) => (one.count >= highest.count ? one : highest));
  const seconds = Math.round((now - sample.at) / 1000);
  return seconds < 2 ? sample : { ...sample, reason: `${sample.reason} (${seconds} s ago)` };
}
