// Files in real runs and streams: the library, the command line, crashes, damage, a moved project and a full disk.
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, it } from "vitest";
import { file } from "../../dist/index.js";
import { describeStores, describeWithMounts, slow } from "../support/needs.ts";
import { jsonLines, project } from "../support/project.ts";
import { smallDisk } from "../support/small-disk.ts";
import { until } from "../support/until.ts";

const helpers = `import { file } from "flyball"; import { z } from "zod";
  const read = (f) => fs.readFileSync(f.path, "utf8");
  const make = (ctx, name, text) => (fs.writeFileSync(ctx.dir + "/" + name, text), file(ctx.dir + "/" + name));`;
const read = ({ path }) => fs.readFileSync(path, "utf8");
const setsIn = (folder) => fs.readdirSync(join(folder, "sets")).filter((set) => set.startsWith("out-"));

describeStores("files in runs", (store) => {
  it("come from an input, a signal and a message, and go to events and the result", async () => {
    const p = project(
      `${helpers} export default workflow("w", (flow, input) => {
        const needs = { input, signal: flow.signal("s"), message: flow.receive("m") };
        return flow.task("join", needs, (files, ctx) => {
          for (const text of ["1", "2"]) ctx.emit("step", make(ctx, "preview", text)), ctx.emit("plain", text);
          return make(ctx, "all", Object.values(files).map(read).join());
        });
      });`,
      { store: store() },
    );
    const engine = await p.open();
    const given = (text) => file(p.write("given", text));
    const run = await engine.start("w", given("input"), { id: "a" });
    await engine.start("w", given("input"), { id: "a" });
    await expect(engine.start("w", given("other"), { id: "a" })).rejects.toThrow("with another input");
    await expect(engine.start("w", file(p.path("none")))).rejects.toThrow(`${p.path("none")} does not exist`);
    await run.signal("s", given("signal"));
    await run.send("m", given("message"));
    fs.rmSync(p.path("given"));
    expect(read(await run.result())).toBe("input,message,signal");
    const events = [];
    for await (const { value } of run.events()) events.push(value.path ? read(value) : value);
    expect(events).toEqual(["1", "1", "2", "2"]);
  });
});

