// Runs inside a slot.
import type { MeasuredResult } from "../../worker/child/running-attempts.ts";
import type { WorkerPlugin, PluginModule, PluginContext } from "../../worker/child/plugin.ts";
import { firstMode } from "../../runs/navigator/jobs.ts";
import { InputError } from "../../values/errors.ts";
import { limits } from "../../values/limits.ts";
import type { Definition } from "../../workflow/definition.ts";
import { INPUT, taskLabel, type Step } from "../../workflow/graph.ts";
import { Mailbag, type Order, type ProcessorSetup, type Word } from "../letters.ts";
import { Board } from "./board.ts";
import { Passes } from "./passes.ts";
import { ReadyQueue } from "./ready-queue.ts";
import { describeSetback, sequelOf, sequelOfMishap, type Sequel } from "./sequel.ts";
import { TaskRunner } from "./task-runner.ts";
import type { Task } from "./work.ts";

/**
 * Tasks are reported together, after at most this long: soon where a timetable or a waiting task is to be kept to, less
 * so where other processors are waiting for values, and seldom where only the owner is, since each report wakes it.
 */
const sliceMs = { prompt: 1, staged: 8, alone: 40 };
/** A task is brief if so many fit into a slice. */
const briefPerSlice = 3;
/** With more of it held by tasks that compute elsewhere, the processor is taken. */
const takenCores = 0.75;
const promptTicks = 8;
const heldBytesMax = limits.streamBytes / 4;

export const moveIn: PluginModule["createPlugin"] = (given, lodging) => {
  const setup = given as ProcessorSetup;
  const definition = lodging.definitions.find(({ hash }) => hash === setup.graph);
  if (!definition)
    throw new InputError("the workflow's file has changed since the node read it; restart to load the change");
  return new Processor(definition, setup, lodging);
};

/** Runs a cluster's tasks as their data arrives. The timetable only says which of the ready ones goes first. */
class Processor implements WorkerPlugin {
  readonly #setup: ProcessorSetup;
  readonly #steps: Step[];
  readonly #bag: Mailbag<Word>;
  readonly #board: Board;
  readonly #runner: TaskRunner;
  readonly #passes: Passes;
  readonly #ready = new ReadyQueue();
  /** Ready, but short of memory or of the processor. */
  #parked: Task[] = [];
  #horizon = Infinity;
  #halfRead = false;
  #pumping = false;

