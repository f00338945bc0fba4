import { expect, test } from "vitest";
import { z } from "zod";
import { Scheduler } from "../../src/controller/scheduler.ts";
import { workflow } from "../../src/index.ts";
import { definitionOf } from "../../src/workflow/definition.ts";
import { describeStores, slow } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { until } from "../support/until.ts";
import { describeInBrowser, expectAccessible, shows } from "../ui/page.ts";
import { startUi } from "../ui/support.ts";

const report = workflow("report", { input: z.object({ to: z.string() }) }, () => {});
const plain = workflow("plain", () => {});
const hourly = { cron: "0 * * * *", overlap: "allow" };

/** An engine and a scheduler on a store whose clock the test sets. No node runs the runs, so they stay unfinished. */
async function withClock(location: string | undefined, ...workflows) {
  const engine = await project(undefined, { store: location }).connect();
  const { store, schedules } = engine;
  let [now, members, scheduler] = [0, [], new Scheduler(store)];
  store.clock.now = async () => now;
  const self = {
    store,
    schedules,
    notices: [],
    setClock: (time: string) => (now = Date.parse(`2027-01-${time}Z`)),
    restart: () => (scheduler = new Scheduler(store, (notice) => self.notices.push(notice))),
    async deploy(...all) {
      const definitions = all.map(definitionOf);
      await store.runs.saveGraphs(definitions);
      await store.workflows.put(definitions.map(({ graph, hash }) => [graph.name, hash]));
      members = [{ pool: 0, joinedAt: 0, seenAt: 0, info: { slots: 1, graphs: definitions.map(({ hash }) => hash) } }];
      self.restart();
    },
    async at(...times: string[]) {
      for (const time of times) await scheduler.tick({ now: self.setClock(time), members });
    },
    runs: async () => (await store.history.runs({}, 9999)).reverse(),
    ids: async () => (await self.runs()).map(({ id }) => id.replace(/2027-01-(.*):00Z/, "$1")),
  };
  self.setClock("01T00:30");
  await self.deploy(...workflows);
  return self;
}

