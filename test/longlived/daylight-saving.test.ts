import { expect, test } from "vitest";
import { SeededRandom } from "../../sim/random.ts";
import { nextTime, readSchedule } from "../../src/workflow/schedule.ts";

const minuteMs = 60_000;

function timesOf(cron, timezone, from, to) {
  const schedule = readSchedule({ cron, timezone }, "schedule");
  const times = [];
  for (let time = nextTime(schedule, from); time <= to; time = nextTime(schedule, time)) times.push(time);
  return times;
}

test.each([
  ["30 2,14 * * *", "Europe/Zurich", "2027-03-28", ["01:00", "12:30"]],
  ["30 2,14 * * *", "Europe/Zurich", "2027-10-31", ["00:30", "13:30"]],
  ["30 2-14/12 * * *", "Europe/Zurich", "2027-03-28", ["01:00", "12:30"]],
  ["0,30 2 * * *", "Europe/Zurich", "2027-10-31", ["00:00", "00:30"]],
  ["*/30 2 * * *", "Europe/Zurich", "2027-10-31", ["00:00", "00:30", "01:00", "01:30"]],
  ["*/30 2 * * *", "Europe/Zurich", "2027-03-28", ["01:00"]],
  ["30 23 * * *", "America/Nuuk", "2027-03-28", ["01:00"]],
  ["0 */12 * * *", "America/Santiago", "2027-09-05", ["04:00", "15:00"]],
])("%s in %s runs on %s at %j UTC", (cron, timezone, day, expected) => {
  const times = timesOf(cron, timezone, Date.parse(day) - 1, Date.parse(`${day}T20:00Z`));
  expect(times.map((time) => new Date(time).toISOString().slice(11, 16))).toEqual(expected);
});

/** Returns the local time at each minute around the day, as minutes since 1970. */
function wallClock(timeZone, day) {
  const format = new Intl.DateTimeFormat("sv", { timeZone, dateStyle: "short", timeStyle: "short" });
  return Array.from({ length: 48 * 60 }, (_, index) => {
    const time = Date.parse(day) + (index - 18 * 60) * minuteMs;
    return { time, shown: Date.parse(`${format.format(time).replace(" ", "T")}Z`) / minuteMs };
  });
}

/** A slow but simple reference for the schedule's times: it checks the local time minute by minute. */
function oracle(clock, { minutes, hours, weekdays }, steady) {
  const matches = (shown) =>
    minutes.includes(shown % 60) &&
    hours.includes(Math.floor(shown / 60) % 24) &&
    weekdays.includes((Math.floor(shown / 1440) + 4) % 7);
  let reached = clock[0].shown;
  return clock.slice(1).flatMap(({ time, shown }) => {
    let due = steady && matches(shown);
    while (reached < shown) if (matches(++reached) && hours.length < 24) due = true;
    return due ? [time] : [];
  });
}

/** A random field of a cron line, with the values that it stands for. */
function field(random, size, likely) {
  const all = Array.from({ length: size }, (_, value) => value);
  const [a, b] = [random.pick(likely), random.pick(all)];
  const [low, high, step] = [Math.min(a, b), Math.max(a, b), random.pick(size === 60 ? [15, 20, 45] : [2, 3, 6])];
  return random.pick([
    [`${a}`, [a]],
    [`${low},${high}`, [low, high]],
    [`${low}-${high}`, all.slice(low, high + 1)],
    [`${low}-${high}/${step}`, all.slice(low, high + 1).filter((value) => (value - low) % step === 0)],
    [`*/${step}`, all.filter((value) => value % step === 0)],
    size === 60 ? ["0,30", [0, 30]] : ["*", all],
  ]);
}

test.each([
  ["Europe/Zurich", "2027-03-28"],
  ["Europe/Zurich", "2027-10-31"],
  ["America/St_Johns", "2027-11-07"],
  ["Australia/Lord_Howe", "2027-04-04"],
  ["Australia/Lord_Howe", "2027-10-03"],
  ["America/Santiago", "2027-04-04"],
  ["America/Santiago", "2027-09-05"],
  ["America/Nuuk", "2027-03-28"],
  ["Antarctica/Troll", "2027-10-31"],
  ["Pacific/Apia", "2011-12-30"],
])("random cron lines are due at the same times as in a minute-by-minute check, in %s around %s", (timezone, day) => {
  const random = new SeededRandom(Date.parse(day) / 86_400_000 + timezone.length);
  const clock = wallClock(timezone, day);
  const [first, last] = [clock[0], clock.at(-1)];
  expect(last.shown - first.shown).not.toBe(clock.length - 1);
  for (let round = 0; round < 20; round++) {
    const [minute, minutes] = field(random, 60, [0, 15, 30, 59]);
    const [hour, hours] = field(random, 24, [23, 0, 1, 2, 3]);
    const [weekday, weekdays] = field(random, 7, [6, 0]);
    const cron = `${minute} ${hour} * * ${weekday}`;
    const expected = oracle(clock, { minutes, hours, weekdays }, hours.length === 24 || minute.includes("/"));
    // A controller asks at any moment, and not only at the times of the schedule.
    const schedule = readSchedule({ cron, timezone }, "schedule");
    const change = clock.find(({ shown }, index) => index > 0 && shown !== clock[index - 1].shown + 1).time;
    for (const after of [first.time, change - 1, change, change + random.between(1, 120 * minuteMs)]) {
      const later = expected.filter((time) => time > after);
      expect(Math.min(nextTime(schedule, after), last.time + 1), `${cron} after ${after}`).toBe(
        later[0] ?? last.time + 1,
      );
    }
    const [from, to] = [change - 150 * minuteMs, change + 150 * minuteMs];
    expect(timesOf(cron, timezone, from, to), cron).toEqual(expected.filter((time) => time > from && time <= to));
  }
});
