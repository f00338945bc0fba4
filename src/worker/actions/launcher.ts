// Starts programs through the launcher, for `pipeline.ts`. `launcher-script.ts` says what the launcher is for, and has
// its protocol. A worker has one launcher, which starts with the first command.
//
// The launcher kills its programs' process groups when the worker ends, and the worker kills them if the launcher ends.
import { AsyncResource } from "node:async_hooks";
import { spawn, type ChildProcess } from "node:child_process";
import { existsSync } from "node:fs";
import type { Socket } from "node:net";
import { constants } from "node:os";
import { resolve as resolvePath } from "node:path";
import { createInterface } from "node:readline";
import { getSystemErrorName } from "node:util";
import { canReadProcesses, launcherPids, launchedProcessType, type ExitUsage } from "../process-stats.ts";
import { tryKillGroup } from "../reaper.ts";
import type { Program } from "./exit-status.ts";
import { script, systemCalls } from "./launcher-script.ts";
import type { ProgramExit, RunningProgram, StartResult } from "./running-program.ts";

const perlPaths = ["/usr/bin/perl", "/usr/local/bin/perl"];
/** Linux counts writes to a disk in blocks of this size. */
const blockBytes = 512;
/** Some signals have two names, and Node uses the first. */
const signalNames = new Map(
  Object.entries(constants.signals)
    .reverse()
    .map(([name, number]) => [number, name as NodeJS.Signals]),
);

/** This is an async resource so that `ThreadTracker` sees which task has started the program. */
class LaunchedProgram extends AsyncResource implements RunningProgram {
  pid: number | undefined;
  exitUsage: ExitUsage | undefined;
  onStart!: (result: StartResult) => void;
  onExit!: (exit: ProgramExit) => void;
  readonly started = new Promise<StartResult>((resolve) => (this.onStart = resolve));
  readonly exited = new Promise<ProgramExit>((resolve) => (this.onExit = resolve));
  /** Once the group is empty or killed, the system may give its id to another process. */
  hasGroup = false;
  readonly #forget: (pid: number) => void;
  readonly #requestedAt = performance.now();
  startedAt: number | undefined;

  constructor(forget: (pid: number) => void) {
    super(launchedProcessType);
    this.#forget = forget;
  }

  /** How long the start has taken, which is mostly a wait for the launcher and for a core. */
  get startMs(): number {
    return (this.startedAt ?? performance.now()) - this.#requestedAt;
  }

  signalGroup(signal: NodeJS.Signals): void {
    if (this.hasGroup) tryKillGroup(this.pid!, signal);
  }

  killGroup(): void {
    if (!this.hasGroup) return;
    this.signalGroup("SIGKILL");
    this.hasGroup = false;
    this.#forget(this.pid!);
  }
}

export class Launcher {
  /** Resolves to whether the launcher works on this system. */
  readonly ready: Promise<boolean>;
  hasEnded = false;
  readonly #child: ChildProcess;
  /** By id, the programs that have not ended. */
  readonly #programs = new Map<number, LaunchedProgram>();
  #lastId = 0;

