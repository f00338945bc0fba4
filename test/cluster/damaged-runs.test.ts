import { expect, test } from "vitest";
import { describeStores } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { sql } from "../support/servers.ts";
import { execSqlite } from "../support/sqlite.ts";
import { until } from "../support/until.ts";

const flow = `export default workflow("w", (flow, input) => {
  const large = flow.task("large", { input }, ({ input }) => input.repeat(5000));
  const once = flow.task("once", { input }, async ({ input }) => (note("once", input), await gate("once"), 1), {
    effect: "at-most-once", after: [large] });
  return { large, once };
});
export const reader = workflow("reader", (flow) => {
  const large = flow.task("large", {}, () => "x".repeat(5000));
  const pause = flow.task("pause", {}, () => (note("pause"), gate("pause")), { after: [large] });
  return flow.task("read", { large }, ({ large }) => large, { after: [pause] });
});`;

async function change(store, text) {
  if (!store.startsWith("postgres")) return execSqlite(store, text.replaceAll("flyball.", ""));
  await sql(store, text.replaceAll("flyball.", `"${new URL(store).searchParams.get("schema")}".`));
}

describeStores("a damaged run", (store) => {
  test("is quarantined with its events, and continues when repaired or ends when cancelled", async () => {
    const p = project(flow, { store: store() });
    const node = await p.node();
    const client = await p.connect();
    const runs = await Promise.all(["a", "b", "c"].map((id) => client.start("w", id, { id })));
    await p.noted("once", 3);
    const damaged = "run IN (SELECT key FROM flyball.runs WHERE id <> 'c')";
    await change(p.store, `UPDATE flyball.blobs SET step = step + 100 WHERE ${damaged}`);
    p.release("once");

    expect(await runs[2].result()).toEqual({ large: "c".repeat(5000), once: 1 });
    await node.says("is stuck: a value of step 1 is missing from the store; the run is quarantined");
    await until("both to be quarantined", async () => {
      const answers = await Promise.all(["a", "b"].map((id) => p.json(["why", id])));
      return answers.every(({ id, reasons: [{ text }] }) => text.match(`^the run ${id} is stuck: .* cancel ${id}$`));
    });

    await runs[1].cancel();
    await expect(runs[1].result()).rejects.toThrow("cancelled");
    await change(p.store, `UPDATE flyball.blobs SET step = step - 100 WHERE ${damaged}`);
    expect(await runs[0].result()).toEqual({ large: "a".repeat(5000), once: 1 });
    expect([p.journal().sort(), node.child.exitCode]).toEqual([["once a", "once b", "once c"], null]);
  });

  test("gives no task and no caller `undefined` in place of a value that is gone", async () => {
    const p = project(flow, { store: store() });
    const engine = await p.open();
    const run = await engine.start("reader", undefined, { id: "r" });
    await p.noted("pause");
    await change(p.store, "UPDATE flyball.blobs SET step = step + 100");
    p.release("pause");
    await expect(run.result()).rejects.toThrow("a value is missing from the store");

    await change(p.store, "UPDATE flyball.blobs SET step = step - 100");
    await run.retry();
    expect(await run.result()).toBe("x".repeat(5000));
    await change(p.store, "DELETE FROM flyball.blobs");
    await expect(engine.run("reader", "r").result()).rejects.toThrow("a value is missing from the store");
  });
});
