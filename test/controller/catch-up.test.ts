import { expect, test } from "vitest";
import { addOmitted, describeOmitted, dueTimes, mayRepeat } from "../../src/controller/catch-up.ts";
import { readSchedule } from "../../src/workflow/schedule.ts";

const [minute, hour] = [60_000, 3_600_000];
const schedule = (cron, options = {}) => readSchedule({ cron, timezone: "UTC", ...options }, "schedule");
const missed = (first, last, count) => ({ reason: "missed", first: first * hour, last: last * hour, count });

test.each([
  [{}, false, { start: [5 * hour], omitted: [missed(1, 4, 4)], through: 5.5 * hour }],
  [{ catchUp: "none" }, false, { start: [], omitted: [missed(1, 5, 5)], through: 5.5 * hour }],
  [{}, true, { start: [], omitted: [missed(1, 4, 4), { ...missed(5, 5, 1), reason: "skipped" }], through: 5.5 * hour }],
  [{ catchUp: "all" }, false, { start: [hour], omitted: [], through: hour }],
  [{ catchUp: "all" }, true, { start: [], omitted: [], through: 0 }],
])(
  "after five hours of downtime, an hourly schedule with %j accounts for each time (running: %s)",
  (options, isRunning, due) => {
    expect(dueTimes(schedule("0 * * * *", options), 0, 5.5 * hour, isRunning)).toEqual(due);
  },
);

test("a long outage starts at most 100 runs at a time, and its missed times are counted only up to 1,000", () => {
  const all = dueTimes(schedule("* * * * *", { catchUp: "all", overlap: "allow" }), 0, 100 * hour, true);
  expect([all.start.length, all.through]).toEqual([100, 100 * minute]);
  const { start, omitted } = dueTimes(schedule("* * * * *"), 0, 100 * hour, false);
  expect(start).toEqual([100 * hour]);
  expect(omitted).toEqual([{ reason: "missed", first: minute, last: 100 * hour - minute, count: 1000, more: true }]);
  expect(describeOmitted("w", omitted[0]).text).toBe(
    '"w" missed more than 1,000 scheduled times from 1970-01-01T00:01:00.000Z on',
  );
});

test.each([
  ["0 * * * *", 30 * minute, true],
  ["0 * * * *", 29 * minute, false],
  ["* * * * * *", 59_000, false],
  ["0 0 * * *", 24 * hour, false],
])("whether a time of %j runs again after the clock went back by %i ms", (cron, setBackMs, repeats) => {
  expect(mayRepeat(schedule(cron), 24 * hour, setBackMs)).toBe(repeats);
});

test("times that are skipped for one run share an entry, and only the last 50 entries are kept", () => {
  const skipped = (time, run) => ({ reason: "skipped", first: time, last: time, count: 1, run });
  expect(addOmitted([skipped(1, "a")], skipped(2, "a"))).toEqual({
    list: [{ ...skipped(1, "a"), last: 2, count: 2 }],
    extended: true,
  });
  const full = Array.from({ length: 50 }, (_, n) => missed(n, n, 1));
  for (const entry of [skipped(1, "b"), missed(50, 50, 1)])
    expect(addOmitted(full, entry)).toEqual({ list: [...full.slice(1), entry], extended: false });
  expect(describeOmitted("w", skipped(1, "a"))).toEqual({
    kind: "skip-schedule",
    text: '"w" skips a scheduled run, because a is unfinished',
  });
});
