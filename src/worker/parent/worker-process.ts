import type { ChildProcess } from "node:child_process";
import { closeSync } from "node:fs";
import type { Readable, Writable } from "node:stream";
import { fileURLToPath } from "node:url";
import type { Encoded } from "../../values/codec.ts";
import { FlyballError, InputError, messageOf } from "../../values/errors.ts";
import { limits } from "../../values/limits.ts";
import { hideUrlSecrets } from "../../values/urls.ts";
import type { AttemptOutcome } from "../../workflow/attempt.ts";
import { killGroup, spawnGroup } from "../reaper.ts";
import { openScratchFile } from "../scratch-file.ts";
import { writeStderr } from "../stderr.ts";
import { exitGraceMs } from "../child/exit.ts";
import { currentWorkerFlags } from "../node-flags.ts";
import { readStatus, writeStatus, type ThreadStatus } from "../thread-status.ts";
import { fds, encodeFrame, frameReader, type Catalog, type ToNode, type ToWorker, type WorkerSetup } from "../protocol.ts";
import { withdrawUpTo } from "../withdrawal.ts";

export type ProgressMessage = Extract<ToNode, { type: "progress" }>;

export interface WorkerExit {
  /** As in "its process …". */
  cause: string;
  trace: ThreadStatus;
}

/** Undefined in a bundle, which does not hold the program. A client imports this module too, and must load there. */
export const workerProgram = (import.meta.url as string | undefined)?.endsWith("/parent/worker-process.js")
  ? fileURLToPath(new URL("../child/main.js", import.meta.url))
  : undefined;

/** A slot from the outside: its process and the pipes to it. */
export class WorkerProcess {
  /** Rejects with an InputError if the files do not load. */
  readonly ready: Promise<Catalog>;
  /** Resolves once it is gone and all that it said has been heard. */
  readonly dead: Promise<WorkerExit>;
  readonly setup: WorkerSetup;
  /** How long it took to become ready. */
  startMs = 0;
  onProgress: (progress: ProgressMessage, values: Encoded[]) => void = () => {};
  onOverdue: (id: number, outcome: AttemptOutcome) => void = () => {};
  onMail: (letters: unknown[], blobs: Buffer[]) => void = () => {};
  /** Output that belongs to no task. */
  onPrint: (text: string) => void = writeStderr;
  readonly #child: ChildProcess;
  readonly #news: Readable;
  readonly #traceFd: number;
  #death: WorkerExit | undefined;
  #ending = false;
  #stderrTail = "";
  #asked: { resolve: (answer: [ToNode, Buffer[]]) => void; reject: (error: Error) => void } | undefined;