describeStores("a schedule made at run time", (location) => {
  test("loses and repeats no time when it is set again, and starts from now with another line", async () => {
    const { schedules, at, setClock, ids, runs, store } = await withClock(location(), report);
    const options = { ...hourly, input: { to: "ann", password: "x" }, tenant: 7, priority: 2, tags: { a: "b" } };
    await schedules.set("s", report, options);
    setClock("01T01:00:10");
    await schedules.set("s", "report", options);
    await at("01T01:00:11");
    await schedules.set("s", report, options);
    await at("01T01:00:12");
    setClock("01T02:00:01");
    await schedules.set("s", report, { ...options, input: { to: "bob" } });
    await at("01T02:00:02");
    setClock("01T02:40");
    await schedules.set("s", report, { ...options, cron: "30 * * * *" });
    await at("01T02:40", "01T03:00", "01T03:30");
    expect(await ids()).toEqual(["s@01T01:00", "s@01T02:00", "s@01T03:30"]);
    const all = await runs();
    expect(all[0]).toMatchObject({ workflow: "report", tenant: "7", priority: 2, tags: { a: "b" } });
    expect(String(await store.runs.givenInput(all[1].key))).toContain("bob");
    expect((await schedules.list())[0].input).toEqual({ to: "ann" });
  });

  test("starts nothing for the time of a pause, which outlasts set, deploys and restarts", async () => {
    const inFile = (cron) => workflow("w", { schedule: { ...hourly, cron, catchUp: "all" } }, () => {});
    const { schedules, at, setClock, ids, deploy } = await withClock(location(), inFile("0 * * * *"), plain);
    await schedules.set("s", plain, { ...hourly, catchUp: "all" });
    await at("01T00:31", "01T01:00");
    await Promise.all([schedules.pause("s"), schedules.pause("w"), schedules.pause("w")]);
    await schedules.set("s", plain, { ...hourly, catchUp: "all", input: 1 });
    for (const next of [workflow("w", () => {}), inFile("0 */1 * * *")]) {
      await deploy(next, plain);
      await at("01T02:00", "01T03:00");
    }
    expect(await schedules.list()).toMatchObject([
      { id: "s", paused: true, inFile: false },
      { id: "w", paused: true, inFile: true },
    ]);
    setClock("01T04:00:05");
    await Promise.all([schedules.resume("s"), schedules.resume("w")]);
    await at("01T04:00:06", "01T05:00");
    await schedules.delete("s");
    await at("01T06:00");
    expect((await ids()).sort()).toEqual(["s@01T01:00", "s@01T05:00", "w@01T01:00", "w@01T05:00", "w@01T06:00"]);
  });

  test("starts no run if it is paused, or deleted and set again, after the scheduler has read it", async () => {
    const { schedules, at, ids, store } = await withClock(location(), plain);
    await Promise.all(["paused", "deleted", "kept"].map((id) => schedules.set(id, plain, hourly)));
    const { due } = store.schedules;
    store.schedules.due = async (...args) => {
      const page = await due.apply(store.schedules, args);
      await Promise.all([
        schedules.pause("paused"),
        schedules.delete("deleted"),
        schedules.set("deleted", plain, hourly),
      ]);
      return page;
    };
    await at("01T01:00");
    expect(await ids()).toEqual(["kept@01T01:00"]);
  });

  test("is not held up by others that cannot run or that wait, and they say why", async () => {
    const { schedules, at, ids, deploy, store, notices } = await withClock(location(), plain);
    await schedules.set("unserved", report, { ...hourly, input: { to: "ann" } });
    await schedules.set(
      "stream",
      workflow("bad", () => {}),
      { ...hourly, catchUp: "all" },
    );
    await schedules.set("waits", plain, { cron: "* * * * *", catchUp: "all" });
    await schedules.set("good", plain, hourly);
    await deploy(
      plain,
      workflow("bad", (flow) => flow.scan("sum", {}, 0, (sum) => [sum, sum])),
    );
    await at("01T01:00", "01T02:00");
    expect((await ids()).sort()).toEqual(["good@01T01:00", "good@01T02:00", "waits@01T00:31"]);
    expect((await store.schedules.get(["stream"]))[0].state.problem).toContain('"bad" cannot be a run');
    expect(notices).toEqual([expect.stringContaining('the schedule "stream" does not run, because')]);
    expect((await schedules.list({ workflow: "report" }))[0].problem).toBe('no node serves the workflow "report"');
    await deploy(workflow("bad", () => {}));
    await at("01T02:01");
    expect((await ids()).slice(3)).toEqual(["stream@01T01:00", "stream@01T02:00"]);
    expect((await store.schedules.get(["stream"]))[0].state.problem).toBeUndefined();
  });

  test("misses no time behind a backlog, is listed in pages, and follows a clock that is set back", async () => {
    const inFile = workflow("s300", { schedule: hourly }, () => {});
    const { schedules, at, runs, store, setClock } = await withClock(location(), plain, inFile);
    const names = Array.from({ length: 600 }, (_, index) => `s${index}`).sort();
    const mine = names.filter((id) => id !== "s300");
    await Promise.all(mine.map((id) => schedules.set(id, plain, { ...hourly, catchUp: "none" })));
    await at("01T00:31", "01T01:00", "01T01:00:50", "01T01:01:40");
    await until("all runs", async () => (await runs()).length === 600);
    const first = await schedules.list({ limit: 400 });
    expect([...first, ...(await schedules.list({ after: first[399].id }))].map(({ id }) => id)).toEqual(names);
    await at("01T00:10");
    await until("all to go back", async () => (await store.schedules.savedAfter(setClock("01T00:10"), 1)).length === 0);
    await until("the repeated time", async () => (await at("01T01:00"), (await runs()).length === 1200));
  });

  test("gives one run for each time through the death of the controller, and none after a pause", slow, async () => {
    const p = project(`export default workflow("tick", (flow) => flow.task("t", {}, (_, ctx) => note(ctx.runId)));`, {
      store: location(),
    });
    const first = await p.node();
    const [{ schedules, store }] = await Promise.all([p.connect(), p.node()]);
    const set = (id) => schedules.set(id, "tick", { cron: "* * * * * *", overlap: "allow" });
    await Promise.all([set("a"), set("b")]);
    const before = (await p.noted("a@", 2)).length;
    await first.kill();
    await until("more runs", async () => (await set("a"), p.journal("a@").length >= before + 3));
    await schedules.pause("a");
    const times = async () =>
      (await store.history.runs({}, 999)).flatMap(({ id }) => (id[0] === "a" ? Date.parse(id.slice(2)) / 1000 : []));
    const seconds = await times();
    await p.noted("b@", p.journal("b@").length + 2);
    expect(await times()).toEqual(seconds.map((_, index) => seconds[0] - index));
  });
});

