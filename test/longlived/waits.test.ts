// Signals, sleeps and deploys during a wait, from end to end. test/navigator checks the rules without workers.
import { expect, test } from "vitest";
import { InputError } from "../../dist/values/errors.js";
import { describeStores } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { until } from "../support/until.ts";

const flows = `import { z } from "zod";
const schema = z.object({ by: z.string().refine((by) => by !== "nobody") });
export default workflow("approve", (flow) => flow.signal("ok", { schema, after: [flow.task("ask", {}, () => gate("asked"))] }));
export const deadline = workflow("deadline", (flow) => {
  const ask = flow.task("ask", {}, () => sleep(400).then(Date.now));
  const answer = flow.signal("ok", { after: [ask], timeout: "300ms", fallback: (error) => error.name });
  return flow.task("took", { ask, answer }, ({ ask, answer }) => [answer, Date.now() - ask >= 299]);
});
export const strict = workflow("strict", (flow) => flow.signal("ok", { timeout: 10 }));
export const until = workflow("until", (flow, input) => flow.task("now", {}, () => new Date(), { after: [flow.sleep("nap", input)] }));`;

describeStores("signals and sleeps", (store) => {
  test("a signal that comes early is kept, and a bad one is refused and changes nothing", async () => {
    const p = project(flows, { store: store() });
    const engine = await p.open({ slots: 1 });
    const run = await engine.start("approve", undefined, { id: "r" });
    const refusals = [
      ["nope", "ok", "there is no run nope"],
      ["r", "okay", 'has no signal "okay"; did you mean "ok"?'],
      ["r", "ok", 'the signal "ok" does not fit its schema'],
    ];
    for (const [id, name, message] of refusals) {
      const sent = engine.run("approve", id).signal(name);
      await expect(sent).rejects.toThrow(InputError);
      await expect(sent).rejects.toThrow(message);
    }
    expect(await p.cli(["signal", "r", "ok", '{"by":5}'])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('the signal "ok" does not fit its schema: by:'),
    });
    // Only the schema's code can refuse this one, so a node does, and the run goes on waiting.
    await run.signal("ok", { by: "nobody" });
    const [{ key }] = await engine.store.runs.get(["r"]);
    await until("the refusal", async () =>
      (await engine.store.history.logs(key, 0, 9)).some(({ text }) => text.includes("refused: ")),
    );
    expect((await p.cli(["signal", "r", "ok", "--value", '{"by":"ann"}'])).code).toBe(0);
    p.release("asked");
    expect(await run.result()).toEqual({ by: "ann" });
    await expect(run.signal("ok", { by: "bo" })).rejects.toThrow("the run r has completed, so it takes no signal");
  });

  test("a timeout starts once `after` is met, and a sleep lasts until its time, also through a restart", async () => {
    const p = project(flows, { store: store() });
    const engine = await p.open({ slots: 1 });
    expect(await (await engine.start("deadline")).result()).toEqual(["TimeoutError", true]);
    await expect((await engine.start("strict")).result()).rejects.toThrow('the signal "ok" did not come within 10 ms');
    await expect((await engine.start("until", "soon")).result()).rejects.toThrow(
      'the duration of "nap" must be a duration',
    );

    const wakeAt = new Date(Date.now() + 1500);
    const run = await engine.start("until", wakeAt);
    await until("the sleep", async () => (await run.status()).tasks[0].state !== "pending");
    await engine.close();
    expect((await (await p.open({ slots: 1 })).run("until", run.id).result()) - wakeAt).toBeGreaterThanOrEqual(-1);
  });
});

test("a deploy cannot reshape a live run, why names a task that is gone, and a retry runs the fixed code", async () => {
  const deploy = async (p, tasks) => {
    p.flow(`export default workflow("w", (flow) => { const after = [flow.signal("go")]; return { ${tasks} }; });`);
    return p.open({ slots: 1 });
  };
  const task = (name, body) => `${name}: flow.task("${name}", {}, () => { ${body} }, { after })`;
  const p = project();
  let engine = await deploy(p, [task("kept", "return 1"), task("renamed", "return 2")]);
  const { id } = await engine.start("w");
  await engine.close();

  engine = await deploy(p, [task("added", "note('added')"), task("kept", "return 10"), task("newName", "return 20")]);
  await engine.run("w", id).signal("go");
  await until("the task that still exists", async () => (await engine.run("w", id).status()).tasks[1].state === "done");
  expect((await p.cli(["why", id])).stdout).toContain(
    'no node can serve "renamed": no node has a task of that name (with no inputs) in the workflow "w"',
  );
  await engine.close();

  engine = await deploy(p, [task("renamed", "throw new Error('a bug')")]);
  await expect(engine.run("w", id).result()).rejects.toThrow("a bug");
  await engine.close();
  engine = await deploy(p, [task("renamed", "return 200")]);
  await engine.run("w", id).retry();
  expect([await engine.run("w", id).result(), p.journal()]).toEqual([{ kept: 10, renamed: 200 }, []]);
});
