import { expect, test } from "vitest";
import { workflow } from "../../dist/index.js";
import { newestVersions } from "../../src/workflow/versions.ts";
import { project } from "../support/project.ts";

test.each([
  [["10", "9"], "10"],
  [["1.9", "1.10", "1.2"], "1.10"],
  [["v2", "", "v1"], "v2"],
  [["2026-03-01", "2025-12-31"], "2026-03-01"],
  [["10", "v9"], "10"],
  [["beta", ""], "beta"],
  [["f00d", "beef"], "beef"],
  [["3", "beef", "2"], "beef"],
])("of the versions %j, new runs get %s", (versions, chosen) => {
  expect(newestVersions(versions.map((version) => ({ graph: { name: "w", version } })))).toEqual([
    { graph: { name: "w", version: chosen } },
  ]);
});

test("the order of a node's files does not bring an old version back", async () => {
  const source = (version) =>
    `export default workflow("w", { version: ${version} }, (flow) => flow.task("t", {}, () => ${version}));`;
  const p = project(source(2));
  p.flow(source(1), "old.ts");
  const node = await p.node(["flow.ts", "old.ts"]);
  expect(node.stderr).toContain("is serving w (version 2), w (version 1)");
  expect(await (await (await p.connect()).start("w")).result()).toBe(2);
});

test("a stream does not run another version than the one that it is given", async () => {
  const engine = await project(`export default workflow("w", { version: 2 }, (flow, input) => input);`).open();
  const old = workflow("w", { version: 1 }, (_, input) => input);
  expect(() => engine.stream(old, [1])).toThrow('has a workflow "w" of that version');
});
