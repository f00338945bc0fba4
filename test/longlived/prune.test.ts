import { existsSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { openStore } from "../../src/store/store.ts";
import { describeStores } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { until } from "../support/until.ts";

const flows = `
const child = workflow("child", (flow) => flow.task("t", {}, (_, ctx) => { ctx.log("hello"); return { dir: ctx.dir, large: Buffer.alloc(5000) }; }));
export default workflow("w", (flow, input) => {
  const children = flow.call("c", child, input, { each: true });
  flow.signal("go", { after: [children] });
  return children;
});`;

describeStores("prune", (location) => {
  test("deletes finished runs with all their rows and files, and never touches an unfinished run or its children", async () => {
    const p = project(flows, { store: location() });
    const engine = await p.open();
    const [old, open] = await engine.startMany("w", [[1, 2], [3]], { id: "r" });
    await old.signal("go");
    const dirs = (await old.result()).map(({ dir }) => dir);
    await until("the open run's child", async () => (await open.status()).tasks[1].state === "waiting");
    const store = await openStore(p.store);
    onTestFinished(() => store.close());
    const keys = (await store.history.runs({ idPrefix: "r/0" }, 9)).map(({ key }) => key);

    const prune = (...args) => p.cli(["prune", "--files", "files", ...args]);
    const answers = await Promise.all([
      prune(),
      prune("r/1"),
      prune("--older-than", "1h"),
      prune("--older-than", "0s", "--dry-run"),
    ]);
    expect(answers.map(({ code, stdout }) => [code, stdout])).toEqual([
      [2, ""],
      [2, ""],
      [0, "Deleted 0 finished runs.\n"],
      [0, "Would delete 1 finished run.\n"],
    ]);
    expect([keys.length, dirs.map((dir) => existsSync(dir))]).toEqual([3, [true, true]]);
    expect((await prune("--older-than", "0s")).stdout).toBe("Deleted 1 finished run.\n");

    expect(dirs.map((dir) => existsSync(dir))).toEqual([false, false]);
    expect(await store.runs.load(keys)).toEqual({ runs: [], tasks: [] });
    for (const key of keys)
      expect([await store.history.logs(key, 0, 9), (await store.runs.values(key, 1, [-1])).size]).toEqual([[], 0]);
    expect((await store.history.runs({}, 9)).map(({ id }) => id)).toEqual(["r/1~c~0", "r/1"]);
    await open.signal("go");
    expect(existsSync((await open.result())[0].dir)).toBe(true);
  });

  test("deletes small families of runs together with a family that needs several transactions", async () => {
    const p = project(
      `const leaf = workflow("leaf", () => {}), child = workflow("child", (flow, input) => flow.call("l", leaf, input, { each: true }));
      export default workflow("w", (flow, input) => flow.call("c", child, input, { each: true }));`,
      { store: location() },
    );
    const inputs = [[], [Array(300).fill(0), Array(300).fill(0)], ...Array(8).fill([[0], []])];
    await Promise.all((await (await p.open()).startMany("w", inputs)).map((run) => run.result()));
    expect((await p.cli(["prune", "--older-than", "0s"])).stdout).toBe("Deleted 10 finished runs.\n");
    expect((await p.json(["status"])).counts).toEqual({});
  });

  test("is automatic on a node with retention", async () => {
    const p = project(flows, { store: location() });
    const run = await (await p.open({ retain: "500ms" })).start("w", [1]);
    await run.signal("go");
    const [{ dir }] = await run.result();
    await until("the folder to go", () => !existsSync(dir));
    await expect(run.status()).rejects.toThrow("there is no run");
  });
});
