// `testRun` with messages, child runs, typed fakes and blocks.
import { expect, test } from "vitest";
import { z } from "zod";
import { workflow } from "../../src/index.ts";
import { fake, testRun } from "../../src/testing/index.ts";

const hour = 3_600_000;

/** Collects what it hears, until it has heard nothing for two hours. */
const listener = workflow("listener", { messages: { say: z.string().transform((text) => `${text}!`) } }, (flow) =>
  flow.loop(
    "turns",
    [],
    (flow, heard) => {
      const said = flow.receive("hear", { message: "say", timeout: "2h", fallback: () => null });
      return flow.task("note", { heard, said }, ({ heard, said }) => [...heard, said]);
    },
    { until: (heard) => heard.at(-1) === null },
  ),
);

test("messages come in order and at their times, and an id counts once", async () => {
  expect(await testRun(listener, undefined, { messages: { say: ["a", "b"] } })).toEqual(["a!", "b!", null]);
  const seen = [];
  const heard = await testRun(listener, undefined, {
    messages: [
      { name: "say", value: "late", at: "6h" },
      { name: "say", value: "b", at: "150m", id: "b" },
      { name: "say", value: "a", at: "1h", key: "any" },
      { name: "say", value: "b again", at: "3h", id: "b" },
    ],
    observe: ({ atMs, task, state }) => state && state !== "queued" && seen.push(`${atMs / hour} ${task} ${state}`),
  });
  expect(heard).toEqual(["a!", "b!", null]);
  expect(seen.filter((line) => !line.endsWith("waiting"))).toEqual([
    "1 turns[0]/hear done",
    "1 turns[0]/note done",
    "2.5 turns[1]/hear done",
    "2.5 turns[1]/note done",
    "4.5 turns[2]/hear fallback",
    "4.5 turns[2]/note done",
    "4.5 turns done",
  ]);
});

test("a message that a real run would refuse is an error", async () => {
  const refusals = [
    [{ sya: ["a"] }, 'there is no message "sya"; did you mean "say"?'],
    [{ say: "a" }, 'the messages "say" must be a list of values'],
    [{ say: [1] }, 'the message "say" does not fit its schema'],
    [[{ name: "say", value: "a", key: "" }], "the key of a message must be"],
    [[{ name: "say", value: "a", time: "1h" }], 'there is no option "time"'],
    [[{ name: "say", value: "a", runId: "tset" }], 'is for the run tset, which never began; did you mean "test"?'],
  ];
  for (const [messages, error] of refusals)
    await expect(testRun(listener, undefined, { messages })).rejects.toThrow(error);
});

test("an endless wait names the receive and its key", async () => {
  const reviews = workflow("reviews", (flow, ids) =>
    flow.each("drafts", ids, (flow, id) => flow.receive("wait", { message: "verdict", key: id })),
  );
  const messages = [{ name: "verdict", value: "good", key: 7 }];
  await expect(testRun(reviews, [7, 8], { messages })).rejects.toThrow(
    'would wait for ever at "drafts[1]/wait" for the message "verdict" with the key "8"; give it in `messages`',
  );
  messages.unshift({ name: "verdict", value: "bad", key: "8" });
  expect(await testRun(reviews, [7, 8], { messages })).toEqual(["good", "bad"]);
});

const approval = workflow("approval", { input: z.object({ n: z.number() }) }, (flow, input) => ({
  n: flow.task("reserve", { input }, ({ input }) => input.n, { undo: () => Promise.reject(new Error("real undo")) }),
  ok: flow.signal("ok"),
  note: flow.receive("note", { timeout: "1h", fallback: () => "none" }),
}));
const approvals = workflow("approvals", (flow, list) => {
  const answers = flow.call("ask", approval, list, { each: true });
  flow.sleep("rest", "1d", { after: [answers] });
  return answers;
});
const two = [{ n: 0 }, { n: 1 }];

