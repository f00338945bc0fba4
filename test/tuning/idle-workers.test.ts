import { expect, test } from "vitest";
import { slow } from "../support/needs.ts";
import { isAlive, project } from "../support/project.ts";
import { until } from "../support/until.ts";
import { map } from "./flows.ts";

test("an idle worker survives a short pause and is then released, and a burst has all slots again", slow, async () => {
  const p = project(map(`(_, __, ctx) => { note(ctx.runId, process.pid); while (!released(ctx.runId)) spin(10); }`));
  const engine = await p.open();
  const burst = async (id) => {
    const run = await engine.start("w", 2, { id });
    const pids = (await p.noted(id, 2)).map((line) => Number(line.split(" ")[1]));
    p.release(id);
    await run.result();
    return pids.sort();
  };
  const pids = await burst("a");
  const lullEnd = performance.now() + 2000;
  await until("a lull of two seconds", () => performance.now() > lullEnd);
  expect(await burst("b")).toEqual(pids);
  await until("one process to end", () => pids.filter(isAlive).length === 1);
  await until(
    "the slot to be released",
    async () => Object.values((await engine.store.cluster.view(0)).desired.nodes)[0].dispatchers === 1,
  );
  expect((await p.json(["status"])).slotsWanted).toBe(1);
  expect(new Set(await burst("c")).size).toBe(2);
});

test.each([
  [0, 1],
  [0, 2],
  [10, 2],
])(
  "tasks of %i ms that were queued behind one which never ends run elsewhere, once each, with %i slots",
  async (ms, slots) => {
    const p = project(
      map(`(n, _, ctx) => {
      if (ctx.runId === "b") note("began", n);
      while (ctx.runId === "b" && n === 0 && !released("b")) spin(10);
      spin(${ms});
    }`),
    );
    const engine = await p.open({ slots });
    await (await engine.start("w", ms ? 60 : 3000, { id: "a" })).result();
    const run = await engine.start("w", 20, { id: "b" });
    await p.noted("began", 20);
    p.release("b");
    await run.result();
    expect(p.journal("began").sort()).toEqual(Array.from({ length: 20 }, (_, n) => `began ${n}`).sort());
  },
);
