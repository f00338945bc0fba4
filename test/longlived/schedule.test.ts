import { expect, test } from "vitest";
import { InputError } from "../../dist/values/errors.js";
import { readOverview } from "../../src/client/overview.ts";
import { dueTimes } from "../../src/controller/catch-up.ts";
import { listSchedules } from "../../src/client/schedule-views.ts";
import { Scheduler } from "../../src/controller/scheduler.ts";
import { workflow } from "../../src/index.ts";
import { definitionOf } from "../../src/workflow/definition.ts";
import { readSchedule } from "../../src/workflow/schedule.ts";
import { describeStores, slow } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { until } from "../support/until.ts";
import { startUi } from "../ui/support.ts";

/** Returns the times that get a run when the controller checks the schedule at each of `checks`. */
function started(options, checks, busy = false) {
  const schedule = readSchedule({ timezone: "America/New_York", ...options }, "schedule");
  const [first, ...rest] = checks.map((check) => new Date(check).getTime());
  let through = first;
  return rest.flatMap((now) => {
    const answer = dueTimes(schedule, through, now, busy);
    through = answer.through;
    return answer.start.map((time) => new Date(time).toISOString().slice(5, 16));
  });
}

const everyTenMinutes = (from, hours) =>
  Array.from({ length: 6 * hours + 1 }, (_, n) => Date.parse(from) + n * 600_000);

test("when the clocks go forward, a time that does not exist runs once, at the change", () => {
  expect(started({ cron: "30 2 * * *" }, everyTenMinutes("2027-03-13T00:00Z", 72))).toEqual([
    "03-13T07:30",
    "03-14T07:00",
    "03-15T06:30",
  ]);
});

test("when the clocks go back, a daily time runs once, and an hourly one in both hours", () => {
  expect(started({ cron: "30 1 * * *" }, everyTenMinutes("2027-11-06T00:00Z", 72))).toEqual([
    "11-06T05:30",
    "11-07T05:30",
    "11-08T06:30",
  ]);
  expect(started({ cron: "0 * * * *" }, everyTenMinutes("2027-11-07T04:10Z", 3))).toEqual([
    "11-07T05:00",
    "11-07T06:00",
    "11-07T07:00",
  ]);
});

test("after a day of downtime, the catch-up rule says which times run", () => {
  const checks = ["2027-01-01T00:30Z", "2027-01-02T00:30Z", "2027-01-02T00:31Z"];
  const hours = (options) => started({ cron: "0 */8 * * *", timezone: "UTC", ...options }, checks);
  expect(hours({})).toEqual(["01-02T00:00"]);
  expect(hours({ catchUp: "none" })).toEqual([]);
  expect(hours({ catchUp: "all", overlap: "allow" })).toEqual(["01-01T08:00", "01-01T16:00", "01-02T00:00"]);
  expect(hours({ catchUp: "all" })).toEqual(["01-01T08:00", "01-01T16:00"]);
  expect(started({ cron: "* * * * * *" }, ["2020-01-01T00:00Z", "2027-01-01T00:00Z"])).toEqual(["01-01T00:00"]);
});

test("a restart across the time misses nothing, and a time is skipped while a run is unfinished", () => {
  const checks = ["2027-01-01T05:59:50Z", "2027-01-01T06:00:20Z"];
  const options = { cron: "0 6 * * *", timezone: "UTC", catchUp: "none" };
  expect([started(options, checks), started(options, checks, true)]).toEqual([["01-01T06:00"], []]);
  expect(started({ ...options, overlap: "allow" }, checks, true)).toEqual(["01-01T06:00"]);
});

describeStores("a schedule", (store) => {
  test("gives one run for each time on three nodes, through the death of the controller", slow, async () => {
    const p = project(
      `export default workflow("tick", { schedule: { cron: "* * * * * *", overlap: "allow", input: 7n } },
        (flow, input) => flow.task("t", { input }, ({ input }, ctx) => note(ctx.runId, input)));`,
      { store: store() },
    );
    const first = await p.node();
    await Promise.all([p.node(), p.node()]);
    const before = (await p.noted("tick@", 2)).length;
    await first.kill();
    await p.noted("tick@", before + 3);
    const { runs } = await p.json(["status", "--limit", "1000"]);
    const seconds = runs.map(({ id }) => Date.parse(id.slice("tick@".length)) / 1000).sort((a, b) => a - b);
    expect(seconds).toEqual(seconds.map((_, index) => seconds[0] + index));
    expect(p.journal()[0]).toMatch(/^tick@\d{4}-.*:\d\dZ 7$/);
  });
});

