// `flyball show --usage`, for functions, commands and streams. Only lower bounds and large gaps are asserted, so the
// machine's load does not matter.
import { expect, test } from "vitest";
import { describeStores, slow } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { jsonOf, outputOf } from "./in-process.ts";

const MiB = 2 ** 20;
const flows = `import { execFile, execFileSync } from "node:child_process"; import { promisify } from "node:util";
const burn = "const t = process.cpuUsage(); while (process.cpuUsage(t).user < 1e5);";
const dd = (_, ctx) => ({ argv: ["sh", "-c", "dd if=/dev/zero bs=40M count=1 status=none | (sleep 1; cat >" + ctx.dir + "/f)"] });
export default workflow("w", (flow) => {
  const big = flow.task("big", {}, (_, ctx) => {
    eval(burn);
    fs.writeFileSync(ctx.dir + "/f", Buffer.alloc(60 * 2 ** 20, 1).subarray(0, 2 ** 20));
  });
  flow.task("idle", { big }, () => sleep(300));
  flow.task("dd", { big }, command(dd));
  const child = flow.task("child", { big }, async () => void (await promisify(execFile)(process.execPath, ["-e", burn])));
  flow.task("blocking", { child }, () => void execFileSync(process.execPath, ["-e", burn]));
  const numbers = flow.task("numbers", {}, () => [...Array(300).keys()]);
  flow.map("tiny", numbers, {}, (n) => n);
  flow.each("rows", flow.task("two", {}, () => [1, 2]), (flow) => flow.task("true", {}, command(() => ({ argv: ["true"] }))));
});
export const items = workflow("items", (flow, n) => flow.task("add", { n, dd: flow.task("dd", {}, command(dd)) }, ({ n }) => n + 1));`;

describeStores("show --usage", (store) => {
  test("reports each task of a run, and totals by step", async () => {
    const p = project(flows, { store: store() });
    const engine = await p.open();
    await (await engine.start("w", null, { id: "r" })).result();
    await engine.close();
    const { steps, tasks } = await jsonOf(p, ["show", "r", "--usage"]);
    const task = Object.fromEntries(tasks.map((task) => [task.label, task]));
    const step = Object.fromEntries(steps.map((step) => [step.step, step]));

    for (const name of ["big", "child", "blocking"]) expect(task[name].cpuMs, name).toBeGreaterThan(80);
    expect(task.idle.cpuMs).toBeLessThan(50);
    expect(task.idle.durationMs).toBeGreaterThan(290);
    expect(task.big.peakBytes).toBeGreaterThan(40 * MiB);
    expect(task.big.writtenBytes / MiB).toBeCloseTo(1, 0);
    expect(task.dd.peakBytes).toBeGreaterThan(40 * MiB);
    expect(task.dd.writtenBytes / MiB).toBeCloseTo(40, 0);
    expect(task.blocking.peakBytes).toBe(null);
    expect(task["rows[1]/true"].cpuMs).toBeGreaterThan(0);
    // So short a program has a peak only if a sample happens to see it.
    expect(task["rows[1]/true"].peakBytes ?? 0).toBeLessThan(10 * MiB);
    expect(step.true).toMatchObject({ count: 2, measured: { cpuMs: 2, writtenBytes: 2 } });
    expect(step.tiny.count).toBe(300);
    expect(step.tiny.measured.cpuMs).toBeLessThan(100);

    expect((await jsonOf(p, ["show", "r", "rows", "--usage"])).tasks).toHaveLength(2);
    const text = await outputOf(p, ["show", "r", "--usage"]);
    expect(text).toMatch(/^blocking +done +\S+ m?s +\S+ m?s +- +\S+ \w*B$/m);
    expect(text).toContain("These are the slowest of 309 tasks");
  });

  test("reports a stream by step, over all its sessions", slow, async () => {
    const p = project(flows, { store: store() });
    const engine = await p.open();
    for (const inputs of [[1], [1, 2, 3]])
      for await (const { error } of engine.stream("items", inputs, { id: "s" })) expect(error).toBeUndefined();
    await engine.close();
    const { steps } = await jsonOf(p, ["show", "s", "--usage"]);
    expect(steps.map(({ step, count }) => `${step} ${count}`)).toEqual(["dd 3", "add 3"]);
    expect(steps[0].writtenBytes / MiB).toBeCloseTo(120, 0);
    expect(steps[0].peakBytes).toBeGreaterThan(40 * MiB);
  });
});
