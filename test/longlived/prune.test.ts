import { existsSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { prune } from "../../dist/cli/prune.js";
import { readOverview } from "../../dist/client/overview.js";
import { pruneMatching } from "../../dist/client/prune-matching.js";
import { InputError } from "../../dist/values/errors.js";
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

/** Runs `flyball prune` without an id in this process, and returns its exit code and what it printed. */
async function pruneHere(p, flags) {
  let stdout = "";
  const write = vi.spyOn(process.stdout, "write").mockImplementation((text) => {
    stdout += text;
    return true;
  });
  try {
    return [await prune(undefined, { store: p.store, files: p.path("files"), ...flags }), stdout];
  } finally {
    write.mockRestore();
  }
}

describeStores("prune", (location) => {
  test("deletes finished runs with all their rows and files, and never touches an unfinished run or its children", async () => {
    const p = project(flows, { store: location() });
    const engine = await p.open({ slots: 1 });
    const [old, open] = await engine.startMany("w", [[1, 2], [3]], { id: "r" });
    await old.signal("go");
    const dirs = (await old.result()).map(({ dir }) => dir);
    await until("the open run's child", async () => (await open.status()).tasks[1].state === "waiting");
    const { store } = engine;
    const keys = (await store.history.runs({ idPrefix: "r/0" }, 9)).map(({ key }) => key);

    await expect(pruneHere(p, {})).rejects.toThrow(InputError);
    const request = { id: "r/1", ageMs: 0 };
    await expect(pruneMatching(store, request)).rejects.toThrow(InputError);
    expect(await pruneHere(p, { olderThan: "1h" })).toEqual([0, "Deleted 0 finished runs.\n"]);
    const args = ["prune", "--files", "files", "--older-than", "0s"];
    expect(await p.cli([...args, "--dry-run"])).toMatchObject({ code: 0, stdout: "Would delete 1 finished run.\n" });
    expect([keys.length, dirs.map((dir) => existsSync(dir))]).toEqual([3, [true, true]]);
    expect((await p.cli(args)).stdout).toBe("Deleted 1 finished run.\n");

    expect(dirs.map((dir) => existsSync(dir))).toEqual([false, false]);
    expect(await store.runs.load(keys)).toEqual({ runs: [], tasks: [], blocks: new Map() });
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
    const engine = await p.open({ slots: 1 });
    await Promise.all((await engine.startMany("w", inputs)).map((run) => run.result()));
    expect(await pruneHere(p, { olderThan: "0s" })).toEqual([0, "Deleted 10 finished runs.\n"]);
    expect((await readOverview(engine.store, {}, 9)).counts).toEqual({});
  });

  test("is automatic on a node with retention", async () => {
    const p = project(flows, { store: location() });
    const run = await (await p.open({ slots: 1, retain: "500ms" })).start("w", [1]);
    await run.signal("go");
    const [{ dir }] = await run.result();
    await until("the folder to go", () => !existsSync(dir));
    await expect(run.status()).rejects.toThrow("there is no run");
  });
});
