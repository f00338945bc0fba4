// Events, progress, `Fatal` and `retries.when` inside blocks, on real nodes.
import { expect, test } from "vitest";
import { describeStores } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { until } from "../support/until.ts";

const flows = `import { Fatal } from "flyball";
export const rows = workflow("rows", (flow, input) => flow.loop("pages", 0, (flow, page) => {
  const saved = flow.each("rows", input, (flow, row) => flow.task("save", { row, page }, ({ row, page }, ctx) => {
    ctx.emit("began");
    if (row === "fatal") throw new Fatal("never");
    if (row === "refused" || (row === "flaky" && ctx.attempt === 1)) throw new Error(row);
    return row + page;
  }, { retries: { count: 5, delay: 0, when: (error) => error.message !== "refused" } }),
  { key: (row) => row, fallback: (error) => error.message });
  return flow.task("next", { page, saved }, ({ page, saved }) => (note(saved), page + 1));
}, { until: (page) => page === 2 }));

export const race = workflow("race", (flow) => flow.loop("turns", null, (flow) => flow.race("first", {
  talk: (flow) => {
    const held = flow.task("hold", {}, (_, ctx) => ctx.emit("held"), { undo: (_, __, ctx) => ctx.emit("released") });
    return flow.task("speak", { held }, async (_, ctx) => {
      ctx.emit("token");
      ctx.progress(0.5, "half");
      await new Promise((resolve) => ctx.signal.addEventListener("abort", resolve));
    }, { retries: 3 });
  },
  stop: (flow) => flow.receive("stop"),
}).get("value"), { until: (stop) => stop === "last", undo: "all" }));`;

async function eventsOf(run) {
  const all = [];
  for await (const { task, attempt, name } of run.events()) all.push(`${task} #${attempt} ${name ?? "retracted"}`);
  return all;
}

describeStores("tasks inside blocks", (store) => {
  test("Fatal and retries.when end an element's retries, and events have the element's label", async () => {
    const p = project(flows, { store: store() });
    const run = await (await p.open({ slots: 1 })).start("rows", ["fatal", "refused", "flaky"]);
    const inPage = (page: number) =>
      [
        "[0:fatal]/save #1 began",
        "[0:fatal]/save #1 retracted",
        "[1:refused]/save #1 began",
        "[1:refused]/save #1 retracted",
        "[2:flaky]/save #1 began",
        "[2:flaky]/save #1 retracted",
        "[2:flaky]/save #2 began",
      ].map((rest) => `pages[${page}]/rows${rest}`);
    expect((await eventsOf(run)).sort()).toEqual([0, 1].flatMap(inPage));
    expect(p.journal()).toEqual(["never,refused,flaky0", "never,refused,flaky1"]);
  });

  test("a body that loses its race shows progress until then, and its running task's events are retracted", async () => {
    const p = project(flows, { store: store() });
    const run = await (await p.open({ slots: 1 })).start("race");
    for (const [turn, stop] of ["more", "last"].entries()) {
      await until("the progress", async () =>
        (await p.cli(["why", run.id])).stdout.match(new RegExp(`turns\\[${turn}\\]/speak.*50%.*half`)),
      );
      await run.send("stop", stop);
    }
    const inTurn = ["hold #1 held", "speak #1 token", "speak #1 retracted", "hold (undo) #1 released"];
    expect(await eventsOf(run)).toEqual([0, 1].flatMap((turn) => inTurn.map((rest) => `turns[${turn}]/${rest}`)));
    expect(await run.result()).toBe("last");
  });
});