  /** Throws if the system has no memory, descriptor or temporary file to spare. */
  constructor(setup: WorkerSetup) {
    this.setup = setup;
    const [child, traceFd] = spawnWorker();
    this.#traceFd = traceFd;
    this.#child = child;
    this.#news = child.stdio[fds.news] as Readable;
    this.#news.on(
      "data",
      frameReader<ToNode>((news, blobs) => this.#hear(news, blobs)),
    );
    // Its exit tells the story.
    for (const pipe of child.stdio) pipe?.on("error", () => {});
    child.stdout!.setEncoding("utf8").on("data", (text: string) => this.onPrint(text));
    child.stderr!.setEncoding("utf8").on("data", (text: string) => {
      this.#stderrTail = (this.#stderrTail + text).slice(-4 * limits.stderrTailChars);
      this.onPrint(text);
    });
    this.dead = this.#watchForDeath();
    this.ready = this.#ask({ type: "setup", setup }).then(([news]) => {
      const { catalog, snapshot } = news as Extract<ToNode, { type: "ready" }>;
      setup.snapshot ??= snapshot;
      return catalog;
    });
    const began = performance.now();
    this.ready.then(
      () => (this.startMs = performance.now() - began),
      () => this.kill(),
    );
  }

  get pid(): number | undefined {
    return this.#child.pid;
  }

  get trace(): ThreadStatus {
    return this.#death?.trace ?? readStatus(this.#traceFd);
  }

  /** Gives the last of the tasks up to `id` that it may still begin. */
  withdraw(id: number): number {
    return this.#death ? id : withdrawUpTo(this.#traceFd, id);
  }

  send(order: ToWorker, blobs?: readonly Buffer[]): void {
    (this.#child.stdio[fds.orders] as Writable).write(encodeFrame(order, blobs));
  }

  /** The inputs as their schema gives them back. Rejects at the first that does not fit, by its name. One call at a time. */
  async check(graph: string, names: string[], inputs: Encoded[]): Promise<Encoded[]> {
    return (await this.#ask({ type: "check", graph, names }, inputs))[1];
  }

  /** Resolves once the guest has moved in. One call at a time. */
  async host(module: URL, setup: unknown): Promise<void> {
    await this.#ask({ type: "host", module: module.href, setup });
  }

  /** While it is not listened to, it blocks on its next report. */
  listen(on: boolean): void {
    if (on) this.#news.resume();
    else if (!this.#child.killed && this.#child.exitCode === null && this.#child.signalCode === null)
      this.#news.pause();
  }

  /** Ends a process that has no tasks, and lets its exit hooks run. One that is still loading has done nothing to flush. */
  end(): void {
    if (this.#ending || this.#death) return;
    if (this.startMs === 0) return this.kill();
    this.#ending = true;
    this.#news.resume();
    this.send({ type: "exit" });
    const timer = setTimeout(() => this.kill(), exitGraceMs + 1000);
    void this.dead.then(() => clearTimeout(timer));
  }

  kill(): void {
    killGroup(this.#child);
  }

  #ask(order: ToWorker, blobs?: Buffer[]): Promise<[ToNode, Buffer[]]> {
    if (this.#death) return Promise.reject(this.#unanswered(this.#death));
    this.send(order, blobs);
    return new Promise((resolve, reject) => (this.#asked = { resolve, reject }));
  }

  #unanswered({ cause }: WorkerExit): InputError {
    return new InputError(`the process that loads ${this.setup.files.join(", ")} ${cause}`);
  }

  #hear(news: ToNode, blobs: Buffer[]): void {
    if (news.type === "progress") this.onProgress(news, blobs);
    else if (news.type === "overdue") this.onOverdue(news.id, news.outcome);
    else if (news.type === "mail") this.onMail(news.letters, blobs);
    else if (news.type === "refused") this.#asked?.reject(new InputError(news.message));
    else this.#asked?.resolve([news, blobs]);
  }

  async #watchForDeath(): Promise<WorkerExit> {
    const child = this.#child;
    const closed = new Promise((resolve) => child.once("close", resolve));
    const how = await new Promise<string>((resolve) => {
      child.once("error", (error) => resolve(`could not start: ${error.message}`));
      child.once("exit", (code, signal) => resolve(signal ? `was killed by ${signal}` : `exited with code ${code}`));
    });
    killGroup(child);
    this.#news.resume();
    // A process that left the group may hold the output open for ever.
    const abandon = setTimeout(() => setImmediate(() => child.stdio.forEach((pipe) => pipe?.destroy())), 500);
    await closed;
    clearTimeout(abandon);
    this.#death = { cause: explainExit(how, this.#stderrTail), trace: readStatus(this.#traceFd) };
    closeSync(this.#traceFd);
    this.#asked?.reject(this.#unanswered(this.#death));
    return this.#death;
  }
}

function spawnWorker(): [ChildProcess, traceFd: number] {
  const traceFd = openScratchFile();
  try {
    // Takes the file's room on the disk now, since a write that failed inside the slot would end it.
    writeStatus(traceFd, { holder: 0, begun: 0, turn: 0 });
    withdrawUpTo(traceFd, 0);
    const child = spawnGroup(process.execPath, [...currentWorkerFlags(), workerProgram!], {
      stdio: ["ignore", "pipe", "pipe", "pipe", "pipe", traceFd],
    });
    if (child.stdio) return [child, traceFd];
    child.on("error", () => {});
    throw new Error("too many files are open");
  } catch (error) {
    closeSync(traceFd);
    throw new FlyballError(`cannot start a process: ${messageOf(error)}`, { cause: error });
  }
}

function explainExit(how: string, stderr: string): string {
  if (/heap out of memory/.test(stderr)) return `ran out of memory (the JavaScript heap was full) and ${how}`;
  if (how.endsWith("SIGKILL")) return `${how}, as happens when the machine runs out of memory`;
  const uncaught = /^uncaught (.*)/m.exec(stderr)?.[1];
  return uncaught ? `${how} after an uncaught ${hideUrlSecrets(uncaught)}` : how;
}