describe("files", slow, () => {
  const pipeline = `${helpers} export default workflow("w", { input: z.object({ reads: z.string().transform((path) => file(path)) }) }, (flow, input) => {
    const upper = flow.task("upper", { input }, command(({ input }) => ({ argv: ["tr", "a-z", "A-Z"], stdin: input.reads }), { outputs: { out: { stdout: "upper.txt" } } }));
    const text = flow.task("text", {}, command(() => ({ argv: ["echo", "!"] }), { stdout: "file" }));
    return flow.task("use", { upper, text }, ({ upper, text }, ctx) => {
      if (fs.existsSync("stop")) throw new Error("not yet");
      return make(ctx, "final.txt", read(upper.out) + fs.readFileSync(text));
    }, { publish: "results" });
  });`;

  it("come from --inputs, print as objects, and make a repeated id notice a change", async () => {
    const p = project(pipeline);
    p.write("a.txt", "abc");
    p.write("sheet.csv", "reads\na.txt\n");
    const args = ["run", "flow.ts", "--id", "r", "--inputs", "sheet.csv"];
    const [{ output }] = jsonLines((await p.cli(args)).stdout);
    expect([Object.keys(output), read(output)]).toEqual([["path", "name", "size", "digest"], "ABC!\n"]);
    expect((await p.json(["show", "r/0"])).output).toEqual(output);
    const [streamed] = jsonLines((await p.cli(["stream", "flow.ts", "--inputs", "sheet.csv"])).stdout);
    expect(read(streamed.output)).toBe("ABC!\n");
    p.write("a.txt", "xyz");
    expect((await p.cli(args)).stderr).toContain('with other contents in the file "a.txt"');
  });

  it.each(["moved", "copied"])("resume in a project that was %s", async (how) => {
    const [p, moved] = [project(pipeline), project(pipeline)];
    p.write("a.txt", "abc");
    p.write("stop", "");
    await p.cli(["run", "flow.ts", "--id", "r", "--input", '{"reads":"a.txt"}']);
    if (how === "moved") fs.renameSync(p.path(".flyball"), moved.path(".flyball"));
    else fs.cpSync(p.path(".flyball"), moved.path(".flyball"), { recursive: true });
    fs.rmSync(p.path(".flyball"), { recursive: true, force: true });
    await moved.cli(["retry", "r"]);
    expect(read(await moved.json(["run", "flow.ts", "--id", "r"]))).toBe("ABC!\n");
    expect(fs.readFileSync(moved.path("results/final.txt"), "utf8")).toBe("ABC!\n");
  });

  it("give an error and no result when a task writes to a large input", async () => {
    const p = project(`${helpers} export default workflow("w", (flow) => {
      const big = flow.task("big", {}, command(() => ({ argv: ["truncate", "-s", "70M", "big.bin"] }), { outputs: { big: "big.bin" } })).get("big");
      const wrote = flow.task("write", { big }, ({ big }) => {
        note(fs.statSync(big.path).nlink);
        fs.chmodSync(big.path, 0o644);
        fs.writeFileSync(big.path, "x", { flag: "r+" });
      });
      return flow.task("use", { big }, ({ big }) => fs.readFileSync(big.path)[0], { after: [wrote] });
    });`);
    const { stdout, stderr } = await p.cli(["run", "flow.ts"]);
    // A file system with reflinks gives the task a private copy.
    if (p.journal()[0] === "1") expect(stdout).toBe("0\n");
    else expect(stderr).toContain('the stored file "big.bin" was changed while the task ran');
  });

  it("name a stored file that was damaged", async () => {
    const p = project(pipeline);
    p.write("a.txt", "abc");
    p.write("stop", "");
    const args = ["run", "flow.ts", "--id", "r", "--files", "f"];
    await p.cli([...args, "--input", '{"reads":"a.txt"}']);
    const stored = p.path(`f/sets/${setsIn(p.path("f"))[0]}/upper.txt`);
    fs.rmSync(stored);
    fs.writeFileSync(stored, "ABD");
    await p.cli(["retry", "r"]);
    expect((await p.cli(args)).stderr).toContain('the stored file "upper.txt" is missing or damaged');
  });

  it("leave nothing of attempts that crashed, failed, timed out or were cancelled", async () => {
    const p = project(`${helpers} export default workflow("w", (flow, input) => {
      const one = flow.task("one", { input }, async ({ input }, ctx) => {
        const made = make(ctx, "out", read(input) + ctx.attempt);
        note("began", ctx.attempt, input.path);
        if (ctx.attempt === 1) process.kill(process.pid, "SIGKILL");
        if (ctx.attempt === 2) throw new Error("again");
        if (ctx.attempt === 3) await sleep(700);
        return made;
      }, { retries: { count: 3, delay: 1 }, timeout: "500ms", publish: here + "/results" });
      return flow.task("two", { one }, async ({ one }, ctx) => {
        note("waits", ctx.attempt, one.path);
        await new Promise((resolve) => ctx.signal.addEventListener("abort", resolve));
        return make(ctx, "late", "");
      }, { publish: here + "/results" });
    });`);
    const run = await (await p.open()).start("w", file(p.write("in", "x")));
    await p.noted("waits");
    await run.cancel();
    await until("the inputs to go", () => p.journal().every((line) => !fs.existsSync(dirname(line.split(" ")[2]))));
    expect(fs.readdirSync(p.path("results"))).toEqual(["out"]);
    expect(fs.readFileSync(p.path("results/out"), "utf8")).toBe("x4");
    expect(setsIn(p.path("files"))).toHaveLength(1);
  });

  it.each([{}, { cache: true, temporary: true }])(
    "stay while they can leave a stream's blocks, with %o",
    slow,
    async (options) => {
      const p = project(`${helpers} export default workflow("w", (flow, rows) => {
      const options = ${JSON.stringify(options)};
      const all = flow.each("rows", rows, (flow, row) => {
        const cells = flow.each("cells", row, (flow, cell) => {
          const first = flow.task("first", { cell }, ({ cell }, ctx) => make(ctx, "first", cell), options);
          return { second: flow.task("second", { first }, ({ first }, ctx) => make(ctx, "second", read(first) + "!"), options) };
        });
        return flow.task("last", { cells }, async ({ cells }) => (await sleep(60), cells.at(-1).second));
      });
      return flow.task("read", { all }, ({ all }) => all.map(read).join());
    });`);
      const engine = await p.open();
      const results = [];
      const rows = [["a", "a", "b"], ["b", "a"], ["c"]];
      for await (const result of engine.stream("w", [rows, rows])) results.push(result.output ?? result.error);
      expect(results).toEqual(["b!,a!,c!", "b!,a!,c!"]);
      expect(fs.readdirSync(p.path("files/sets"))).toEqual([]);
    },
  );

  it("are freed in a stream, except those of outputs and of the latest states", async () => {
    const p = project(`${helpers} export default workflow("w", (flow, input) => {
      const copy = flow.task("copy", { input }, ({ input }, ctx) => make(ctx, "copy", read(input.text)));
      const add = (state, { copy }, ctx) => ({ state: make(ctx, "state", (state ? read(state) : "") + read(copy)), output: state });
      const plain = flow.scan("plain", { copy }, null, add);
      const keyed = flow.scan("keyed", { copy }, null, add, { key: input.get("key") });
      return flow.task("out", { plain, keyed }, (files, ctx) => make(ctx, "out", [files.plain, files.keyed].map((f) => f && read(f)).join()));
    });`);
    const names = [..."abcdefgh", "missing"];
    const inputs = names.map((name, at) => ({ key: at % 2, text: file(at < 8 ? p.write(name, name) : p.path(name)) }));
    const engine = await p.open();
    for (let pass = 0; pass < 2; pass++) {
      const results = [];
      for await (const { output, error } of engine.stream("w", inputs, { id: "s" }))
        results.push(output ? read(output) : error.message);
      expect(results.slice(6)).toEqual([
        "abcdef,ace",
        "abcdefg,bdf",
        expect.stringContaining("missing does not exist"),
      ]);
      expect(setsIn(p.path("files"))).toHaveLength(8 + 1 + 2);
    }
  });

  it("have the same path each time that a cached task runs with them", async () => {
    const p = project(`${helpers} export default workflow("w", (flow) => {
      const made = flow.task("make", {}, (_, ctx) => make(ctx, "a", "text"));
      const cat = command(({ made }) => ({ argv: ["sh", "-c", 'echo "$0"; cat "$0"; echo ran >> journal', made] }));
      return flow.task("use", { made }, cat, { cache: true });
    });`);
    const run = () => p.json(["run", "flow.ts", "--no-cache"]);
    const first = await run();
    expect([await run(), p.journal()]).toEqual([first, ["ran", "ran"]]);
    expect(first).toMatch(/\/a\ntext$/);
  });

  it("are not hashed again while they are unchanged", async () => {
    const p = project(`${helpers} export default workflow("w", (flow) => flow.task("t", {}, () => file("big")));`);
    p.write("big", "a".repeat(1e6));
    const run = () => p.json(["run", "flow.ts", "--files", "f"]);
    const noteOf = () => fs.statSync(p.path(`f/digests/${fs.readdirSync(p.path("f/digests"))[0]}`)).mtimeMs;
    const [first, noted] = [await run(), noteOf()];
    expect([await run(), noteOf()]).toEqual([first, noted]);
    const { atime, mtime } = fs.statSync(p.path("big"));
    fs.utimesSync(p.write("big", "b".repeat(1e6)), atime, mtime);
    expect(read(await run())[0]).toBe("b");
  });
});

describeWithMounts("a full disk", () => {
  it.each(["publish", "store"])("fails to %s with the file's name, and leaves no part of it", slow, async (action) => {
    const disk = smallDisk(1);
    const p = project(`${helpers} export default workflow("w", (flow) =>
      flow.task("t", {}, () => [file("small"), file("large")], { publish: "${disk.dir}/results" }));`);
    p.write("small", "1");
    p.write("large", Buffer.alloc(2e6));
    const { stderr } = await p.cli(["run", "flow.ts", ...(action === "store" ? ["--files", disk.dir] : [])]);
    expect(stderr).toMatch(new RegExp(`cannot ${action} the file \\S*large"?: the disk is full`));
    const left = fs.readdirSync(disk.dir, { recursive: true }).filter((path) => /large|flyball-|results\/./.test(path));
    expect(left).toEqual([]);
  });
});
