// A prune from outside the engine's process: through the API, killed midway, and by a user who is not root.
import { chmodSync, existsSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { listFolder } from "../../dist/store/folders.js";
import { describeStores, describeWith, slow } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { startUi } from "../ui/support.ts";

const flows = `import { file } from "flyball";
const make = (n, _, ctx) => (fs.writeFileSync(ctx.dir + "/made", String(n).padEnd(100)), file(ctx.dir + "/made"));
export const plain = workflow("plain", (flow, list) => flow.map("make", list, {}, make));
export const cached = workflow("cached", (flow, list) => flow.map("make", list, {}, make, { cache: true }));`;

/** Kills the process at the tenth removal of a set, which has been renamed by then. */
const killer = `import fs from "node:fs"; import { syncBuiltinESMExports } from "node:module";
const { rm } = fs.promises; let count = 0;
fs.promises.rm = (path, options) => (path.includes("/sets/") && ++count === 10 && process.kill(process.pid, "SIGKILL"), rm(path, options));
syncBuiltinESMExports();`;

describeStores("a prune that is killed in its sweep", (store) => {
  test("loses no file in use, and the next prunes free the rest", slow, async () => {
    const p = project(flows, { store: store() });
    const engine = await p.open();
    await (await engine.start("plain", [...Array(30).keys()])).result();
    const [kept] = await (await engine.start("cached", [1])).result();
    await engine.close();
    const prune = ["prune", "--older-than", "0s", "--files", "files"];
    const killed = p.spawn(prune, { env: { NODE_OPTIONS: `--import=${p.write("killer.mjs", killer)}` } });
    await killed.ended;
    const sets = () => listFolder(p.path("files/sets"));
    expect([killed.child.signalCode, sets().some((set) => set.startsWith("tmp-"))]).toEqual(["SIGKILL", true]);
    await expect.poll(async () => (await p.json(prune), sets().length), { timeout: 30_000 }).toBe(1);
    expect(existsSync(kept.path)).toBe(true);
  });
});

describe("the API", slow, () => {
  test("reports usage and prunes", async () => {
    const p = project(flows);
    const engine = await p.open();
    await (await engine.start("cached", [1, 2], { id: "r" })).result();
    for await (const { error } of engine.stream("plain", [[1]], { id: "s" })) expect(error).toBeUndefined();
    await engine.close();
    const ui = await startUi(p, ["--files", "files"]);
    expect((await ui.read("/runs/r/usage")).steps).toMatchObject([{ step: "make", count: 2 }]);
    expect(await ui.read("/streams/s/usage")).toMatchObject({ steps: [{ step: "make", count: 1 }], tasks: [] });
    for (const path of ["/runs/none/usage", "/streams/none/usage"]) expect((await ui.get(path)).status).toBe(404);
    for (const body of [{}, { olderThan: "soon" }, { cacheSize: -1 }, { age: 1 }])
      expect((await ui.post("/prune", body)).status).toBe(400);
    expect((await ui.post("/prune", { id: "none" })).status).toBe(404);
    for (const dryRun of [true, false]) {
      const { body } = await ui.post("/prune", { olderThan: 0, cacheSize: 0, dryRun });
      expect(body).toMatchObject({ runs: 1, streams: 1, cacheEntries: 2, freedBytes: 300 });
      expect(listFolder(p.path("files/sets"))).toHaveLength(dryRun ? 3 : 0);
    }
  });
});

describeWith({ setpriv: "util-linux" }, "a user who is not root", () => {
  test("can publish, reuse and prune read-only files and folders", slow, async () => {
    const p = project(`import { file } from "flyball";
      const script = 'mkdir -p out/sub junk/sub; echo "$0" | tee out/sub/a > junk/sub/a; head -c 2000000 /dev/zero > out/large; chmod -R a-w .';
      export default workflow("w", (flow, n) => {
        const made = flow.task("make", { n }, command(({ n }) => ({ argv: ["sh", "-c", script, "" + n] }), { outputs: { out: "out" } }), { cache: true, publish: "results" });
        const left = flow.task("left", {}, (_, ctx) => (fs.mkdirSync(ctx.dir + "/a/b", { recursive: true }), fs.chmodSync(ctx.dir + "/a", 0), ctx.dir));
        return flow.task("read", { made, left }, command(({ made }) => ({ argv: ["sh", "-c", 'cat "$0/sub/a"; chmod -R a-w "$0"', made.out] })));
      });`);
    chmodSync(p.dir, 0o777);
    const asNobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"];
    const more = { via: process.getuid() === 0 ? asNobody : [], env: { HOME: p.dir } };
    for (const n of [1, 1, 2])
      expect(await p.json(["run", "flow.ts", "--files", "files", "--input", `${n}`], more)).toBe(`${n}\n`);
    const pruned = await p.json(["prune", "--older-than", "0s", "--cache-size", "0", "--files", "files"], more);
    expect(pruned).toMatchObject({ runs: 3, cacheEntries: 2, freedBytes: 4_000_004 });
    expect(listFolder(p.path("files")).filter((name) => /^[\da-f]{16,}$/.test(name))).toEqual([]);
    expect([listFolder(p.path("files/sets")), listFolder(p.path("results"))]).toEqual([[], ["out"]]);
  });
});