test("a signal or a message can be for one child run", async () => {
  const signals = [
    { name: "ok", value: true },
    { name: "ok", value: false, at: "1m", runId: "test~ask~1" },
  ];
  const messages = [{ name: "note", value: "hi", runId: "test~ask~0" }];
  expect(await testRun(approvals, two, { signals, messages })).toEqual([
    { n: 0, ok: true, note: "hi" },
    { n: 1, ok: false, note: "none" },
  ]);
  await expect(testRun(approvals, two, { signals: signals.slice(1) })).rejects.toThrow(
    'the run test~ask~0 would wait for ever for the signal "ok"',
  );
  await expect(testRun(approvals, two, { signals: [{ name: "ok", runId: "test" }] })).rejects.toThrow(
    'the signal "ok" is for the run test, which has no step for it',
  );
});

test("a whole child is faked by its workflow or by the name of its call", async () => {
  const fakes = [fake(approval, ({ n }, ctx) => `${n} in ${ctx.runId}`)];
  expect(await testRun(approvals, two, { fakes })).toEqual(["0 in test~ask~0", "1 in test~ask~1"]);
  expect(await testRun(approvals, two, { fakes, calls: { ask: ({ n }) => n } })).toEqual([0, 1]);
  await expect(testRun(approvals, [{ n: "x" }], { fakes })).rejects.toThrow("the input does not fit its schema: n:");
  await expect(testRun(approvals, two, { calls: { ask: () => Promise.reject(new Error("no")) } })).rejects.toThrow(
    'task "(fake)" of the child run test~ask~0 failed on attempt 1: no',
  );
  // The real child's undo would fail, and the message would say so.
  await expect(testRun(approvals, two, { fakes, cancelAt: "1h" })).rejects.toThrow(/^run test was cancelled$/);
  await expect(testRun(approvals, two, { calls: { aks: () => 1 } })).rejects.toThrow(
    'no call "aks"; did you mean "ask"',
  );
  await expect(testRun(listener, undefined, { fakes })).rejects.toThrow('"approval" has a fake, but is never called');
});

test("a function is faked wherever it is a task's work or undo", async () => {
  const [charge, refund, helper] = [() => "real", () => Promise.reject(new Error("real undo")), function helper() {}];
  const pay = workflow("pay", (flow) => {
    const paid = ["first", "second"].map((name) => flow.task(name, {}, charge, { undo: refund }));
    flow.sleep("rest", "1d", { after: paid });
    return paid;
  });
  const fakes = [fake(charge, () => "faked")];
  expect(await testRun(pay, undefined, { fakes, tasks: { second: () => "named" } })).toEqual(["faked", "named"]);
  const refunded = [];
  fakes.push(fake(refund, (result) => refunded.push(result)));
  await expect(testRun(pay, undefined, { fakes, cancelAt: "1h" })).rejects.toThrow(/^run test was cancelled$/);
  expect(refunded).toEqual(["faked", "faked"]);
  await expect(testRun(pay, undefined, { fakes: [fake(helper, () => {})] })).rejects.toThrow(
    'the faked function "helper" is not the work of a task or an undo',
  );
  await expect(testRun(pay, undefined, { fakes: [charge] })).rejects.toThrow("must be a list of what fake(…) returns");
});

test("a loop with no end is an error at the bound, unless a cancel ends it", async () => {
  let count = 0;
  const endless = (options) =>
    workflow("endless", (flow) => flow.loop("ticks", 0, (flow) => flow.task("tick", {}, () => ++count), options));
  const outcome = (flow, options) => {
    count = 0;
    return testRun(flow, undefined, { maxIterations: 100, ...options }).catch(({ message }) => [message, count]);
  };
  const tooLong = expect.stringMatching(/the loop "ticks" has not ended.* more than 100 iterations/);
  expect(await outcome(endless({}), {})).toEqual([tooLong, 100]);
  expect(await outcome(endless({ until: (ticks) => ticks === 100 }), {})).toBe(100);
  expect(await outcome(endless({ every: "1h" }), { cancelAt: "1000h" })).toEqual([tooLong, 100]);
  expect(await outcome(endless({ every: "1h" }), { cancelAt: "150m" })).toEqual(["run test was cancelled", 3]);
  expect(await outcome(endless({}), { cancelAt: "1h" })).toEqual(["run test was cancelled", 100]);

  const sleeper = workflow("sleeper", (flow) => flow.loop("ticks", undefined, (flow) => flow.sleep("nap", 0)));
  expect(await outcome(sleeper, {})).toEqual([tooLong, 0]);
  expect(await outcome(sleeper, { cancelAt: "1h" })).toEqual(["run test was cancelled", 0]);
  await expect(testRun(endless({ until: () => true }), 0, { tasks: { "ticks (until)": () => 1 } })).rejects.toThrow(
    "there is no task",
  );
});

