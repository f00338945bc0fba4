// Which tasks may replace each other's published files.
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { listFolder } from "../../dist/store/folders.js";
import { describeStores, slow } from "../support/needs.ts";
import { jsonLines, project } from "../support/project.ts";

const flows = `import { file } from "flyball";
const make = ({ text }, ctx) => (fs.writeFileSync(ctx.dir + "/out", text), file(ctx.dir + "/out"));
export const plain = workflow("plain", (flow, text) => flow.task("make", { text }, make, { publish: here + "/results" }));
export const parent = workflow("parent", (flow, text) => flow.call("child", plain, text));`;

describeStores("runs that were started together", (store) => {
  test("do not replace each other's published files, and separate runs do", async () => {
    const p = project(flows, { store: store() });
    const engine = await p.open();
    const published = () => readFileSync(p.path("results/out"), "utf8");
    for (const name of ["plain", "parent"]) {
      const runs = await engine.startMany(name, ["a", "b"], { id: name });
      const ends = await Promise.allSettled(runs.map((run) => run.result()));
      const winner = ends.findIndex(({ status }) => status === "fulfilled");
      expect(published()).toBe("ab"[winner]);
      expect(ends[1 - winner]).toMatchObject({ reason: { message: expect.stringContaining(p.path("results/out")) } });
    }
    await Promise.all((await engine.startMany("plain", ["c", "c"])).map((run) => run.result()));
    for (const id of ["order/1", "order/2"]) await (await engine.start("plain", id, { id })).result();
    expect(published()).toBe("order/2");

    const claims = () => listFolder(p.path("files/published")).length;
    await engine.prune({ id: "plain/0" });
    expect(claims()).toBe(5);
    await engine.prune({ olderThan: 0 });
    expect(claims()).toBe(0);
  });

  test("include those of --inputs", slow, async () => {
    const p = project(flows, { store: store() });
    p.write("inputs.jsonl", '"a"\n"b"\n');
    const { code, stdout } = await p.cli([
      "run",
      "flow.ts",
      "--workflow",
      "plain",
      "--id",
      "r",
      "--inputs",
      "inputs.jsonl",
    ]);
    expect([code, jsonLines(stdout).filter(({ output }) => output).length]).toEqual([1, 1]);
    expect(stdout).toMatch(/make of run r\/\d\S+ has published another file as \S+results\/out/);
  });
});
