import { readFileSync, rmSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { describeStores, slow } from "../support/needs.ts";
import { until } from "../support/until.ts";
import { cacheProject, collect } from "./support.ts";

const chain = (factor = 2, options = "") => `
const scale = (n) => n * ${factor};
export default workflow("chain", (flow, input) => {
  const scaled = flow.map("scale", input, {}, (n) => (note("scale", n), scale(n)), { cache: true, ${options} });
  const signs = flow.each("rows", scaled, (flow, n) => flow.task("sign", { n }, ({ n }) => (note("sign", n), Math.sign(n)), { cache: true }));
  return flow.task("sum", { signs }, ({ signs }) => (note("sum"), signs.reduce((a, b) => a + b)), { cache: true });
});`;

const flows = `
export const shared = workflow("shared", (flow, input) => flow.task("slow", { input }, async ({ input }, ctx) => {
  note("slow", ctx.runId);
  await gate(ctx.runId.split("/")[0]);
  if (released("fail-" + ctx.runId)) throw new Error("no");
  return input;
}, { cache: true, limit: { name: "one", concurrency: 1 } }));
export const rated = workflow("rated", (flow, input) => flow.map("call", input, {}, (n) => (note("call", n), n),
  { cache: true, limit: { name: "hourly", rate: "1/h" }, when: (_, n) => n > 0 }));
export const falls = workflow("falls", (flow) => flow.task("try", {}, () => {
  note("try");
  if (!released("works")) throw new Error("no");
  return "own";
}, { cache: true, retries: { count: 1, delay: 0 }, fallback: () => "fallback" }));
export const parent = workflow("parent", (flow) => flow.call("child", falls, undefined));
export const folder = workflow("folder", (flow) => {
  const out = flow.task("print", {}, command(() => ({ argv: ["sh", "-c", "echo print >> " + here + "/journal; echo hi"] }), { stdout: "file" }), { cache: true });
  return { out, text: flow.task("read", { out }, ({ out }) => (note("read"), fs.readFileSync(out, "utf8")), { cache: true }) };
});
export const named = workflow("named", (flow, input) => flow.task("copy", { input }, async ({ input }) => {
  const text = fs.readFileSync(input.from, "utf8") + fs.readdirSync(input.folder).length;
  note("copy");
  await gate("copy");
  fs.writeFileSync(input.to, text);
  return text;
}, { cache: true }));
export const made = workflow("made", (flow, input) => flow.task("make", {},
  command(() => ({ argv: ["sh", "-c", "echo make >> " + here + "/journal; sh " + here + "/script.sh > out.txt"] }), { outputs: { out: "out.txt" } }),
  { cache: true, publish: here + "/results" }));
export const large = workflow("large", (flow, input) => {
  const bytes = flow.task("bytes", { input }, ({ input }) => (note("bytes"), Buffer.alloc(input, 7)), { cache: true });
  const lengths = flow.map("batch", flow.task("list", {}, () => [1, 2, 3]), { bytes }, (list, { bytes }) => (note("batch"), list.map((n) => n + bytes.length)),
    { cache: true, batch: 2, when: (_, n) => n !== 2 });
  return lengths;
});`;

async function opened(store: string | undefined) {
  const p = cacheProject(flows, store);
  const engine = await p.open();
  const run = async (name: string, input?: unknown, options = {}) => {
    const started = await engine.start(name, input, options);
    return { output: await started.result(), ran: p.ran(), status: await started.status(), started };
  };
  return { p, engine, run };
}

describeStores("the cache", (store) => {
  test("runs only what has changed, and says why", async () => {
    const p = cacheProject(chain(), store());
    expect(await p.run([1, 2])).toEqual({ output: 2, ran: ["scale 1", "scale 2", "sign 2", "sign 4", "sum"] });
    p.edit(chain(3, "retries: 2, resources: { cpus: 1 }"));
    // The signs come out as before, so the sum is reused.
    expect((await p.run([1, 2], "--id", "b")).ran).toEqual(["scale 1", "scale 2", "sign 3", "sign 6"]);
    const { cache, tasks } = await p.json(["show", "b"]);
    expect(cache).toMatchObject({ reused: 1, missed: 4 });
    expect(cache.misses).toContainEqual({ task: "scale[0]", reason: 'its code changed (the function "scale")' });
    expect(cache.misses).toContainEqual({ task: "rows[1]/sign", reason: "its input `n` changed" });
    expect(tasks.map(({ reused }) => reused)).toEqual([false, false, true]);
  });
});

describe("the cache", slow, () => {
  describeStores("with other features", (store) => {
    test("options that are not in the key rerun nothing, and --no-cache reruns all", async () => {
      const p = cacheProject(chain(), store());
      await p.run([1]);
      p.edit(chain(2, 'retries: 2, timeout: "1m", limit: { name: "l", concurrency: 1 }'));
      expect((await p.run([1, 5], "--id", "b")).ran).toEqual(["scale 5", "sign 10", "sum"]);
      expect((await p.cli(["show", "b"])).stdout).toMatch(/1 reused; ran because it is new[^]*2 tasks reused, 3 had/);
      expect((await p.run([1], "--no-cache")).ran).toEqual(["scale 1", "sign 2", "sum"]);
    });

    test("runs and a stream compute a shared result once, and a waiter goes on if that fails", async () => {
      const { p, engine } = await opened(store());
      const first = await engine.start("shared", 1, { id: "a" });
      await p.noted("slow a");
      const waiter = await engine.start("shared", 1, { id: "b" });
      await until("the wait", async () =>
        (await p.cli(["why", "b"])).stdout.includes('"slow" of the run a is computing'),
      );
      for (const name of ["fail-a", "a"]) p.release(name);
      await expect(first.result()).rejects.toThrow("no");
      await p.noted("slow b");
      const items = collect(engine.stream("shared", [1, 1], { id: "s" }));
      const others = await engine.startMany("shared", [1, 1, 1]);
      p.release("b");
      expect(await Promise.all([waiter, ...others].map((run) => run.result()))).toEqual([1, 1, 1, 1]);
      expect((await items).map(({ output }) => output)).toEqual([1, 1]);
      expect(p.ran()).toEqual(["slow a", "slow b"]);
    });

    test("a waiter goes on when the process that computes is killed, or its run is cancelled", async () => {
      const p = cacheProject(flows, store());
      const start = (id: string) => p.spawn(["run", "flow.ts", "--workflow", "shared", "--input", "1", "--id", id]);
      const first = start("a");
      await p.noted("slow a");
      start("b");
      await until("the wait", async () => (await p.cli(["why", "b"])).stdout.includes("is computing"));
      await first.kill();
      await p.noted("slow b");
      p.release("c");
      const last = start("c");
      await p.cli(["cancel", "b"]);
      expect(await last.ended).toMatchObject({ code: 0, stdout: "1\n" });
    });

    test("a hit spends no rate, `when` decides first, and a fallback's value is not cached", async () => {
      const { p, run } = await opened(store());
      expect((await run("rated", [1])).ran).toEqual(["call 1"]);
      expect(await run("rated", [1, 0, 1])).toMatchObject({ output: [1, undefined, 1], ran: [] });
      expect(await run("falls")).toMatchObject({ output: "fallback", ran: ["try", "try"] });
      p.release("works");
      expect(await run("falls")).toMatchObject({ output: "own", ran: ["try"] });
      const hit = await run("falls");
      expect(hit).toMatchObject({ ran: [], status: { tasks: [{ reused: true }] } });
      await hit.started.retry({ redo: ["try"] });
      await hit.started.result();
      expect(p.ran()).toEqual(["try"]);
      expect((await run("parent")).ran).toEqual([]);
      expect((await run("parent", undefined, { cache: false })).ran).toEqual(["try"]);
    });

    test("a stream reuses and refreshes results, also large ones and batches", async () => {
      const { p, engine, run } = await opened(store());
      const output = [100_001, undefined, 100_003];
      const stream = async (options = {}) => (await collect(engine.stream("large", [100_000], options)))[0].output;
      expect([await stream(), p.ran()]).toEqual([output, ["batch", "batch", "bytes"]]);
      expect([await stream({ id: "s" }), p.ran()]).toEqual([output, []]);
      expect((await p.cli(["show", "s"])).stdout).toContain('2 tasks reused, 0 had to run for "batch"');
      expect(await run("large", 100_000)).toMatchObject({ output, ran: [] });
      expect([await stream({ cache: false }), p.ran().length]).toEqual([output, 3]);
    });

    test("a result that names its attempt's folder gets a folder of its own on a hit", async () => {
      const { run } = await opened(store());
      const first = await run("folder");
      rmSync(first.output.out);
      const second = await run("folder");
      expect(second).toMatchObject({ output: { text: "hi\n" }, ran: [] });
      expect(readFileSync(second.output.out, "utf8")).toBe("hi\n");
    });

    test("files and folders that an input names count, also the task's own output and a change during the run", async () => {
      const { p, engine, run } = await opened(store());
      const input = { from: p.write("from.txt", "a"), to: p.path("to.txt"), folder: p.path("data") };
      p.write("data/one", "");
      const edited = await engine.start("named", input);
      await p.noted("copy");
      p.write("from.txt", "b");
      p.release("copy");
      expect([await edited.result(), p.ran()]).toEqual(["a1", ["copy"]]);
      rmSync(input.to);
      expect(await run("named", input)).toMatchObject({ output: "b1", ran: ["copy"] });
      expect((await run("named", input)).ran).toEqual([]);
      p.write("from.txt", "c");
      expect(await run("named", input)).toMatchObject({ output: "c1", ran: ["copy"] });
      expect((await run("named", input)).ran).toEqual([]);
      rmSync(input.to);
      expect((await run("named", input)).status.tasks[0].missReason).toBe("the file `to.txt` is gone");
      p.write("data/two", "");
      expect((await run("named", input)).output).toBe("c2");
    });

    test("a hit publishes, and a changed script or a missing file is a miss", async () => {
      const { p, run } = await opened(store());
      p.write("script.sh", "echo one");
      expect((await run("made")).ran).toEqual(["make"]);
      rmSync(p.path("results"), { recursive: true });
      expect((await run("made")).ran).toEqual([]);
      expect(readFileSync(p.path("results/out.txt"), "utf8")).toBe("one\n");
      rmSync(p.path("files/sets"), { recursive: true });
      expect((await run("made")).status.tasks[0].missReason).toBe("its cached file `out.txt` is missing or damaged");
      p.write("script.sh", "echo two");
      await run("made");
      expect(readFileSync(p.path("results/out.txt"), "utf8")).toBe("two\n");
    });
  });
});