const sync = workflow("sync", (flow) =>
  flow.loop(
    "pages",
    0,
    (flow, page) => {
      const rows = flow.task("fetch", { page }, ({ page }) => [`a${page}`, `b${page}`]);
      const save = (flow, row) => flow.task("save", { row }, ({ row }, ctx) => ctx.emit("saved", row));
      const saved = flow.each("rows", rows, save, { key: (row) => row });
      const isFirst = flow.task("first", { page }, ({ page }) => page === 0, { after: [saved] });
      flow.branch("greet", isFirst, { true: (flow) => flow.task("hello", {}, (_, ctx) => ctx.attempt) });
      return flow.task("next", { page, saved }, ({ page }) => page + 1);
    },
    { until: (page) => page === 2, every: "1h" },
  ),
);

test("the observer gets the labels of the steps that the user wrote, and no others", async () => {
  const done = [];
  await testRun(sync, undefined, { observe: ({ task, state }) => state === "done" && done.push(task) });
  const inPage = (n) => [
    `rows[0:a${n}]/save`,
    `rows[1:b${n}]/save`,
    ..."fetch rows[0] rows[1] rows first greet next".split(" "),
  ];
  const expected = [0, 1].flatMap((n) => inPage(n).map((label) => `pages[${n}]/${label}`));
  expect(done.sort()).toEqual([...expected, "pages[0]/hello", "pages"].sort());
});

test("a fake can be for one task, by its label", async () => {
  const emits = (text) => (_, ctx) => ctx.emit("saved", text);
  const tasks = {
    save: emits("any"),
    "pages[0]/rows[1]/save": emits("by index"),
    "sync/pages[1]/rows[0:a1]/save": emits("by key"),
  };
  const seen = [];
  await testRun(sync, undefined, { tasks, observe: ({ emitted }) => emitted && seen.push(emitted.value) });
  expect(seen).toEqual(["any", "by index", "by key", "any"]);
  const refusal = (label) => expect(testRun(sync, undefined, { tasks: { [label]: () => {} } })).rejects;
  await refusal("rows[0]/save").toThrow('no task "rows[0]/save"; its labels look like "pages[0]/rows[0]/save"');
  await refusal("pages[0]/fetch[1]").toThrow('its labels look like "pages[0]/fetch"');
  await refusal("pages[0]/fecth").toThrow('did you mean "fetch"?');
  const calls = { ask: () => "any", "ask[1]": () => "second" };
  expect(await testRun(approvals, two, { calls })).toEqual(["any", "second"]);
});

test("a fake's label means what it means in show, and one that names no task is an error", async () => {
  const rows = workflow("rows", (flow, input) =>
    flow.loop(
      "pages",
      [],
      (flow) => {
        const save = (flow, id) =>
          flow.branch("kind", id.get("kind"), { default: (flow) => flow.task("save", {}, () => "real") });
        return flow.each("rows", input, save, { key: async ({ id }) => id });
      },
      { until: () => true },
    ),
  );
  const input = [{ id: 101 }, { id: 0 }, { id: "a/b" }];
  const run = (label, more) => testRun(rows, input, { tasks: { [`pages${label}/save`]: () => "fake", ...more } });
  const places = { 101: 0, ":101": 0, 0: 0, "0:101": 0, ":0": 1, "a/b": 2, "a/b]/kind[default": 2 };
  for (const [selector, place] of Object.entries(places))
    expect(await run(`[0]/rows[${selector}]`)).toEqual(["real", "real", "real"].with(place, "fake"));
  for (const label of ["[0]/rows[102]", "[1]/rows[0]", "[0]/rows[acme]"])
    await expect(run(label)).rejects.toThrow(`"pages${label}/save" has a fake, but no task with that label has run`);
  await expect(run("[last]/rows[0]")).rejects.toThrow("so give its number");
  const save = () => Promise.reject(new Error("down"));
  await expect(run("[0]/rows[102]", { save })).rejects.toThrow(/down[^]*no task with that label has run/);
});

