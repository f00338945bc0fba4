// `retry({ redo })` from end to end, on each store. The fault simulator tries it on random graphs and through crashes.
import { expect, test } from "vitest";
import { outputOf } from "../cli/in-process.ts";
import { describeStores } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { until } from "../support/until.ts";

const flows = `
const version = () => (released("v2") ? 2 : 1);
const step = (flow, name, needs, more, value = (values) => name + Object.values(values).join("")) =>
  flow.task(name, needs, (values, ctx) => {
    const result = value(values);
    note("do", result);
    note("key", ctx.idempotencyKey);
    return result;
  }, more);
const undo = async (result) => {
  if (released("slow-undo")) { note("undoing"); await gate("undo"); }
  if (released("bad-undo") && !released("good-undo")) throw new Error("no refund");
  note("undo", result);
};
const rate = (flow) => step(flow, "rate", {}, {}, () => "r" + version());

export const bill = workflow("bill", (flow) => {
  const room = step(flow, "room", {}, { undo });
  const charge = step(flow, "charge", { rate: rate(flow) }, { undo });
  const receipt = step(flow, "receipt", { charge }, { undo });
  step(flow, "audit", {}, { after: [receipt] });
  return flow.task("total", { room, receipt }, ({ receipt }) => receipt.padEnd(5000));
});
export const broken = workflow("broken", (flow) => flow.task("check", { rate: rate(flow) }, ({ rate }) => {
  if (rate === "r1") throw new Error("old rate");
  return rate;
}));
export const sizes = workflow("sizes", (flow, input) =>
  flow.map("size", input, {}, (word) => (note("do", word), word + version()), { undo }));
export const rows = workflow("rows", (flow, input) => flow.each("rows", input, (flow, row) => {
  const clean = step(flow, "clean", { row }, {}, ({ row }) => {
    if (row === "bad" && version() === 1) throw new Error("bad row");
    return row + version();
  });
  return step(flow, "save", { clean }, { undo });
}, { key: (row) => row, fallback: () => "skipped" }));
export const shrinking = workflow("shrinking", (flow) => {
  const list = flow.task("list", {}, () => (version() === 1 ? ["a", "b"] : ["a"]));
  flow.each("seats", list, (flow) => step(flow, "hold", {}, { undo }));
  return flow.branch("kind", flow.task("isLong", { list }, ({ list }) => list.length > 1), {
    true: (flow) => step(flow, "long", {}, { undo }),
    false: (flow) => step(flow, "short", {}, { undo }),
  });
});
export const summed = workflow("summed", (flow, input) => {
  const rows = flow.each("rows", input, (flow, row) => {
    flow.task("notify", {}, () => { if (version() === 2) throw new Error("no mail"); });
    return row;
  });
  return step(flow, "sum", { rows }, { undo: (_, { rows }) => note("undo", rows) });
});
export const child = workflow("child", (flow) => step(flow, "book", { rate: rate(flow) }, { undo }));
export const parent = workflow("parent", (flow, input) => flow.call("trip", child, input));
export const asking = workflow("asking", (flow) =>
  step(flow, "act", { rate: rate(flow), ok: flow.signal("ok"), text: flow.receive("text") }, {}));
export const wiring = workflow("wiring", (flow) => step(flow, "wire", { rate: rate(flow) }, { effect: "at-most-once" }));
const counting = (name, options) => workflow(name, (flow) => {
  const outer = rate(flow);
  return flow.loop("turns", 0, (flow, n) => flow.task("next", { n, outer }, ({ n, outer }) => (note("do", n + outer), n + 1)),
    { until: (n) => n === 3, ...options });
});
export const counter = counting("counter", {});
export const kept = counting("kept", { keep: 1 });
export const lost = workflow("lost", (flow) =>
  flow.task("pay", { rate: rate(flow) }, () => new Promise(() => {}), { timeout: "20ms", undo, fallback: () => "later" }));
`;

/** `redo` waits for the run, and gives its output and what its tasks and undos have done since the last call. */
async function setUp(store, open = (p) => p.open()) {
  const p = project(flows, { store });
  const engine = await open(p);
  let seen = 0;
  const news = () => {
    const lines = p.journal().filter((line) => /^(un)?do /.test(line));
    return lines.slice(seen, (seen = lines.length));
  };
  const finish = async (name, input) => {
    const run = await engine.start(name, input, { id: name });
    await run.result().catch(() => {});
    news();
    return run;
  };
  const redo = async (run, ...names) => {
    await run.retry({ redo: names });
    return [await run.result(), news()];
  };
  return { p, engine, news, finish, redo };
}