test("by default a time is skipped while the last run is unfinished, and why says so", async () => {
  const p = project(
    `export default workflow("tick", { schedule: { cron: "* * * * * *" } }, (flow) => flow.signal("never"));`,
  );
  const { store } = await p.open({ slots: 1 });
  await until("a skip", async () => (await store.history.decisions(9)).some(({ kind }) => kind === "skip-schedule"));
  const [why, status, schedules] = await Promise.all([
    p.cli(["why"]),
    readOverview(store, {}, 9),
    p.cli(["schedules", "tick"]),
  ]);
  expect(why.stdout).toContain('"tick" skips a scheduled run');
  expect(status.counts).toEqual({ running: 1 });
  expect(schedules.stdout).toMatch(/^tick +\d+ .* skipped, because tick@\S+ was unfinished$/m);
});

test(
  "a run in doubt does not stop its schedule, and is listed and logged like a run that owes an undo",
  slow,
  async () => {
    const p = project(`
    export const bill = workflow("bill", { schedule: { cron: "* * * * * *" } }, (flow) => flow.task("bill", {}, (_, ctx) => {
      const first = !fs.existsSync(here + "/journal");
      note(ctx.runId);
      if (first) process.exit(1);
    }, { effect: "at-most-once" }));
    export const refund = workflow("refund", (flow) => {
      const charge = flow.task("charge", {}, () => 1, { undo: () => { if (!released("bank")) throw new Error("closed"); } });
      flow.task("ship", { charge }, () => { throw new Error("lost"); });
    });`);
    const [node, ui] = await Promise.all([p.node(["flow.ts", "--slots", "1"]), startUi(p)]);
    const [inDoubt] = await p.noted("bill@", 3);
    await ui.post("/runs", { workflow: "refund", id: "r" });
    await node.says(`1 run is in doubt: ${inDoubt}.`);
    await node.says("1 run is left with an owed undo: r.");
    await ui.reaches("r", "failed");
    expect((await ui.read("/cluster")).attention).toEqual({
      stranded: { count: 0, runs: [] },
      inDoubt: { count: 1, runs: [{ id: inDoubt, workflow: "bill" }] },
      owesUndo: { count: 1, runs: [{ id: "r", workflow: "refund" }] },
      onFailureFailed: { count: 0, runs: [] },
    });
    expect((await ui.read("/schedules")).schedules).toMatchObject([{ workflow: "bill", cron: "* * * * * *" }]);
    expect((await p.cli(["status"])).stdout).toContain(
      "Needs a person: 1 left with an owed undo\n- r (refund). See: flyball why r",
    );
    p.release("bank");
    await ui.post("/runs/r/retry", {});
    await until("the undo", async () => (await ui.read("/cluster")).attention.owesUndo.count === 0);
    expect(node.stderr.match(/See: flyball status/g)).toHaveLength(2);
  },
);

test("a scheduled input that does not fit is refused at load", async () => {
  const p = project(
    `import { z } from "zod"; export default workflow("w", { input: z.number(), schedule: { cron: "@daily", input: "x" } }, () => {});`,
  );
  const opened = p.open();
  await expect(opened).rejects.toThrow(InputError);
  await expect(opened).rejects.toThrow('the scheduled input of "w" does not fit');
});

test("a schedule is that of a node's highest version, and outlasts a deploy that is rolled back", async () => {
  const { store } = await project().connect();
  const [one, two, three] = ["0 4 * * *", "0 6 * * *", "0 9 * * *"].map((cron, index) =>
    definitionOf(workflow("w", { version: index + 1, schedule: { cron } }, () => {})),
  );
  await store.runs.saveGraphs([one, two, three]);
  const scheduler = new Scheduler(store);
  const member = (...all) => ({
    pool: 0,
    joinedAt: 0,
    seenAt: 0,
    info: { slots: 1, graphs: all.map(({ hash }) => hash) },
  });
  const tick = (time, ...more) =>
    scheduler.tick({ now: Date.parse(`2027-01-${time}Z`), members: [member(two, one), ...more] });
  await tick("01T11:00");
  await tick("01T12:00", member(three));
  await tick("01T13:00");
  await tick("02T06:00:01");
  expect((await store.history.runs({}, 9)).map(({ id, graph }) => [id, graph])).toEqual([
    ["w@2027-01-02T06:00:00Z", two.hash],
  ]);
});

