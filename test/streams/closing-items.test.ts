import { expect, test } from "vitest";
import { workflow } from "../../dist/index.js";
import { testStream } from "../../dist/testing/index.js";

const pay = (at, amount = 1) => ({ card: { id: "a", kind: "debit" }, at, amount });
/** `body` gets a function that adds a window which counts each card's items. */
const windowed = (body) =>
  workflow("pay", (flow, p) => {
    const count = (name, size, needs = {}) =>
      flow.window(name, needs, 0, (n) => n + 1, { key: p.get("card").get("id"), time: p.get("at"), size });
    return body(flow, p, count);
  });
const lastOf = async (flow) => (await testStream(flow, [pay(0)])).at(-1);

test("for a closing item, other windows and the maps over them are empty, also in the output", async () => {
  const flow = windowed((flow, _, count) => {
    const [minutes, hours] = [count("minutes", "1m"), count("hours", "1h")];
    const ends = flow.map("ends", hours, {}, ({ end }) => end);
    const text = flow.task("text", { hours }, ({ hours }) => `${hours.length} hours`);
    const merge = ({ minutes, hours, text }) => [...[...minutes, ...hours].map(({ end }) => end), text];
    return { all: flow.task("all", { minutes, hours, text }, merge), ends };
  });
  expect((await testStream(flow, [pay(0)])).map(({ output }) => output)).toEqual([
    { all: ["0 hours"], ends: [] },
    { all: [60_000, "0 hours"], ends: [] },
    { all: [3_600_000, "1 hours"], ends: [3_600_000] },
  ]);
});

test("a window's dependent gets the key, a constant and a look-up by key", async () => {
  const flow = windowed((flow, p, count) => {
    const id = p.get("card").get("id");
    const domain = flow.task("domain", {}, () => "example.com");
    const address = flow.task("address", { id, domain }, ({ id, domain }) => `${id}@${domain}`);
    return flow.map("send", count("w", 10), { p, id, address }, (_, { p, id, address }) => [p.card.id, id, address]);
  });
  expect((await lastOf(flow)).output).toEqual([["a", "a", "a@example.com"]]);
});

test("a window closes although a step that it shares with a dependent fails for the closing item", async () => {
  const flow = windowed((flow, _, count) => {
    const shared = flow.task("shared", {}, (_, ctx) =>
      ctx.runId.includes("closing") ? Promise.reject(new Error("no")) : 1,
    );
    return flow.map("send", count("w", 10, { shared }), { shared }, () => 0);
  });
  expect(await lastOf(flow)).toMatchObject({ error: { task: "shared" }, closedWindows: [{ value: 1 }] });
});

test.each([
  ["p.amount", (p) => p.amount],
  ["p.card.kind", (p) => p.card.kind],
  ["p", (p) => ({ ...p })],
  ["p", (p) => p],
])("a dependent that reads %s, which a closing item lacks, fails and keeps the window", async (what, read) => {
  const { error, closedWindows } = await lastOf(
    windowed((flow, p, count) => flow.map("say", count("w", 10), { p }, (_, { p }) => read(p))),
  );
  expect(error.message).toContain(`"say" needs ${what}, but no item is there`);
  expect(closedWindows).toMatchObject([{ key: "a", value: 1 }]);
});

test.each([
  ["input.amount", (_flow, p) => p.get("amount")],
  ["fee", (flow, p) => flow.task("fee", { p }, () => 1)],
  ["seen", (flow) => flow.scan("seen", {}, 0, (state) => ({ state, output: 1 }))],
])("a stream is refused if a window's dependent needs %s, also inside a block", async (what, build) => {
  const flow = windowed((flow, p, count) => {
    const value = build(flow, p);
    return flow.each("all", count("w", 10), (flow) => flow.task("say", { value }, () => 0));
  });
  await expect(lastOf(flow)).rejects.toThrow(`"say" needs ${what}, but no item is there`);
});

test("a window that depends on another is refused", async () => {
  const flow = windowed((flow, _, count) =>
    count("hours", "1h", { values: flow.map("values", count("minutes", "1m"), {}, ({ value }) => value) }),
  );
  await expect(lastOf(flow)).rejects.toThrow(/"hours" depends on the window "minutes".*Fold the same items in both/);
});