  constructor(definition: Definition, setup: ProcessorSetup, { send: post, writeStatus: trace }: PluginContext) {
    this.#setup = setup;
    this.#steps = definition.graph.steps;
    this.#bag = new Mailbag<Word>(post);
    this.#passes = new Passes(this.#bag);
    this.#runner = new TaskRunner(definition, setup.filesDir, this.#bag, trace, (task, finish) =>
      this.#ended(task, finish),
    );
    this.#board = new Board(definition, {
      post: (word, blob) => this.#bag.add(word, blob),
      ready: (task) => this.#ready.push(task),
      drop: (task) => this.#drop(task),
      yielded: (job, bytes) => this.#runner.habits[job.duty.step]!.yielded(job, bytes),
    });
  }

  onMessages(letters: unknown[], blobs: Buffer[]): void {
    (letters as Order[]).forEach((order, index) => this.#obey(order, blobs[index]!));
    this.#wake();
  }

  /** A large value comes through the pipe in pieces, and a task between each two would delay it many times over. */
  setReceiving(halfRead: boolean): void {
    this.#halfRead = halfRead;
  }

  captureOutput(source: "stdout" | "stderr", text: string): boolean {
    return this.#runner.attempts.captureOutput(source, text);
  }

  captureError(error: unknown): boolean {
    return this.#runner.attempts.captureError(error);
  }

  close(): void {
    this.#runner.leave();
  }

  #obey(order: Order, blob: Buffer): void {
    const board = this.#board;
    switch (order[0]) {
      case "admit":
        return board.admit(order[1], order[2], order[3], order[4], blob);
      case "value":
      case "void":
        return board.receive(order[1], order[2], order[0] === "value" ? blob : null);
      case "grant":
      case "queued": {
        const task = this.#passes.answered(order[1], order[0] === "grant");
        return task && this.#ready.push(task);
      }
      case "halt":
      case "recall":
        return board.halt(order[1], order[0] === "halt" ? "halted" : "recalled");
      case "brief":
        return board.brief(order[1], order[2]);
      case "forget":
        return board.forget(order[1]);
      case "state":
        return board.prime(order[1], order[2], order[3] ? blob : undefined);
      case "horizon":
        return void (this.#horizon = order[1] ?? Infinity);
      case "report":
        return this.#runner.report();
      case "echo":
        return this.#bag.add(["echo"], blob);
    }
  }

  #wake(): void {
    if (this.#parked.length > 0)
      for (const task of this.#parked.splice(0)) if (task.state === "ready") this.#ready.push(task);
    if (this.#pumping) return;
    this.#pumping = true;
    // From there, each later pause lets the pipe be read, so that the next choice is among all that is ready.
    setImmediate(() => void this.#pump());
  }

  async #pump(): Promise<void> {
    const runner = this.#runner;
    let slicedAt = performance.now();
    for (let task; !this.#halfRead && (task = this.#ready.pop());) {
      if (!this.#prepare(task)) continue;
      const habit = runner.habits[task.job.duty.step]!;
      const { paced, ships } = task.job.item.routine;
      const tempo = paced || runner.attempts.size > 0 ? "prompt" : ships ? "staged" : "alone";
      const brief = habit.endsWithin(sliceMs[tempo] / briefPerSlice);
      // A more urgent task may be about to get its leave.
      if (paced && this.#passes.expecting && !brief && !task.pass) {
        this.#ready.push(task);
        break;
      }
      if (!brief) this.#rest();
      task.state = "running";
      runner.begin(task, brief);
      // The second wait is over once no other promise can go on. Most promises settle within the first, which is cheaper.
      for (let ticks = 0; ticks < promptTicks && task.state === "running"; ticks++) await undefined;
      if (task.state === "running") await new Promise((resolve) => process.nextTick(resolve));
      if (task.state === "running") this.#waits(task);
      if (performance.now() - slicedAt < sliceMs[tempo] && !this.#bag.full) continue;
      this.#rest();
      await new Promise(setImmediate);
      slicedAt = performance.now();
    }
    this.#pumping = false;
    this.#rest();
  }

  /** What has ended must not wait behind a task that may hold the thread for long. */
  #rest(): void {
    this.#bag.flush();
    this.#runner.rest();
  }

  #waits(task: Task): void {
    this.#runner.habits[task.job.duty.step]!.waited();
    if (task.cores <= takenCores && !task.spec!.mode) this.#passes.waits(task);
  }

  /** Whether it may begin now. If not, it is set aside until it may. */
  #prepare(task: Task): boolean {
    const { item, duty } = task.job;
    const habit = this.#runner.habits[duty.step]!;
    // One that has its leave must not be kept waiting for memory, or it could keep the oldest item from a limit.
    if (
      (!task.pass && !this.#hasRoom(item.number)) ||
      (this.#runner.cores > takenCores && !habit.endsWithin(sliceMs.prompt / briefPerSlice))
    ) {
      this.#parked.push(task);
      return false;
    }
    if (!task.spec && !this.#issueSpec(task)) return false;
    if (task.spec!.mode || task.pass || !habit.asks) return true;
    this.#passes.ask(task, habit.waits && habit.cores <= takenCores);
    return false;
  }

  /** The oldest item always has room. */
  #hasRoom(item: number): boolean {
    if (item > this.#horizon) return false;
    if (this.#board.bytes <= heldBytesMax) return true;
    for (const other of this.#board.items.keys()) if (other < item) return false;
    return true;
  }

  /** False if the task's past says how it goes on. */
  #issueSpec(task: Task): boolean {
    const { item, duty } = task.job;
    const step = this.#steps[duty.step]!;
    task.spec = {
      runId: (item.runId ??= `${this.#setup.streamId}/${item.number}`),
      attempt: 1 + (item.history?.replays ?? 0),
      mode: duty.step === INPUT ? "check" : firstMode(step),
      round: this.#setup.round,
      // A resumed stream may have another batch size, and then the same part holds other elements.
      salt: this.#setup.salt && step.batch ? `${this.#setup.salt}/${step.batch}` : this.#setup.salt,
    };
    const mishap = item.history?.mishaps.find((one) => one.step === duty.step && one.part === task.part);
    if (mishap) this.#follow(task, sequelOfMishap(step, task.spec, mishap, saltOf(task)));
    return !mishap;
  }

  #ended(task: Task, { outcome, value, ms }: MeasuredResult): void {
    const { job } = task;
    const step = this.#steps[job.duty.step]!;
    this.#passes.release(task, outcome, ms);
    if (outcome.kind === "overloaded") this.#runner.habits[job.duty.step]!.waited();
    if (outcome.kind === "done" || outcome.kind === "skipped") {
      const scanned = step.verb === "scan" && outcome.kind === "done" && !task.spec!.mode;
      this.#board.settle(task, scanned ? this.#board.scanned(job, value) : value);
    } else if (outcome.kind === "gate" || outcome.kind === "failed" || outcome.kind === "overloaded") {
      const sequel = sequelOf(step, task.spec!, outcome, performance.now(), saltOf(task));
      if (outcome.kind !== "gate") this.#runner.say(task, "engine", describeSetback(outcome, sequel), true);
      this.#follow(task, sequel);
    } else {
      this.#board.settle(task, null);
    }
    this.#wake();
  }

  #follow(task: Task, sequel: Sequel): void {
    if ("error" in sequel) {
      const label = taskLabel(this.#steps[task.job.duty.step]!, task.part);
      return this.#board.settle(task, null, { task: label, attempt: task.spec!.attempt, ...sequel.error });
    }
    if (!this.#board.isWanted(task.job)) return this.#board.settle(task, null);
    task.spec = sequel.spec;
    const resume = (): void => {
      this.#ready.push(task);
      this.#wake();
    };
    if (sequel.delayMs === 0) return resume();
    task.state = "pausing";
    task.timer = setTimeout(resume, Math.min(sequel.delayMs, 2 ** 31 - 1));
  }

  #drop(task: Task): void {
    if (task.state === "running") {
      const { effect } = this.#steps[task.job.duty.step]!;
      if (task.job.item.recalled && effect !== "at-least-once")
        this.#runner.attempts.stop(task, "its item starts again");
      return;
    }
    clearTimeout(task.timer);
    this.#passes.release(task, { kind: "returned" }, 0);
    this.#board.settle(task, null);
  }
}

function saltOf({ spec, job, part }: Task): string {
  return `${spec!.runId}:${job.duty.step}:${part}`;
}
