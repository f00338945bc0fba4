import { type } from "arktype";
import { expect, test } from "vitest";
import { z } from "zod";
import { decode } from "../../src/values/codec.ts";
import { fingerprint, hasFingerprint } from "../../src/values/fingerprint.ts";
import { definitionOf } from "../../src/workflow/definition.ts";
import { scheduledInput } from "../../src/workflow/schedule.ts";
import { workflow } from "../../src/workflow/workflow.ts";
import { dumpPostgres, dumpSqlite } from "../stored/dump.ts";
import { describeStores } from "../support/needs.ts";
import { project } from "../support/project.ts";

// The description of `form` tells which fields it strips. Only the code of `login` knows that it drops the password.
const flows = `import { z } from "zod";
const user = z.object({ name: z.string(), token: z.number().default(Math.random) });
const hidden = user.extend({ password: z.string() }).transform(({ password, ...rest }) => ({ ...rest, length: password.length }));
const echo = (flow, input) => flow.task("t", { input }, async ({ input }) => (input.name === "slow" && (note("slow"), await gate("slow")), input));
export const form = workflow("form", { input: user }, echo);
export const login = workflow("login", { input: hidden }, echo);
export const parent = workflow("parent", (flow) => flow.call("child", login, flow.task("make", {}, () => ({ name: "ann", password: "from-parent" }))));
export const wait = workflow("wait", (flow) => ({ plain: flow.signal("plain", { schema: user }), hidden: flow.signal("hidden", { schema: hidden }) }));`;

const secret = "hunter2";

/** How often the text occurs in the store's tables, as text or in binary values. */
function countInStore({ store }, text) {
  const dump = (store.startsWith("postgres") ? dumpPostgres(store) : dumpSqlite(store)).toLowerCase();
  return dump.split(text).length + dump.split(Buffer.from(text).toString("hex")).length - 2;
}

describeStores("fields that the schema strips", (store) => {
  test("stay out of runs, children and signals, and a repeated start is still recognized", async () => {
    const p = project(flows, { store: store() });
    await (await p.open()).close();
    const client = await p.connect();
    const user = z.object({ name: z.string(), token: z.number().default(Math.random) });
    const form = workflow("form", { input: user }, (flow, input) => flow.task("t", { input }, ({ input }) => input));
    const input = { name: "ann", password: secret };
    const large = { name: "ann", password: secret.repeat(1000) };
    const starts = [
      ["form", input],
      [form, input],
      ["login", input],
      ["login", large],
    ];
    const start = (index, change = (given) => given) =>
      client.start(starts[index][0], change(starts[index][1]), { id: `r${index}` });

    const waiting = await client.start("wait");
    await waiting.signal("plain", input);
    await Promise.all([start(0), start(1)]);
    expect(countInStore(p, secret)).toBe(0);

    await waiting.signal("hidden", input);
    await Promise.all([start(2), start(3)]);
    expect(countInStore(p, secret)).toBeGreaterThan(0);
    await p.open();
    expect(await waiting.result()).toMatchObject({ plain: { name: "ann" }, hidden: { name: "ann", length: 7 } });
    for (const index of starts.keys()) {
      const output = await (await start(index)).result();
      expect(output).toEqual({
        name: "ann",
        token: expect.any(Number),
        length: [undefined, undefined, 7, 7000][index],
      });
      expect(await (await start(index, ({ name, password }) => ({ password, name }))).result()).toEqual(output);
      await expect(start(index, (given) => ({ ...given, password: "other" }))).rejects.toThrow("with another input");
    }
    expect(await (await client.start("parent")).result()).toMatchObject({ length: 11 });
    // The one copy is the result of the parent's own task.
    expect([countInStore(p, secret), countInStore(p, "from-parent")]).toEqual([0, 1]);
    expect((await p.json(["show", "r2"])).input).toEqual({ name: "ann", token: expect.any(Number), length: 7 });
  });

  test("stay out of a stream's inputs, also when it is stopped and resumed", async () => {
    const p = project(flows, { store: store() });
    const inputs = ["ann", "slow", "cy"].map((name) => ({ name, password: secret }));
    const names = async (engine, id, given) => {
      const results = [];
      for await (const { output } of engine.stream(id, given, { id })) results.push([output.name, output.length]);
      return results;
    };
    const first = await p.open();
    for await (const { item } of first.stream("form", inputs, { id: "form" })) if (item === 0) break;
    expect(countInStore(p, secret)).toBe(0);
    for await (const { item } of first.stream("login", inputs, { id: "login" })) if (item === 0) break;
    expect(countInStore(p, secret)).toBeGreaterThan(0);

    p.release("slow");
    for (const [id, length] of [
      ["form", undefined],
      ["login", 7],
    ]) {
      const expected = inputs.map(({ name }) => [name, length]);
      expect(await names(first, id, inputs)).toEqual(expected);
      expect(await names(first, id, [...inputs, inputs[0]])).toEqual([...expected, expected[0]]);
      await expect(names(first, id, inputs.with(1, { name: "slow", password: "other" }))).rejects.toThrow(
        "item 1 differs",
      );
    }
    expect(countInStore(p, secret)).toBe(0);
  });
});

test("a field that newer code wants reaches a run and a stream that were started before it", async () => {
  const p = project(flows);
  const inputs = [{ name: "slow", note: "new" }];
  const old = await p.open();
  const run = await old.start("wait");
  const stream = old.stream("form", inputs, { id: "s" });
  const stopped = stream[Symbol.asyncIterator]()
    .next()
    .catch(() => {});
  await p.noted("slow");
  await Promise.all([old.close(), stopped]);

  p.flow(flows.replace("name: z.string(),", "name: z.string(), note: z.string(),"));
  p.release("slow");
  const engine = await p.open();
  const again = engine.run("wait", run.id);
  for (const name of ["plain", "hidden"]) await again.signal(name, { ...inputs[0], password: secret });
  expect(await again.result()).toMatchObject({ plain: inputs[0], hidden: inputs[0] });
  const results = [];
  for await (const { output } of engine.stream("form", inputs, { id: "s" })) results.push(output);
  expect(results).toMatchObject(inputs);
});

test("a schedule's input is stored without the fields that make no difference", () => {
  const stored = (input) => {
    const schedule = { cron: "0 6 * * *", input: { name: "ann", password: secret } };
    return decode(scheduledInput(definitionOf(workflow("w", { input, schedule }, () => {})).graph.schedule));
  };
  expect(stored(z.object({ name: z.string(), token: z.number().default(Math.random) }))).toEqual({ name: "ann" });
  expect(stored(type({ "+": "delete", name: "string" }))).toEqual({ name: "ann" });
  expect(stored(z.any().transform(({ password }) => ({ key: password })))).toEqual({ name: "ann", password: secret });
});

test("a fingerprint ignores the order of keys and members, tells kinds apart, and is salted", () => {
  const value = {
    a: new Set([1, { x: 1, y: 2 }]),
    b: new Map([
      ["k", 1n],
      ["j", Buffer.of(1)],
    ]),
    c: new Date(5),
  };
  const print = fingerprint(value);
  const reordered = { c: new Date(5), b: new Map([...value.b].reverse()), a: new Set([{ y: 2, x: 1 }, 1]) };
  const others = [reordered, { ...value, c: new Date(6) }, { ...value, a: [...value.a] }, { ...value, d: undefined }];
  expect(others.map((other) => hasFingerprint(other, print))).toEqual([true, false, false, false]);
  expect(fingerprint(value)).not.toBe(print);
});
