import { type } from "arktype";
import { expect, test } from "vitest";
import { z } from "zod";
import { InputEraser, isSameInput, toInputEvent, toStoredInput } from "../../src/streams/stored-inputs.ts";
import { decode } from "../../src/values/codec.ts";
import { fingerprint, hasFingerprint } from "../../src/values/fingerprint.ts";
import { unpack } from "../../src/values/pack.ts";
import { definitionOf } from "../../src/workflow/definition.ts";
import { scheduledInput } from "../../src/workflow/schedule.ts";
import { workflow } from "../../src/workflow/workflow.ts";
import { describeStores } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { countInStore, flows, secret } from "./stripped-fields.ts";

describeStores("fields that the schema strips", (store) => {
  test("stay out of runs, children, signals and streams, and a repeated start is still recognized", async () => {
    const p = project(flows, { store: store() });
    await (await p.open({ slots: 1 })).close();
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
    const engine = await p.open({ slots: 1 });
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
    const items = [];
    for await (const { output } of engine.stream("login", [input])) items.push(output);
    expect(items).toMatchObject([{ length: 7 }]);
    // The one copy is the result of the parent's own task.
    expect([countInStore(p, secret), countInStore(p, "from-parent")]).toEqual([0, 1]);
    const [{ key }] = await client.store.runs.get(["r2"]);
    expect(decode(await client.store.runs.givenInput(key))).toEqual({
      name: "ann",
      token: expect.any(Number),
      length: 7,
    });
  });
});

test("a stream's chunk of inputs is replaced by fingerprints when its last item is committed, also after a resume", () => {
  const values = [{ name: "ann", password: secret }, 5];
  const stored = values.map((value) => toStoredInput(value, {}));
  expect(stored.map((input) => decode(toInputEvent(input).input))).toEqual(values);
  const [chunk] = new InputEraser().chunksFor(0, stored, 1);
  expect(chunk.data.includes(secret)).toBe(true);

  const resumed = new InputEraser();
  resumed.track(chunk);
  expect(resumed.chunksFor(2, [], 1)).toEqual([]);
  const [erased] = resumed.chunksFor(2, [], 2);
  expect([erased.first, erased.count, erased.data.includes(secret)]).toEqual([0, 2, false]);
  expect(new InputEraser().chunksFor(0, stored, 2)).toEqual([erased]);
  const [first, second] = unpack(erased.data);
  expect([isSameInput(values[0], first), isSameInput({ name: "ann" }, first), isSameInput(5, second)]).toEqual([
    true,
    false,
    true,
  ]);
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
