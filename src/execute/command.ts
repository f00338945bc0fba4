import type { ChildProcess } from "node:child_process";
import { existsSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { tooLarge } from "../values/check.ts";
import { messageOf } from "../values/errors.ts";
import { limits } from "../values/limits.ts";
import { expected } from "../values/units.ts";
import type { CommandSpec, Stdout } from "../workflow/actions.ts";
import { checkKeys } from "../workflow/options.ts";
import { endGroup, signalGroup, spawnGuarded } from "./guard.ts";

/** Between SIGTERM and SIGKILL, and for what a command left behind to let go of its output. */
const graceMs = 500;

export interface CommandHost {
  signal: AbortSignal;
  dir: () => string;
  stderr: (text: string) => void;
}

interface Stage {
  argv: readonly string[];
  child: ChildProcess;
  stderrTail: string;
  /** Resolves with what went wrong, if anything. */
  exited: Promise<string | undefined>;
}

export async function runCommand(spec: CommandSpec, stdout: Stdout, host: CommandHost): Promise<unknown> {
  if (stdout === "file") {
    const path = join(host.dir(), "stdout");
    const file = await open(path, "wx");
    try {
      await runPipeline(spec, file.fd, host);
      // The path is about to be stored for good, so what it names must be too.
      await file.sync();
    } finally {
      await file.close();
    }
    return path;
  }
  const output = await runPipeline(spec, "pipe", host);
  if (stdout === "bytes") return output;
  if (stdout === "text") return output.toString();
  try {
    return JSON.parse(output.toString());
  } catch (error) {
    throw new Error(`the command's output is not JSON: ${messageOf(error)}`, { cause: error });
  }
}

function argvsOf(spec: CommandSpec): (readonly string[])[] {
  const { argv } = checkKeys(spec, ["argv", "stdin", "cwd", "env"], "command");
  const argvs: unknown[] = Array.isArray(argv) && Array.isArray(argv[0]) ? argv : [argv];
  if (!argvs.every((one) => Array.isArray(one) && one.length > 0 && one.every((word) => typeof word === "string"))) {
    throw expected("command: argv", 'a list of strings such as ["sort", "-n"], or a list of those', argv);
  }
  if (spec.stdin !== undefined && typeof spec.stdin !== "string" && !(spec.stdin instanceof Uint8Array)) {
    throw expected("command: stdin", "text or bytes", spec.stdin);
  }
  if (spec.cwd !== undefined && !existsSync(spec.cwd))
    throw new Error(`command: the folder ${spec.cwd} does not exist`);
  return argvs as string[][];
}

function startStage(
  argv: readonly string[],
  spec: CommandSpec,
  stdin: Readable | "pipe" | "ignore",
  stdout: number | "pipe",
  host: CommandHost,
): Stage {
  const child = spawnGuarded(argv[0]!, argv.slice(1), {
    stdio: [stdin, stdout, "pipe"],
    cwd: spec.cwd,
    env: { ...process.env, ...spec.env },
  });
  const exited = new Promise<string | undefined>((resolve) => {
    child.on("error", (error: NodeJS.ErrnoException) =>
      resolve(error.code === "ENOENT" ? "was not found" : `could not start (${error.code})`),
    );
    child.on("exit", (code, signal) =>
      resolve(signal ? `was killed by ${signal}` : code ? `exited with code ${code}` : undefined),
    );
  });
  const stage = { argv, child, stderrTail: "", exited };
  child.stderr?.setEncoding("utf8").on("data", (text: string) => {
    stage.stderrTail = (stage.stderrTail + text).slice(-limits.stderrTailChars);
    host.stderr(text);
  });
  return stage;
}

async function runPipeline(spec: CommandSpec, stdout: number | "pipe", host: CommandHost): Promise<Buffer> {
  const argvs = argvsOf(spec);
  const stages: Stage[] = [];
  const killAll = (): void => stages.forEach(({ child }) => endGroup(child));
  let killer: NodeJS.Timeout | undefined;
  const stop = (): void => {
    for (const { child } of stages) signalGroup(child, "SIGTERM");
    killer ??= setTimeout(killAll, graceMs);
  };
  host.signal.throwIfAborted();
  host.signal.addEventListener("abort", stop);
  try {
    for (const [index, argv] of argvs.entries()) {
      const before = stages.at(-1)?.child;
      if (before && before.pid === undefined) break;
      const stdin = before?.stdout ?? (spec.stdin === undefined ? "ignore" : "pipe");
      stages.push(startStage(argv, spec, stdin, index === argvs.length - 1 ? stdout : "pipe", host));
      // While we hold it open too, a writer would never learn that its reader is gone.
      before?.stdout?.destroy();
    }
    // A program need not read all of its input.
    stages[0]!.child.stdin?.on("error", () => {}).end(spec.stdin);
    const output = capture(stages.at(-1)!.child.stdout, killAll);
    const problems = await Promise.all(stages.map((stage) => stage.exited));
    await drain(stages, killAll);
    // A program that is told to stop may exit with 0 and half its output.
    host.signal.throwIfAborted();
    if (output.bytes > limits.valueBytes) throw tooLarge('the command\'s output (see stdout: "file")');
    if (problems.some(Boolean)) throw commandError(stages, problems);
    return Buffer.concat(output.chunks);
  } finally {
    host.signal.removeEventListener("abort", stop);
    clearTimeout(killer);
    killAll();
  }
}

function capture(stream: Readable | null, onOverflow: () => void): { chunks: Buffer[]; bytes: number } {
  const output = { chunks: [] as Buffer[], bytes: 0 };
  stream?.on("data", (chunk: Buffer) => {
    output.bytes += chunk.length;
    if (output.bytes > limits.valueBytes) onOverflow();
    else output.chunks.push(chunk);
  });
  return output;
}

/** Reads the outputs to their end. What keeps them open is killed, or abandoned if it has left the group. */
async function drain(stages: Stage[], killAll: () => void): Promise<void> {
  const streams = stages
    .flatMap(({ child }) => [child.stdout, child.stderr])
    .filter((stream) => stream && !stream.destroyed) as Readable[];
  const closed = Promise.all(streams.map((stream) => new Promise((resolve) => stream.once("close", resolve))));
  for (const giveUp of [killAll, () => streams.forEach((stream) => stream.destroy())]) {
    // After a stall, timers fire before waiting output is read; an immediate comes after both.
    let timer: NodeJS.Timeout | undefined;
    const late = new Promise<"late">((resolve) => (timer = setTimeout(() => setImmediate(resolve, "late"), graceMs)));
    const first = await Promise.race([closed, late]);
    clearTimeout(timer);
    if (first !== "late") return;
    giveUp();
  }
}

function commandError(stages: Stage[], problems: (string | undefined)[]): Error {
  const failed = stages
    .map((stage, index) => ({ ...stage, problem: problems[index] }))
    .filter(({ problem }) => problem);
  const accounts = failed.map(({ argv, problem, stderrTail }) => {
    const tail = stderrTail.trimEnd().split("\n").slice(-20).join("\n");
    const hint = /\/dev\/(std|fd).*No such device/.test(tail)
      ? "\n(Its standard streams are sockets, which cannot be opened by name; use - or >&2.)"
      : "";
    return `${argv[0]} ${problem}${tail ? `; its stderr ended:\n${tail}` : ""}${hint}`;
  });
  return Object.assign(new Error(accounts.join("\n")), { name: "CommandError", exitCode: failed[0]!.child.exitCode });
}