describeStores("a redo", (store) => {
  test("undoes and reruns only what was computed from the task, under new keys", async () => {
    const { p, engine, finish, redo } = await setUp(store());
    const [bill, broken] = [await finish("bill"), await finish("broken")];
    const sizes = await finish("sizes", ["a", "b", "c"]);
    const rows = await finish("rows", ["x", "y", "bad"]);
    const [shrinking, parent, counter] = [await finish("shrinking"), await finish("parent"), await finish("counter")];
    const asking = await engine.start("asking");
    await Promise.all([asking.signal("ok", "!"), asking.send("text", "?")]);
    await asking.result();
    await finish("wiring");
    p.release("v2");

    expect(await redo(bill, "rate")).toEqual([
      "receiptcharger2".padEnd(5000),
      ["undo receiptcharger1", "undo charger1", "do r2", "do charger2", "do receiptcharger2"],
    ]);
    expect((await redo(bill, "room"))[1]).toEqual(["undo room", "do room"]);
    expect(await redo(broken, "rate")).toEqual(["r2", ["do r2"]]);
    expect(await redo(sizes, "size[1]")).toEqual([
      ["a1", "b2", "c1"],
      ["undo b1", "do b"],
    ]);
    expect(await redo(rows, "rows[y]/clean")).toEqual([
      ["savex1", "savey2", "skipped"],
      ["undo savey1", "do y2", "do savey2"],
    ]);
    expect(await redo(rows, "rows[2]")).toEqual([
      ["savex1", "savey2", "savebad2"],
      ["do bad2", "do savebad2"],
    ]);
    expect((await redo(rows, "clean"))[0]).toEqual(["savex2", "savey2", "savebad2"]);
    // The second element and the first case do not run again, so their effects must not stay.
    const [kind, changes] = await redo(shrinking, "list");
    expect([kind, changes.sort()]).toEqual(["short", ["do hold", "do short", "undo hold", "undo hold", "undo long"]]);
    expect(await redo(parent, "trip")).toEqual(["bookr2", ["undo bookr1", "do r2", "do bookr2"]]);
    expect(await engine.run("child", "parent~trip~again1").status()).toMatchObject({ state: "completed" });
    expect(await redo(counter, "turns[1]/next")).toEqual([3, ["do 1r1", "do 2r1"]]);
    expect(await redo(asking, "rate")).toEqual(["act!r2?", ["do r2", "do act!r2?"]]);
    expect(new Set(p.journal("key")).size).toBe(p.journal("key").length);
  });

  test("goes on after a crash between its undos, and is not applied twice", async () => {
    let node;
    const { p, news, finish } = await setUp(store(), async (p) => ((node = await p.node()), p.connect()));
    const bill = await finish("bill");
    for (const name of ["v2", "slow-undo"]) p.release(name);
    expect(await outputOf(p, ["retry", "bill", "--redo", "rate"])).toMatch(/^Run bill redoes rate/);
    await expect(bill.retry({ redo: ["rate"] })).rejects.toMatchObject({ code: "CONFLICT" });
    await p.noted("undoing");
    await node.kill();
    p.release("undo");
    await p.node();
    expect((await bill.result()).trim()).toBe("receiptcharger2");
    expect(news().slice(-4)).toEqual(["undo charger1", "do r2", "do charger2", "do receiptcharger2"]);
  });
});

test("a run whose undo fails during a redo is undone as a whole, and its retry still does the redo", async () => {
  const { p, news, finish } = await setUp();
  const rows = await finish("rows", ["x", "y"]);
  for (const name of ["v2", "bad-undo"]) p.release(name);
  await rows.retry({ redo: ["rows[0]/clean"] });
  await expect(rows.result()).rejects.toThrow("no refund");
  await expect(rows.retry({ redo: ["clean"] })).rejects.toThrow("has undos to finish");
  p.release("good-undo");
  await rows.retry();
  await until("the undos", async () => (await rows.status()).state === "failed");
  expect(news().sort()).toEqual(["undo savex1", "undo savey1"]);
  await rows.retry();
  expect(await rows.result()).toEqual(["savex2", "savey1"]);
});

test("a run that fails during a redo undoes the tasks that used a block's result with their own arguments", async () => {
  const { p, news, finish } = await setUp();
  const summed = await finish("summed", ["x", "y"]);
  p.release("v2");
  await summed.retry({ redo: ["rows[0]/notify"] });
  await expect(summed.result()).rejects.toThrow("no mail");
  expect(news()).toEqual(["undo x,y"]);
});

test("a redo is refused if it would forget or repeat an effect, or leave old results in place", async () => {
  const { engine, finish, redo } = await setUp();
  const [wiring, kept, lost] = [await finish("wiring"), await finish("kept"), await finish("lost")];
  await finish("parent");
  const refusals = [
    [wiring, ["rate"], /"wire" would run again, and it runs at most once/],
    [wiring, ["rat"], /did you mean "rate"/],
    [wiring, [], /redo must be a list/],
    [wiring, "rate", /redo must be a list/],
    [kept, ["rate"], /iterations of "turns" are final/],
    [kept, ["turns[0]/next"], /final|has been deleted/],
    [lost, ["rate"], /"pay" may have had an effect/],
    [engine.run("child", "parent~trip"), ["rate"], /redo the call/],
  ];
  for (const [run, names, message] of refusals) await expect(run.retry({ redo: names })).rejects.toThrow(message);
  await expect(wiring.retry({ redo: ["rate"], repeat: true })).rejects.toThrow("give only one of");
  expect((await redo(wiring, "rate", "wire"))[1]).toEqual(["do r1", "do wirer1"]);

  const asking = await engine.start("asking");
  await expect(asking.retry({ redo: ["rate"] })).rejects.toThrow("a redo needs a run that has ended");
  await asking.cancel();
  await until("the cancel", async () => (await asking.status()).state === "cancelled");
  await expect(asking.retry({ redo: ["ok"] })).rejects.toThrow('"ok" runs no task');
  await expect(asking.retry({ redo: ["act"] })).rejects.toThrow('"act" has not run');
});
