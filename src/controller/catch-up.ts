// The scheduler's decisions: which times of a schedule get a run, and which are skipped or missed.
import type { DecisionRecord } from "../store/cluster.ts";
import type { OmittedTimes } from "../store/schedules.ts";
import { plural } from "../values/units.ts";
import type { CronSchedule } from "../workflow/graph.ts";
import { nextTime, hasSteadyPace } from "../workflow/schedule.ts";

/** A time that was missed by less than this, as in a restart, does not count as missed. */
const graceMs = 60_000;
const startsMax = 100;
/** Counting the missed times of a long outage further would hold up the controller. */
const countedMax = 1000;
const omittedMax = 50;

function timesBetween(schedule: CronSchedule, after: number, upTo: number, countMax: number): number[] {
  const times: number[] = [];
  for (
    let time = nextTime(schedule, after);
    time !== undefined && time <= upTo && times.length < countMax;
    time = nextTime(schedule, time)
  )
    times.push(time);
  return times;
}

/** Looks ever further back, so a year of downtime costs no more than a day. */
function lastTime(schedule: CronSchedule, after: number, upTo: number): number[] {
  for (let windowMs = 1000; ; windowMs *= 2) {
    const times = timesBetween(schedule, Math.max(after, upTo - windowMs), upTo, Infinity);
    if (times.length > 0 || upTo - windowMs <= after) return times.slice(-1);
  }
}

/** The times in a span, as one entry or none. */
function omittedBetween(
  schedule: CronSchedule,
  after: number,
  upTo: number,
  reason: OmittedTimes["reason"],
): OmittedTimes[] {
  const times = timesBetween(schedule, after, upTo, countedMax + 1);
  if (times.length === 0) return [];
  if (times.length <= countedMax) return [{ reason, first: times[0]!, last: times.at(-1)!, count: times.length }];
  return [{ reason, first: times[0]!, last: lastTime(schedule, after, upTo)[0]!, count: countedMax, more: true }];
}

/**
 * Which times of a schedule get a run now, and which never will. All up to `through` have been dealt with, and the
 * answer says how far that now reaches. `busy`: the run of the last time is unfinished.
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
  const times = recent.length > 0 || schedule.catchUp === "none" ? recent : lastTime(schedule, through, now);
  const wanted = oneAtATime && !isRunning ? times.slice(-1) : times;
  const missedThrough = wanted.length > 0 ? wanted[0]! - 1 : now;
  const missed = omittedBetween(schedule, through, missedThrough, "missed");
  if (!oneAtATime || !isRunning) return { start: wanted, omitted: missed, through: now };
  return { start: [], omitted: [...missed, ...omittedBetween(schedule, missedThrough, now, "skipped")], through: now };
}

/**
 * Whether a time that has had its run gets another, when it comes again because the clock was set back. As with
 * daylight saving, a time of day runs once and a steady schedule keeps its pace. After a small step, a second
 * run would follow the first too closely, and waiting costs little.
 */
export function mayRepeat(schedule: CronSchedule, time: number, setBackMs: number): boolean {
  const intervalMs = (nextTime(schedule, time) ?? Infinity) - time;
  return hasSteadyPace(schedule) && setBackMs >= Math.max(graceMs, intervalMs / 2);
}

/** Adds times to a schedule's bounded list. Times that are skipped for one run share an entry, which is then `extended`. */
export function addOmitted(list: OmittedTimes[], times: OmittedTimes): { list: OmittedTimes[]; extended: boolean } {
  const last = list.at(-1);
  if (!times.run || last?.run !== times.run) return { list: [...list, times].slice(-omittedMax), extended: false };
  return { list: list.with(-1, { ...last, last: times.last, count: last.count + times.count }), extended: true };
}

/** For `flyball why` and the logs. */
export function describeOmitted(name: string, { reason, first, count, more, run }: OmittedTimes): DecisionRecord {
  if (reason === "skipped")
    return { kind: "skip-schedule", text: `"${name}" skips a scheduled run, since ${run} is unfinished` };
  const times = `${more ? "more than " : ""}${plural(count, "scheduled time")}`;
  return { kind: "miss-schedule", text: `"${name}" missed ${times} from ${new Date(first).toISOString()} on` };
}