test("a message that no receive could take for its key is refused", async () => {
  const keyed = workflow("keyed", (flow) => [
    flow.receive("vote", { key: "a", timeout: "1h", fallback: () => "none" }),
    flow.signal("ok", { timeout: "2h", fallback: () => false }),
  ]);
  const send = (key) => testRun(keyed, undefined, { messages: [{ name: "vote", value: 1, key }] });
  await expect(send()).rejects.toThrow("without a key, because every receive of that name has a key");
  await expect(send("b")).rejects.toThrow('with the key "b"; its receives have the keys: a');
  expect(await send("a")).toEqual([1, false]);
});

test("a missing selector takes the default, and a fallback cannot return a handle", async () => {
  const choose = (cases) =>
    testRun(
      workflow("w", (flow, input) => flow.branch("b", input, cases)),
      null,
    );
  expect(await choose({ pro: () => "pro", default: () => "default" })).toBe("default");
  expect(await choose({ false: () => "false", default: () => "default" })).toBe("false");
  await expect(choose({ pro: () => "pro" })).rejects.toThrow('"b" is null, and the branch has no default');
  const wrong = workflow("w", (flow, input) => flow.receive("m", { timeout: "1s", fallback: () => input.get("plan") }));
  await expect(testRun(wrong, {})).rejects.toThrow(/the handle "input.plan".*a fallback must return a real value/);
});

test("a task in a later iteration gets the virtual time", async () => {
  const times = [];
  const tasks = { fetch: (_, ctx) => (times.push(ctx.now().getTime()), []) };
  await testRun(sync, undefined, { tasks });
  expect(times[1] - times[0]).toBe(hour);
});

test("the first task to end wins a race, and the losers are aborted, also in a child run", async () => {
  const hang = async (_, ctx) => {
    ctx.emit("began");
    await new Promise((resolve) => ctx.signal.addEventListener("abort", resolve));
    ctx.log(ctx.signal.reason.message);
  };
  const child = workflow("child", (flow) => flow.task("hang", {}, hang));
  const race = workflow("race", (flow, input) =>
    flow.race("first", {
      own: (flow) => flow.task("hang", {}, hang),
      child: (flow) => flow.call("call", child, input),
      quick: (flow) => flow.task("quick", {}, async () => 7),
    }),
  );
  const seen = [];
  const observe = ({ runId, emitted, log }) =>
    (emitted || log) && seen.push(`${runId}: ${log ?? emitted.name ?? "retracted"}`);
  expect(await testRun(race, undefined, { observe })).toEqual({ name: "quick", value: 7 });
  expect(seen.sort()).toEqual([
    "test: another body won the race",
    "test: began",
    "test: retracted",
    "test~call: began",
    "test~call: retracted",
    "test~call: the run was cancelled",
  ]);
});

test("a subscription is cancelled after three months, and only the month under way is refunded", async () => {
  const ledger = [];
  const subscription = workflow("subscription", (flow) =>
    flow.loop(
      "months",
      0,
      (flow, month) => {
        const charge = ({ month }) => (ledger.push(`charge ${month}`), month + 1);
        const next = flow.task("charge", { month }, charge, { undo: (_, { month }) => ledger.push(`refund ${month}`) });
        flow.sleep("month", "30d", { after: [next] });
        return next;
      },
      { undo: "iteration", keep: 1 },
    ),
  );
  await expect(testRun(subscription, undefined, { cancelAt: "70d" })).rejects.toThrow(/^run test was cancelled$/);
  expect(ledger).toEqual(["charge 0", "charge 1", "charge 2", "refund 2"]);
});

test("a doubt inside a block is named by its label", async () => {
  const hang = (_, ctx) => new Promise((resolve) => ctx.signal.addEventListener("abort", resolve));
  const pay = workflow("pay", (flow, list) =>
    flow.each("cards", list, (flow) => flow.task("charge", {}, hang, { effect: "at-most-once", timeout: 5 })),
  );
  await expect(testRun(pay, ["visa"])).rejects.toThrow('"cards[0]/charge"');
});