  constructor(perl: string, callNumbers: readonly number[]) {
    const args = ["-e", script, ...callNumbers.map(String), String(process.pid)];
    // The launcher has its own process group, so that it survives the kill of the worker's group.
    const child = spawn(perl, args, { stdio: ["pipe", "pipe", "ignore"], detached: true, cwd: "/", env: {} });
    this.#child = child;
    this.ready = new Promise((resolve) => {
      const onEnd = (): void => {
        this.#onEnd();
        resolve(false);
      };
      child.on("error", onEnd);
      if (child.pid === undefined) return;
      launcherPids.add(child.pid);
      child.unref();
      (child.stdin as Socket).on("error", () => {}).unref();
      createInterface(child.stdout!.on("close", onEnd))
        .on("error", () => {})
        .on("line", (line) => {
          if (line === "ready") resolve(true);
          else this.#onAnswer(line);
          if (this.#programs.size === 0) (child.stdout as Socket).unref();
        });
    });
  }

  /** How many programs are starting or running. */
  get size(): number {
    return this.#programs.size;
  }

  /** `fds` are this process's descriptors of either end of the three standard streams, and must stay open until the promise resolves. */
  start({ argv, env }: Program, fds: (number | undefined)[], cwd = ""): Promise<StartResult> {
    const streams = fds.map((fd) => (fd === undefined ? "/dev/null" : `/proc/${process.pid}/fd/${fd}`));
    const id = ++this.#lastId;
    const fields = ["start", String(id), ...streams, resolvePath(cwd), String(argv.length)].concat(argv);
    for (const name in env) if (env[name] !== undefined) fields.push(`${name}=${env[name]}`);
    if (argv[0] === "" || fields.some((field) => field.includes("\0"))) return failure("ERR_INVALID_ARG_VALUE");
    if (this.hasEnded) return failure("EPIPE");
    const program = new LaunchedProgram((pid) => this.#send(["forget", String(pid)]));
    this.#programs.set(id, program);
    (this.#child.stdout as Socket).ref();
    this.#send(fields);
    return program.started;
  }

  #send(fields: string[]): void {
    const request = Buffer.from(`size${fields.join("\0")}\0`);
    request.writeUInt32BE(request.length - 4);
    this.#child.stdin!.write(request);
  }

  #onAnswer(line: string): void {
    const [verb, ...fields] = line.split(" ");
    const [id = 0, value = 0, isGroupLeft, cpuMicros = 0, peakKiB = 0, blocks = 0] = fields.map(Number);
    const program = this.#programs.get(id)!;
    if (verb === "started") {
      program.pid = value;
      program.startedAt = performance.now();
      program.hasGroup = true;
      return program.onStart(program);
    }
    this.#programs.delete(id);
    if (verb === "failed") return program.onStart(startError(getSystemErrorName(-value)));
    program.hasGroup &&= isGroupLeft === 1;
    program.exitUsage = { cpuMs: cpuMicros / 1000, peakBytes: 1024 * peakKiB, writtenBytes: blockBytes * blocks };
    program.onExit(decodeWaitStatus(value));
  }

  /** A program whose start was not confirmed may have run, so it counts as killed too. */
  #onEnd(): void {
    this.hasEnded = true;
    launcherPids.delete(this.#child.pid!);
    for (const program of this.#programs.values()) {
      program.killGroup();
      program.onStart(program);
      program.onExit({ exitCode: null, signal: "SIGKILL" });
    }
    this.#programs.clear();
  }
}

function startError(code: string): NodeJS.ErrnoException {
  return Object.assign(new Error(code), { code });
}

function failure(code: string): Promise<StartResult> {
  return Promise.resolve(startError(code));
}

/** The low seven bits of the status hold the signal that killed the process, and the second byte holds the exit code. */
function decodeWaitStatus(status: number): ProgramExit {
  const number = status & 0x7f;
  if (number === 0) return { exitCode: (status >> 8) & 0xff, signal: null };
  return { exitCode: null, signal: signalNames.get(number) ?? (`SIG${number}` as NodeJS.Signals) };
}

const callNumbers = canReadProcesses ? systemCalls[process.arch] : undefined;
const perl = perlPaths.find((path) => existsSync(path));
const moduleContext = new AsyncResource("Microtask");
/** A launcher that could not start is tried again after this long, because the cause may be a passing shortage. */
const retryMs = 60_000;
let current: Launcher | undefined;
let retryAt = 0;

/** Resolves to undefined if this system cannot run the launcher. The worker then starts the programs itself. */
export async function findLauncher(): Promise<Launcher | undefined> {
  if (!perl || !callNumbers || performance.now() < retryAt) return undefined;
  try {
    if (!current || current.hasEnded) current = outsideTasks(() => new Launcher(perl, callNumbers));
    const launcher = current;
    if (await launcher.ready) return launcher;
  } catch {
    // Node throws some of the reasons for which a process cannot start.
  }
  retryAt = performance.now() + retryMs;
  return undefined;
}

/** The launcher serves all tasks, so its callbacks must not count as those of the task that happened to start it. */
function outsideTasks<T>(action: () => T): T {
  const taskContext = new AsyncResource("Microtask");
  try {
    return moduleContext.runInAsyncScope(action);
  } finally {
    // `ThreadTracker` sees only that a context is entered, and not that it is left.
    taskContext.runInAsyncScope(() => {});
  }
}
