// Makes a user's project in a temporary folder, with the built package installed in it. End-to-end tests use the
// project to write workflow files, run the command line and open engines.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, symlinkSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";
import { connect, open } from "../../dist/index.js";
import { until } from "./until.ts";

export const root = fileURLToPath(new URL("../..", import.meta.url));
export const bin = join(root, "dist/cli/main.js");

/**
 * The helpers that a test's workflow file may use. `note` writes to a journal outside the engine, `gate` waits until
 * the test calls `release`, and `spin` blocks the thread. The prelude is one line, so it changes no line number.
 */
const prelude = (dir: string) =>
  [
    `import { workflow, command, http, Overloaded } from "flyball";`,
    `import * as fs from "node:fs";`,
    `const here = ${JSON.stringify(dir)};`,
    `const note = (...words) => fs.appendFileSync(here + "/journal", words.join(" ") + "\\n");`,
    `const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));`,
    `const released = (name) => fs.existsSync(here + "/released-" + name);`,
    `const gate = async (name) => { while (!released(name)) await sleep(10); };`,
    `const spin = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);`,
  ].join(" ");

export function isAlive(pid: number) {
  try {
    process.kill(pid, 0);
    return !existsSync("/proc") || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

/**
 * Makes a project whose flow.ts holds `source`. Its processes and files are removed when the test ends. To share a
 * project between tests, pass `atEnd`, which receives the cleanup function.
 */
export function project(
  source?: string,
  options: { store?: string; atEnd?: (cleanUp: () => Promise<void>) => void } = {},
) {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), "flyball-test-")));
  const store = options.store ?? join(dir, ".flyball/store.db");
  const cleanups = [];
  mkdirSync(join(dir, "node_modules"));
  symlinkSync(root, join(dir, "node_modules/flyball"));
  symlinkSync(realpathSync(join(root, "node_modules/zod")), join(dir, "node_modules/zod"));
  (options.atEnd ?? onTestFinished)(async () => {
    await Promise.allSettled(cleanups.map((cleanup) => cleanup()));
    // A killed node's workers outlive the node by a moment and may still write. Unlike `rmSync`, `rm` lists the folder
    // again when it retries.
    await rm(dir, { recursive: true, force: true, maxRetries: 10 });
  });

  const self = {
    dir,
    store,
    path: (name: string) => join(dir, name),
    write(name: string, content: string | Uint8Array) {
      mkdirSync(dirname(join(dir, name)), { recursive: true });
      writeFileSync(join(dir, name), content);
      return join(dir, name);
    },
    flow: (text: string, name = "flow.ts") => self.write(name, `${prelude(dir)} ${text}`),
    release: (name: string) => self.write(`released-${name}`, ""),
    /** Returns the lines that tasks wrote with `note` and that start with the prefix. */
    journal(prefix = "") {
      const text = existsSync(join(dir, "journal")) ? readFileSync(join(dir, "journal"), "utf8") : "";
      return text.split("\n").filter((line) => line && line.startsWith(prefix));
    },
    noted: (prefix: string, count = 1) =>
      until(`${count} × "${prefix}"`, () => self.journal(prefix).length >= count && self.journal(prefix)),

    /** Starts the command line, or another `script`, and leaves it running. */
    spawn(args: string[], { env = {}, stdin = "", via = [], script = bin } = {}) {
      const [program, ...words] = [...via, process.execPath, script, ...args];
      const child = spawn(program, words, {
        cwd: dir,
        env: { ...process.env, FLYBALL_STORE: options.store ?? "", XDG_CACHE_HOME: join(dir, ".cache"), ...env },
      });
      const handle = {
        child,
        pid: child.pid,
        stdout: "",
        stderr: "",
        ended: once(child, "close").then(([code]) => ({ code, stdout: handle.stdout, stderr: handle.stderr })),
        says: (text: string) =>
          until(`"${text}"`, () => {
            if (child.exitCode !== null && child.stderr.closed && !handle.stderr.includes(text))
              throw new Error(`it exited: ${handle.stderr}`);
            return handle.stderr.includes(text);
          }),
        kill: (signal: NodeJS.Signals = "SIGKILL") => (child.kill(signal), handle.ended),
      };
      child.stdout.setEncoding("utf8").on("data", (text) => (handle.stdout += text));
      child.stderr.setEncoding("utf8").on("data", (text) => (handle.stderr += text));
      child.stdin.on("error", () => {}).end(stdin);
      cleanups.push(() => handle.kill());
      return handle;
    },
    cli: (args: string[], more = {}) => self.spawn(args, more).ended,
    /** Runs a command that must succeed, and returns its parsed JSON output. */
    async json(args: string[], more = {}) {
      const { code, stdout, stderr } = await self.cli([...args, "--json"], more);
      if (code !== 0) throw new Error(`flyball ${args.join(" ")} exited with ${code}: ${stderr}`);
      return JSON.parse(stdout);
    },
    async node(args = ["flow.ts"], more = {}) {
      const node = self.spawn(["node", ...args], more);
      await node.says("is serving");
      return node;
    },
    async open(more = {}) {
      const engine = await open({
        workflows: [join(dir, "flow.ts")],
        store,
        files: join(dir, "files"),
        slots: 2,
        drain: 0,
        ...more,
      });
      cleanups.push(() => engine.close());
      return engine;
    },
    async connect(more = {}) {
      const engine = await connect({ store, ...more });
      cleanups.push(() => engine.close());
      return engine;
    },
  };
  if (source !== undefined) self.flow(source);
  return self;
}

export function jsonLines(text: string) {
  return text
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));
}