/** A scheduler on a store whose clock the test sets. No node runs the runs, so they stay unfinished. */
async function scheduled(schedule) {
  const { store } = await project().connect();
  const definition = definitionOf(workflow("w", { schedule }, () => {}));
  await store.runs.saveGraphs([definition]);
  await store.workflows.put([["w", definition.hash]]);
  const members = [{ pool: 0, joinedAt: 0, seenAt: 0, info: { slots: 1, graphs: [definition.hash] } }];
  let scheduler = new Scheduler(store);
  return {
    store,
    members,
    restart: () => (scheduler = new Scheduler(store)),
    async at(...times) {
      for (const time of times) {
        const now = Date.parse(`2027-01-${time}Z`);
        store.clock.now = async () => now;
        await scheduler.tick({ now, members });
      }
    },
    ids: async () => (await store.history.runs({}, 99)).map(({ id }) => id.slice("w@2027-01-".length)).reverse(),
    omitted: async () => (await listSchedules(store)).schedules[0].omitted,
  };
}

test("missed and skipped times are stored, with one entry and one decision for each span", async () => {
  const { store, at, ids, omitted } = await scheduled({ cron: "0 * * * *" });
  await at("01T00:30", "01T04:30", "01T05:00", "01T06:00", "01T07:00");
  expect(await ids()).toEqual(["01T04:00:00Z"]);
  const iso = (hour) => `2027-01-01T0${hour}:00:00.000Z`;
  expect(await omitted()).toEqual([
    { reason: "skipped", first: iso(5), last: iso(7), count: 3, run: "w@2027-01-01T04:00:00Z" },
    { reason: "missed", first: iso(1), last: iso(3), count: 3 },
  ]);
  expect((await store.history.decisions(9)).map(({ kind }) => kind)).toEqual(["miss-schedule", "skip-schedule"]);
});

test("the stored times are bounded, however long and however often no node was up", async () => {
  const { at, omitted } = await scheduled({ cron: "0 * * * * *", catchUp: "none", overlap: "allow" });
  await at(
    ...Array.from({ length: 60 }, (_, n) => `01T${String(Math.floor(n / 3)).padStart(2, "0")}:${n % 3}0`),
    "31T00:00",
  );
  const list = await omitted();
  expect([list.length, list[0], list[1].count]).toEqual([
    50,
    { reason: "missed", first: "2027-01-01T19:21:00.000Z", last: "2027-01-30T23:59:00.000Z", count: 1000, more: true },
    9,
  ]);
});

test("a schedule with a fixed interval keeps its pace when the clock is set back, also over times that have run", async () => {
  const { at, ids, restart } = await scheduled({ cron: "*/20 * * * *", overlap: "allow" });
  await at("01T09:30", "01T09:40", "01T10:00", "01T10:10", "01T09:10", "01T09:20", "01T09:40");
  restart();
  await at("01T09:41", "01T10:00", "01T10:20");
  expect(await ids()).toEqual([
    "01T09:40:00Z",
    "01T10:00:00Z",
    "01T09:20:00Z",
    "01T09:40:00Z-2",
    "01T10:00:00Z-2",
    "01T10:20:00Z",
  ]);
});

test("setting the clock back a little repeats no time", async () => {
  const { at, ids } = await scheduled({ cron: "0 * * * *", overlap: "allow" });
  await at("01T09:59", "01T10:00:01", "01T09:58", "01T10:00:01", "01T11:00");
  expect(await ids()).toEqual(["01T10:00:00Z", "01T11:00:00Z"]);
});

test("a time of day runs once when the clock goes forward and then back, and the days between still run", async () => {
  const { at, ids, restart } = await scheduled({ cron: "0 6 * * *", overlap: "allow" });
  await at("01T05:00", "01T06:00", "03T12:00");
  restart();
  await at("01T05:30", "01T06:00", "02T06:00", "03T06:00", "04T06:00");
  expect(await ids()).toEqual(["01T06:00:00Z", "03T06:00:00Z", "02T06:00:00Z", "04T06:00:00Z"]);
});

test("a controller that wakes with an old view does not conclude that the clock was set back", async () => {
  const { store, members, at, ids } = await scheduled({ cron: "* * * * *", overlap: "allow" });
  await at("01T09:00:30", "01T09:01", "01T09:02", "01T09:03");
  await new Scheduler(store).tick({ now: Date.parse("2027-01-01T09:00:40Z"), members });
  await at("01T09:04");
  expect(await ids()).toEqual(["01T09:01:00Z", "01T09:02:00Z", "01T09:03:00Z", "01T09:04:00Z"]);
});
