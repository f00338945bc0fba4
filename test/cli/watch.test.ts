// The edit-and-run loop: `flyball node --watch` and `--env-file`.
import { expect, test } from "vitest";
import { describeStores, slow } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { until } from "../support/until.ts";

const flow = (last: string) => `import { word } from "./lib/word.ts";
export default workflow("w", (flow) => {
  const first = flow.task("first", {}, async () => (note("first", word), await gate("first"), word));
  const next = flow.task("next", {}, () => word, { after: [flow.signal("go", { after: [first] })] });
  return [first, next, flow.task("${last}", {}, () => "${last} " + word, { after: [next] })];
});`;

const loads = (node, count: number) => until(`load ${count}`, () => node.stderr.split("is serving").length > count);

describeStores("--watch", (store) => {
  test("live runs go on through edits, a broken file and a renamed task", slow, async () => {
    const p = project(flow("old"), { store: store() });
    p.write("lib/word.ts", `export const word = "one";`);
    const node = await p.node(["flow.ts", "--watch"]);
    const engine = await p.connect();
    const early = await engine.start("w");
    await p.noted("first");

    p.write("lib/word.ts", `export { word } from "./missing.ts";`);
    await node.says("Cannot find module");
    p.write("lib/missing.ts", `export const word = ;`);
    await node.says("missing.ts:1: syntax error");
    p.write("lib/missing.ts", `export const word = "two";`);
    await loads(node, 2);
    // The task that was running ends on the old code, and is not run again.
    p.release("first");

    p.write("lib/missing.ts", `export const word = "three";`);
    p.flow(flow("new"));
    await node.says("the earlier code runs those tasks");
    const late = await engine.start("w");
    await Promise.all([early.signal("go"), late.signal("go")]);
    expect(await early.result()).toEqual(["one", "three", "old two"]);
    expect(await late.result()).toEqual(["three", "three", "new three"]);
    expect(p.journal("first")).toEqual(["first one", "first three"]);

    await until("the earlier code to be stopped", async () => (await p.json(["status"])).nodes.length === 1);
    expect((await node.kill("SIGTERM")).code).toBe(0);
  });
});

const env = `export default workflow("env", (flow) => flow.task("t", {}, () => ["A", "B", "C"].map((name) => process.env[name] ?? null)));`;

test("--env-file gives its variables to the command and to tasks, and the real environment wins", async () => {
  const p = project(env);
  p.write(
    "first.env",
    '\ufeffFLYBALL_STORE=other.db\r\n# a comment\r\n  \r\nexport A="a # 1"\r\nB=first\r\nC=file\r\n',
  );
  p.write("second.env", "B=second");
  const more = { env: { C: "real", FLYBALL_STORE: undefined } };
  const ran = await p.cli(["run", "flow.ts", "--id", "r", "--env-file", "first.env", "--env-file=second.env"], more);
  expect(JSON.parse(ran.stdout)).toEqual(["a # 1", "second", "real"]);
  expect((await p.json(["--env-file", "first.env", "show", "r"], more)).state).toBe("completed");
  expect((await p.cli(["show", "r"], more)).stderr).toContain("there is no store");

  p.write("utf16.env", Buffer.from("\ufeffA=1", "utf16le"));
  expect(await p.cli(["status", "--env-file", "utf16.env"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("utf16.env"),
  });
});

test("--watch waits for a file that does not load at first, and reads the env file again", async () => {
  const p = project("export default 1 +;");
  p.write(".env", "A=1\nB=1");
  const node = p.spawn(["node", "flow.ts", "--watch", "--env-file", ".env"]);
  await node.says("syntax error");
  p.flow(env);
  await loads(node, 1);
  p.write(".env", "A=2");
  await loads(node, 2);
  expect(await (await (await p.connect()).start("env")).result()).toEqual(["2", null, null]);
});
