// Decides which times of a schedule get a run. A time that gets none is omitted: it is "skipped" if the previous run is
// unfinished, and "missed" if it passed while no node was up. The code is pure, and schedule-step.ts calls it. Two options
// of the schedule apply. `catchUp` says which past times still get a run ("all", the "last" or "none"), and `overlap`
// says whether a run may start while the previous run is unfinished.
import type { DecisionRecord } from "../store/cluster.ts";
import type { OmittedTimes } from "../store/schedules.ts";
import { plural } from "../values/units.ts";
import type { CronSchedule } from "../workflow/graph.ts";
import { nextTime, hasSteadyPace } from "../workflow/schedule.ts";

/** A time that is late by less than this, as after a restart, still gets its run and does not count as missed. */
export const graceMs = 60_000;
/** The most runs that one heartbeat starts for a schedule. The rest follow with later heartbeats. */
const startsMax = 100;
/**
 * Omitted times are counted only up to this number, because counting all of a long outage would delay the controller.
 */
const countedMax = 1000;
/** The most entries that a schedule keeps about its skipped and missed times. */
const omittedMax = 50;

type OmitReason = OmittedTimes["reason"];

function timesBetween(schedule: CronSchedule, after: number, upTo: number, countMax: number): number[] {
  const times: number[] = [];
  for (let time = nextTime(schedule, after); time !== undefined && time <= upTo; time = nextTime(schedule, time)) {
    if (times.length >= countMax) break;
    times.push(time);
  }
  return times;
}

/**
 * Returns the schedule's last time in the range, as a list of one time or none. The search looks back twice as far at
 * each try, so it stays quick after a long outage.
 */
function lastTime(schedule: CronSchedule, after: number, upTo: number): number[] {
  for (let windowMs = 1000; ; windowMs *= 2) {
    const times = timesBetween(schedule, Math.max(after, upTo - windowMs), upTo, Infinity);
    if (times.length > 0 || upTo - windowMs <= after) return times.slice(-1);
  }
}

/**
 * Summarizes the schedule's times in the range as one entry. A range with no time gives no entry. `more` says that
 * there were more times than `count`.
 */
function omittedIn(schedule: CronSchedule, after: number, upTo: number, reason: OmitReason): OmittedTimes[] {
  const times = timesBetween(schedule, after, upTo, countedMax + 1);
  if (times.length === 0) return [];
  if (times.length <= countedMax) return [{ reason, first: times[0]!, last: times.at(-1)!, count: times.length }];
  return [{ reason, first: times[0]!, last: lastTime(schedule, after, upTo)[0]!, count: countedMax, more: true }];
}

/**
 * Decides which times of a schedule get a run now, and which never will. All times up to `through` have been handled
 * before, and the result has the new `through`. `isRunning` says that the schedule's last run is unfinished.
 */
export function dueTimes(
  schedule: CronSchedule,
  through: number,
  now: number,
  isRunning: boolean,
): { start: number[]; omitted: OmittedTimes[]; through: number } {
  const oneAtATime = schedule.overlap === "skip";
  if (schedule.catchUp === "all") {
    // No time may be dropped, so runs that must not overlap follow each other.
    const start = timesBetween(schedule, through, now, !oneAtATime ? startsMax : isRunning ? 0 : 1);
    return { start, omitted: [], through: start.at(-1) ?? through };
  }
  const recent = timesBetween(schedule, Math.max(through, now - graceMs), now, Infinity);
  // If no time is recent, `catchUp: "last"` still runs the latest of the older times.
  const times = recent.length > 0 || schedule.catchUp === "none" ? recent : lastTime(schedule, through, now);
  const wanted = oneAtATime && !isRunning ? times.slice(-1) : times;
  const missedThrough = wanted.length > 0 ? wanted[0]! - 1 : now;
  const missed = omittedIn(schedule, through, missedThrough, "missed");
  if (!oneAtATime || !isRunning) return { start: wanted, omitted: missed, through: now };
  return { start: [], omitted: [...missed, ...omittedIn(schedule, missedThrough, now, "skipped")], through: now };
}

/**
 * Whether a time gets a second run when it comes again because the clock was set back. The rule is the same as for
 * daylight saving: a time of day runs once, and a schedule such as "every 5 minutes" keeps its interval
 * (`hasSteadyPace`). If the clock went back only a little, no time is repeated, because the second run would come too
 * soon after the first.
 */
export function mayRepeat(schedule: CronSchedule, time: number, setBackMs: number): boolean {
  const intervalMs = (nextTime(schedule, time) ?? Infinity) - time;
  return hasSteadyPace(schedule) && setBackMs >= Math.max(graceMs, intervalMs / 2);
}

/**
 * Adds times to a schedule's list of omitted times. Times that were skipped because of the same run share one entry,
 * and `extended` says that such an entry has grown.
 */
export function addOmitted(list: OmittedTimes[], times: OmittedTimes): { list: OmittedTimes[]; extended: boolean } {
  const last = list.at(-1);
  if (!times.run || last?.run !== times.run) return { list: [...list, times].slice(-omittedMax), extended: false };
  return { list: list.with(-1, { ...last, last: times.last, count: last.count + times.count }), extended: true };
}

/** Describes the omitted times for `flyball why` and the logs. */
export function describeOmitted(name: string, { reason, first, count, more, run }: OmittedTimes): DecisionRecord {
  if (reason === "skipped")
    return { kind: "skip-schedule", text: `"${name}" skips a scheduled run, because ${run} is unfinished` };
  const times = `${more ? "more than " : ""}${plural(count, "scheduled time")}`;
  return { kind: "miss-schedule", text: `"${name}" missed ${times} from ${new Date(first).toISOString()} on` };
}
