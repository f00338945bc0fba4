import { formatCount } from "../values/units.ts";

/** The dispatchers that the model would have had at one moment if slots were free. */
interface WantedSample {
  count: number;
  at: number;
  reason: string;
}

/** The figure for an autoscaler, which rises soon and falls late. */
export interface WantedHistory {
  last?: WantedSample;
  recent: WantedSample[];
}

/** As a burst begins, nothing is measured and each task counts as a slot. So a want beyond the pool must be seen twice. */
function confirmWanted(sample: WantedSample, last: WantedSample | undefined, slots: number): WantedSample {
  if (sample.count <= Math.max(slots, last?.count ?? 0)) return sample;
  if (last && last.count > slots) return last;
  return { ...sample, count: slots, reason: `a need for ${formatCount(sample.count)} did not last` };
}

export function recordWanted(
  { last, recent }: WantedHistory,
  sample: WantedSample,
  slots: number,
  holdMs: number,
): WantedHistory {
  return {
    last: sample,
    recent: [...recent.filter(({ at }) => sample.at - at < holdMs), confirmWanted(sample, last, slots)],
  };
}

export function highestWanted({ recent }: WantedHistory, now: number): WantedSample {
  const sample = recent.reduce((highest, one) => (one.count >= highest.count ? one : highest));
  const seconds = Math.round((now - sample.at) / 1000);
  return seconds < 2 ? sample : { ...sample, reason: `${seconds} s ago ${sample.reason}` };
}
