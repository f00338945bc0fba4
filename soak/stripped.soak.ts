// Fields that a schema strips, through stops, resumes and a deploy. These start too many workers for `npm test`.
import { expect, test } from "vitest";
import { countInStore, flows, secret } from "../test/engine/stripped-fields.ts";
import { describeStores } from "../test/support/needs.ts";
import { project } from "../test/support/project.ts";

describeStores("fields that the schema strips", (store) => {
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
