import { formatCount } from "../values/units.ts";

/** The dispatchers that the model would have had at one moment if slots were free. */
interface Want {
  count: number;
  at: number;
  reason: string;
}

/** The figure for an autoscaler, which rises soon and falls late. */
export interface Wants {
  last?: Want;
  held: Want[];
}

/** As a burst begins, nothing is measured and each task counts as a slot. So a want beyond the pool must be seen twice. */
function confirmed(want: Want, last: Want | undefined, slots: number): Want {
  if (want.count <= Math.max(slots, last?.count ?? 0)) return want;
  if (last && last.count > slots) return last;
  return { ...want, count: slots, reason: `a need for ${formatCount(want.count)} did not last` };
}

export function noteWant({ last, held }: Wants, want: Want, slots: number, holdMs: number): Wants {
  return { last: want, held: [...held.filter(({ at }) => want.at - at < holdMs), confirmed(want, last, slots)] };
}

export function highestWant({ held }: Wants, now: number): Want {
  const want = held.reduce((highest, one) => (one.count >= highest.count ? one : highest));
  const seconds = Math.round((now - want.at) / 1000);
  return seconds < 2 ? want : { ...want, reason: `${seconds} s ago ${want.reason}` };
}
