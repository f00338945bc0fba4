import type { Schedule } from "../workflow/graph.ts";
import { nextTime } from "../workflow/schedule.ts";

/** A time that was missed by less than this, as in a restart, does not count as missed. */
export const graceMs = 60_000;
const startsMax = 100;

function timesBetween(schedule: Schedule, after: number, upTo: number, most: number): number[] {
  const times: number[] = [];
  for (
    let time = nextTime(schedule, after);
    time !== undefined && time <= upTo && times.length < most;
    time = nextTime(schedule, time)
  )
    times.push(time);
  return times;
}

/** Looks ever further back, so a year of downtime costs no more than a day. */
function lastTime(schedule: Schedule, after: number, upTo: number): number[] {
  for (let windowMs = 1000; ; windowMs *= 2) {
    const times = timesBetween(schedule, Math.max(after, upTo - windowMs), upTo, Infinity);
    if (times.length > 0 || upTo - windowMs <= after) return times.slice(-1);
  }
}

/**
 * Which times of a schedule get a run now. All up to `through` have been dealt with, and the answer says how far that
 * now reaches. `busy`: the run of the last time is unfinished.
 */
export function due(
  schedule: Schedule,
  through: number,
  now: number,
  busy: boolean,
): { start: number[]; through: number } {
  const oneAtATime = schedule.overlap === "skip";
  if (schedule.catchUp === "all") {
    // No time may be dropped, so runs that must not overlap follow each other.
    const start = timesBetween(schedule, through, now, !oneAtATime ? startsMax : busy ? 0 : 1);
    return { start, through: start.at(-1) ?? through };
  }
  const recent = timesBetween(schedule, Math.max(through, now - graceMs), now, Infinity);
  const times = recent.length > 0 || schedule.catchUp === "none" ? recent : lastTime(schedule, through, now);
  return { start: !oneAtATime ? times : busy ? [] : times.slice(-1), through: now };
}
