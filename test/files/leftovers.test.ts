// What is left in the files folder besides the stored files, after a prune or under `retain`.
import { readFileSync, rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { file } from "../../dist/index.js";
import { listFolder } from "../../dist/store/folders.js";
import { InputReleases } from "../../dist/streams/input-releases.js";
import { slow } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { until } from "../support/until.ts";

const flows = `import { file } from "flyball";
const make = (ctx, name) => (fs.writeFileSync(ctx.dir + "/" + name, name), file(ctx.dir + "/" + name));
export const both = workflow("both", (flow, files) => flow.task("pass", { files }, ({ files }) => files));
export const publishing = workflow("publishing", (flow, n) => flow.task("make", { n }, ({ n }, ctx) => make(ctx, "out" + n), { publish: here + "/results" }));
export const reader = workflow("reader", (flow, input) => flow.task("read", { input }, ({ input }) => (spin(40), fs.readFileSync(input.path, "utf8"))));`;

describe("the files folder keeps nothing of", slow, () => {
  test.each(["a prune", "a node's retain"])("the views and digests of deleted files, after %s", async (way) => {
    const p = project(flows);
    const engine = await p.open(way === "a prune" ? {} : { retain: "3s" });
    const inputs = ["stays here", "goes"].map((name) => file(p.write(name, name.repeat(20_000))));
    await (await engine.start("both", inputs)).result();
    const counts = () => ["sets", "views", "digests"].map((name) => listFolder(p.path(`files/${name}`)).length);
    expect(counts()).toEqual([2, 1, 2]);
    rmSync(p.path("goes"));
    if (way === "a prune") await engine.prune({ olderThan: 0 });
    else await until("the node to remove them", () => counts().join() === "0,0,1");
    expect(counts()).toEqual([0, 0, 1]);
    expect(readFileSync(p.path(`files/digests/${listFolder(p.path("files/digests"))[0]}`), "utf8")).toContain(
      "stays here",
    );
  });

  test("what a stream published before its retain", async () => {
    const p = project(flows);
    const engine = await p.open();
    const claims = () => listFolder(p.path("files/stream-1/published")).length;
    async function* inputs() {
      for (let n = 0; n < 10; n++) yield n;
      await until("the claims to be made", () => listFolder(p.path("results")).length === 10 && claims() > 0);
      await until("the claims to go", () => claims() === 0);
    }
    for await (const { error } of engine.stream("publishing", inputs(), { retain: "1s" }))
      expect(error).toBeUndefined();
    expect(listFolder(p.path("results"))).toHaveLength(10);
  });

  test("the inputs that a live stream has dropped", async () => {
    const p = project(flows);
    const engine = await p.open({ slots: 1 });
    const sets = () => listFolder(p.path("files/sets"));
    let [made, dropped] = [0, 0];
    async function* inputs() {
      for (; dropped < 20 || sets().length > made - 40; await sleep(2)) yield file(p.write("frame", `${made++}`));
    }
    for await (const result of engine.stream("reader", inputs(), { live: true })) {
      dropped += result.dropped ?? 0;
      if (!result.dropped) expect(result.output).toBe(`${result.item}`);
    }
    await until("all files to be freed", () => sets().length === 0);
  });
});

test("a dropped item does not release a file that a waiting item may have", () => {
  const releases = new InputReleases();
  const entry = (item, arrivedAt, result = {}) => ({
    item,
    arrivedAt,
    input: Buffer.alloc(0),
    result: { item, ...result },
  });
  releases.record(0, ["in-a"]);
  expect(releases.commit([entry(0, 0)], 10)).toEqual([]);
  expect(releases.commit([entry(1, 20, { dropped: 1 })], 20)).toEqual([]);
  expect(releases.commit([entry(2, 5)], 30)).toEqual([]);
  expect(releases.commit([entry(3, 15)], 40)).toMatchObject([{ sets: new Set(["in-a"]), at: 10 }]);
});