test("bad calls are refused at once, with their codes", async () => {
  const inFile = workflow("w", { schedule: hourly }, () => {});
  const { schedules, at, ids } = await withClock(undefined, report, plain, inFile);
  const refusals = [
    [() => schedules.set("s", plain, { cron: "61 * * * *" }), "INVALID_INPUT", "not a valid cron line"],
    [() => schedules.set("s", plain, { ...hourly, timezone: "Mars/Olympus" }), "INVALID_INPUT", "a time zone"],
    [() => schedules.set("s", plain, { ...hourly, every: 1 }), "INVALID_INPUT", "every"],
    [() => schedules.set("s", plain, { ...hourly, priority: 0.5 }), "INVALID_INPUT", "priority"],
    [() => schedules.set("s", plain, { ...hourly, input: "x".repeat(70_000) }), "INVALID_INPUT", "the limit is"],
    [() => schedules.set("s", report, { ...hourly, input: { to: 1 } }), "INVALID_INPUT", "does not fit"],
    [() => schedules.set("s", "report", { ...hourly, input: { to: 1 } }), "INVALID_INPUT", "does not fit"],
    [() => schedules.set("a~b", plain, hourly), "INVALID_INPUT", "the id of a schedule"],
    [() => schedules.set("s", "plane", hourly), "NOT_FOUND", 'did you mean "plain"'],
    [() => schedules.set("w", plain, hourly), "CONFLICT", "file"],
    [() => schedules.delete("w"), "CONFLICT", "pause it"],
    ...["pause", "resume", "delete"].map((call) => [() => schedules[call]("plain"), "NOT_FOUND", "no schedule"]),
  ];
  for (const [call, code, text] of refusals)
    await expect(call()).rejects.toMatchObject({ code, message: expect.stringContaining(text) });
  // Code that no longer has the schedule in its file may take it over. Calls that don't wait keep their order.
  await at("01T00:31");
  await Promise.all([
    schedules.set(
      "w",
      workflow("w", () => {}),
      hourly,
    ),
    schedules.set("__proto__", "plain", hourly),
    schedules.pause("__proto__"),
  ]);
  await at("01T01:00");
  expect(await ids()).toEqual(["w@01T01:00"]);
});

test("the command line makes, pauses, lists and deletes a schedule", slow, async () => {
  const p = project(
    `export default workflow("echo", (flow, input) => flow.task("t", { input }, ({ input }) => note(input)));`,
  );
  await p.open();
  const flags = ["--cron", "* * * * * *", "--input", '"hi"', "--tag", "a=b=c", "--priority", "-1"];
  expect(await p.json(["schedules", "set", "s", "echo", ...flags])).toMatchObject({ tags: { a: "b=c" }, priority: -1 });
  await p.noted("hi");
  expect((await p.cli(["schedules", "pause", "s"])).stdout).toBe('The schedule "s" is paused.\n');
  expect((await p.cli(["schedules"])).stdout).toMatch(/^s +echo .* paused +s@\S+ \(completed\)$/m);
  expect(await p.json(["schedules", "resume", "s"])).toMatchObject({ paused: false });
  await p.json(["schedules", "delete", "s"]);
  expect(await p.json(["schedules"])).toEqual({ schedules: [] });
});

describeInBrowser("schedules over HTTP", (open) => {
  test("the API changes them, and the dashboard lists them in pages", slow, async () => {
    const p = project(
      `import { z } from "zod"; export default workflow("w", { input: z.object({ n: z.number() }) }, () => {});`,
    );
    const [{ schedules }, ui] = await Promise.all([p.open(), startUi(p)]);
    const body = { workflow: "w", cron: "0 6 * * *", input: { n: 1 } };
    const id = encodeURIComponent("<b>a/1");
    expect((await ui.call("PUT", `/schedules/${id}`, body)).body).toMatchObject({ id: "<b>a/1", ...body });
    const refused = await ui.call("PUT", "/schedules/x", { ...body, input: { n: "1" } });
    expect([refused.status, refused.body.error.field]).toEqual([400, "input.n"]);
    expect((await ui.post("/schedules/x/pause")).status).toBe(404);
    expect((await ui.post(`/schedules/${id}/pause`)).body.paused).toBe(true);
    const { workflow: _, ...options } = body;
    await Promise.all(Array.from({ length: 50 }, (_, index) => schedules.set(`s${10 + index}`, "w", options)));

    const page = await open(ui.link);
    await page.getByRole("link", { name: "Schedules" }).click();
    await shows(page, "tr", /<b>a\/1.*paused/);
    await expectAccessible(page);
    await page.getByRole("link", { name: "Next" }).click();
    await page.reload();
    await shows(page, "tr", "s59");
    expect((await ui.call("DELETE", "/schedules/s59")).status).toBe(200);
    await shows(page, ".empty", "No schedules");
  });
});
