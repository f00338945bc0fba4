import { rmSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { outputOf } from "../cli/in-process.ts";
import { describeStores, slow } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { startUi } from "../ui/support.ts";

/** Gives a function that takes what has been written to stderr since its last call. */
function captureStderr() {
  const stderr = vi.spyOn(process.stderr, "write").mockReturnValue(true);
  onTestFinished(() => stderr.mockRestore());
  return () => stderr.mock.calls.splice(0).join("");
}

test("a new worker runs the code that its node started with, also for files that are imported late", async () => {
  const source = (n) => `import { early } from "./early";
    export default workflow("w", (flow) => flow.task("t", {}, async (_, ctx) => {
      if (ctx.attempt === 1) process.exit(1);
      const name = "a";
      return [${n}, early, (await import("./late")).late, (await import(\`./plugins/\${name}.js\`)).plugin]; }));`;
  const p = project();
  const writeAll = (n) => {
    p.flow(source(n));
    p.write("early.ts", `export const early = ${n};`);
    p.write("late.ts", `export const late = ${n};`);
    p.write("plugins/a.ts", `export const plugin = ${n};`);
  };
  writeAll(1);
  const engine = await p.open({ slots: 1 });
  const told = captureStderr();
  writeAll(2);
  rmSync(p.path("early.ts"));
  rmSync(p.path("plugins/a.ts"));
  expect(await (await engine.start("w")).result()).toEqual([1, 1, 1, 1]);
  await engine.close();
  expect(told()).toContain("late.ts changed after this node started");
});

const scaling = (factor) => `export default workflow("w", (flow, input) => {
  const first = flow.task("first", { input }, ({ input }) => ${factor} * input);
  return flow.task("second", { first, input }, async ({ first, input }) => {
    if (${factor} === 2 && input === 1) throw new Error("a bug");
    if (${factor} === 2 && input === 2) { note("waiting"); await gate("never"); }
    return [first, ${factor} * input]; }); });`;

describeStores("under changed code", (store) => {
  test("a node, a retry, a repeated start and a stream all say so, and the status has both digests", async () => {
    const told = captureStderr();
    const p = project(scaling(2), { store: store() });
    const before = await p.open({ slots: 1 });
    await expect((await before.start("w", 1, { id: "failed" })).result()).rejects.toThrow("a bug");
    await (await before.start("w", 3, { id: "done" })).result();
    for await (const result of before.stream("w", [3], { id: "s" })) expect(result).toMatchObject({ output: [6, 6] });
    await before.start("w", 2, { id: "waiting" });
    await p.noted("waiting");
    const { code: old, lastCode } = await before.run("w", "done").status();
    expect([old, lastCode]).toEqual([expect.stringMatching(/^[0-9a-f]{12}$/), undefined]);
    expect(told()).not.toContain("changed");
    await before.close();

    p.flow(scaling(10));
    const engine = await p.open({ slots: 1 });
    expect(told()).toMatch(/the code has changed to \w+ for 1 unfinished run of "w"/);
    await engine.run("w", "failed").retry();
    expect(told()).toContain(`the code has changed since the run failed began (from ${old} to `);
    expect(await engine.run("w", "failed").result()).toEqual([2, 10]);
    const fresh = await engine.start("w", 4);
    const { code } = await fresh.status();
    expect(code).not.toBe(old);
    expect(await engine.run("w", "failed").status()).toMatchObject({ code: old, lastCode: code });

    await engine.start("w", 3, { id: "done" });
    expect(told()).toContain("Its stored results come from the older code");
    const outputs = [];
    for await (const { output } of engine.stream("w", [3, 4], { id: "s" })) outputs.push(output);
    expect([outputs.flat(), told()]).toEqual([
      [6, 6, 40, 40],
      expect.stringContaining(`since the stream s began (from ${old} to ${code})`),
    ]);
  });
});

test("flyball run says that it resumes under changed code, and that nothing ran for a finished run", slow, async () => {
  const p = project(scaling(2));
  const run = () => p.cli(["run", "flow.ts", "--id", "a", "--input", "1", "--slots", "1"]);
  expect((await run()).stderr).not.toContain("changed");
  p.flow(scaling(10));
  expect((await run()).stderr).toMatch(/nothing ran[^]*changed since the run a/);
  expect((await (await startUi(p)).post("/runs/a/retry")).body.notice).toMatch(/changed since the run a.*remaining/);
  expect(await run()).toMatchObject({ code: 0, stderr: expect.stringMatching(/changed since the run a.*remaining/) });
  const again = await run();
  expect([JSON.parse(again.stdout), again.stderr]).toEqual([
    [2, 10],
    expect.stringMatching(/nothing ran[^]*older code/),
  ]);
  expect(await outputOf(p, ["show", "a"])).toMatch(/^Code: \w{12} at the start, and \w{12} later$/m);
});
