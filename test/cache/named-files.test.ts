import { cpSync, mkdirSync, rmSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { wordsOfCommand } from "../../src/worker/cache/command-words.ts";
import { slow } from "../support/needs.ts";
import { cacheProject } from "./support.ts";

const inShell = (script: string, ...args: string[]) => ["sh", "-c", script, ...args];

test.each([
  [inShell('echo "$(cat v.txt)"'), "v.txt"],
  [inShell('echo "a `cat "v w.txt"` b"'), "v w.txt"],
  [inShell('echo "$(echo "$(< v.txt)")"'), "v.txt"],
  [inShell("cat v\\ w.txt # it's one\ncat x"), "v w.txt"],
  [inShell('D=data; cat "${D}/v.txt"'), "data/v.txt"],
  [inShell("cat ${F:-v.txt}"), "v.txt"],
  [inShell('cat "$1.txt"', "sh", "v"), "v.txt"],
  [inShell("cd sub && cat ../other/v.txt"), "other/v.txt"],
  [inShell("eval 'cat v.txt'"), "v.txt"],
  [inShell("cat ~/v.txt"), "/home/me/v.txt"],
  [["find", "-exec", ...inShell("cat v.txt")], "v.txt"],
  [["env", "F=v.txt", "tool"], "v.txt"],
  [["awk", "-fprog.awk"], "prog.awk"],
  [["tar", "-xzfa.tgz"], "a.tgz"],
  [["tool", "--in=a.fq,b.fq"], "b.fq"],
  [["curl", "-d", "@body.json"], "body.json"],
  [["python", "-c", `print(open('v.txt').read())`], "v.txt"],
])("the command %j names %s", (argv, path) =>
  expect(wordsOfCommand([argv], { inherited: { HOME: "/home/me" } }).paths).toContain(path),
);

test.each([
  [inShell("cat data/*.txt | wc -l *"), ["data/*.txt", "*"]],
  [inShell("cat {a,b}.txt part{1..3}"), ["{a,b}.txt", "part*"]],
  [inShell("for s in a b; do cat data/$s.txt > out/$s.txt; done"), ["data/*.txt"]],
  [["ffmpeg", "-i", "in%03d.png"], ["in*.png"]],
  [["duckdb", "-c", "SELECT * FROM 'data/*.csv'"], ["data/*.csv"]],
  [inShell("expr 2 '*' \"$n\" | grep '.*'"), []],
])("the command %j has the patterns %j", (argv, patterns) =>
  expect([...wordsOfCommand([argv]).patterns]).toEqual(patterns),
);

test("a variable names a file unless it is inherited, a place or a log, and a shell's stdin is a script", () => {
  const env = { F: "v.txt", LOG: "log", SAME: "same", HOME: "home" };
  const { paths } = wordsOfCommand([["sh"]], { env, inherited: { SAME: "same" }, stdin: "cat w.txt >> $LOG" });
  expect([...paths]).toEqual(["w.txt", "v.txt"]);
});

describe("the files that a task reads", slow, () => {
  const flows = `
const C = { cache: true };
const load = (path) => fs.readFileSync(path, "utf8");
const run = (flow, name, spec) => flow.task(name, {}, command(() => spec), C);
export default workflow("reads", (flow) => ({
  pattern: run(flow, "pattern", { argv: ["sh", "-c", "cat data/*.txt"] }),
  env: run(flow, "env", { argv: ["sh", "-c", 'cat "$F"'], env: { F: "v.txt" } }),
  cwd: run(flow, "cwd", { argv: ["grep", "-rh", "", "."], cwd: "sub" }),
  parts: run(flow, "parts", { argv: ["sh", "-c", "split -l1 v.txt part_; cat part_*"] }),
  helper: flow.task("helper", {}, () => load("v.txt"), C),
  each: flow.map("each", flow.task("names", {}, () => ["v", "w"]), {}, async (name) => (await sleep(5), fs.promises.readFile(name + ".txt", "utf8")), C),
  list: flow.task("list", {}, () => fs.readdirSync("data").length, C),
  probe: flow.task("probe", {}, () => fs.existsSync("data/b.txt"), C),
  own: flow.task("own", {}, () => (fs.writeFileSync("own", "x"), load("own")), C),
}));`;

  test("make it run again when they change, and only then", async () => {
    const p = cacheProject(flows);
    for (const folder of ["data", "sub"]) mkdirSync(p.path(folder));
    const write = (text: string) => ["v.txt", "data/a.txt", "sub/a.txt"].forEach((name) => p.write(name, text));
    const run = async (id: string) => {
      const { output } = await p.run(null, "--id", id);
      const { misses } = (await p.json(["show", id])).cache;
      return { output, misses: Object.fromEntries(misses.map(({ task, reason }) => [task, reason])) };
    };
    write("1");
    p.write("w.txt", "w");
    await p.run(null);
    p.write("data/other.csv", "");
    rmSync(p.path("data/other.csv"));
    expect((await run("same")).misses).toEqual({});
    write("2");
    const changed = await run("changed");
    expect(changed.output).toMatchObject({
      pattern: "2",
      env: "2",
      cwd: "2\n",
      parts: "2",
      helper: "2",
      each: ["2", "w"],
    });
    expect(Object.keys(changed.misses).sort()).toEqual(["cwd", "each[0]", "env", "helper", "parts", "pattern"]);
    p.write("data/b.txt", "3");
    expect(await run("added")).toMatchObject({
      output: { pattern: "23", list: 2, probe: true },
      misses: {
        pattern: "the file `data/b.txt` is new",
        list: "the folder `data` changed",
        probe: "the file `data/b.txt` is new",
      },
    });
  });

  test("are those of the copy, in a copy of the project", async () => {
    const p = cacheProject(`
const script = file("s.sh");
export default workflow("copied", (flow) => {
  const source = flow.task("source", {}, () => file("in.txt"));
  return [
    flow.task("use", { source }, command(({ source }) => ({ argv: ["cat", source] })), { cache: true }),
    flow.task("script", {}, command(() => ({ argv: ["sh", script] })), { cache: true }),
  ];
});`);
    p.write("in.txt", "one");
    p.write("s.sh", "echo s");
    await p.run(null, "--id", "a");
    const copy = cacheProject("");
    cpSync(p.dir, copy.dir, { recursive: true, filter: (path) => !path.includes("node_modules") });
    const dryRun = async () =>
      (await copy.json(["run", "flow.ts", "--files", "files", "--dry-run"])).tasks.map(({ reason }) => reason);
    copy.write("in.txt", "two");
    expect(await dryRun()).toEqual(["it has no cache", "the file `in.txt` changed", undefined]);
    copy.write("s.sh", "echo t");
    expect((await dryRun())[2]).toBe("the file `s.sh` changed");
    expect((await copy.cli(["run", "flow.ts", "--files", "files", "--id", "a"])).stderr).toContain(copy.path("in.txt"));
  });
});
