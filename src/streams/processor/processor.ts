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
import { describeFailure, nextAttemptOf, nextAttemptAfterCrash, type Sequel } from "./sequel.ts";
import { TaskRunner } from "./task-runner.ts";
import type { Task } from "./work.ts";

/**
 * Tasks are reported together, after at most this long: soon where a timetable or a waiting task is to be kept to, less
 * so where other processors are waiting for values, and seldom where only the owner is, since each report wakes it.
 */
const sliceMs = { urgent: 1, pipelined: 8, alone: 40 };
/** A task is brief if so many fit into a slice. */
const shortTasksPerSlice = 3;
/** With more of it held by tasks that compute elsewhere, the processor is taken. */
const computeCores = 0.75;
const quickTicks = 8;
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
  #deferred: Task[] = [];
  #horizon = Infinity;
  #isMidMessage = false;
  #isLooping = false;

  constructor(definition: Definition, setup: ProcessorSetup, { send: post, writeStatus: trace }: PluginContext) {
    this.#setup = setup;
    this.#steps = definition.graph.steps;
    this.#bag = new Mailbag<Word>(post);
    this.#passes = new Passes(this.#bag);
    this.#runner = new TaskRunner(definition, setup.filesDir, this.#bag, trace, (task, finish) =>
      this.#onAttemptEnd(task, finish),
    );
    this.#board = new Board(definition, {
      send: (word, blob) => this.#bag.add(word, blob),
      onReady: (task) => this.#ready.push(task),
      onDrop: (task) => this.#drop(task),
      onResult: (job, bytes) => this.#runner.habits[job.duty.step]!.recordCost(job, bytes),
    });
  }

  onMessages(letters: unknown[], blobs: Buffer[]): void {
    (letters as Order[]).forEach((order, index) => this.#handle(order, blobs[index]!));
    this.#wake();
  }

  /** A large value comes through the pipe in pieces, and a task between each two would delay it many times over. */
  setReceiving(isMidMessage: boolean): void {
    this.#isMidMessage = isMidMessage;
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

  #handle(order: Order, blob: Buffer): void {
    const board = this.#board;
    switch (order[0]) {
      case "admit":
        return board.admit(order[1], order[2], order[3], order[4], blob);
      case "value":
      case "void":
        return board.receive(order[1], order[2], order[0] === "value" ? blob : null);
      case "grant":
      case "queued": {
        const task = this.#passes.receiveReply(order[1], order[0] === "grant");
        return task && this.#ready.push(task);
      }
      case "halt":
      case "recall":
        return board.halt(order[1], order[0] === "halt" ? "isHalted" : "isDiscarded");
      case "brief":
        return board.assign(order[1], order[2]);
      case "forget":
        return board.unassign(order[1]);
      case "state":
        return board.setScanState(order[1], order[2], order[3] ? blob : undefined);
      case "horizon":
        return void (this.#horizon = order[1] ?? Infinity);
      case "report":
        return this.#runner.report();
      case "echo":
        return this.#bag.add(["echo"], blob);
    }
  }

  #wake(): void {
    if (this.#deferred.length > 0)
      for (const task of this.#deferred.splice(0)) if (task.state === "ready") this.#ready.push(task);
    if (this.#isLooping) return;
    this.#isLooping = true;
    // From there, each later pause lets the pipe be read, so that the next choice is among all that is ready.
    setImmediate(() => void this.#runLoop());
  }

  async #runLoop(): Promise<void> {
    const runner = this.#runner;
    let sliceStartedAt = performance.now();
    for (let task; !this.#isMidMessage && (task = this.#ready.pop());) {
      if (!this.#prepare(task)) continue;
      const habit = runner.habits[task.job.duty.step]!;
      const { paced, sendsValues } = task.job.item.program;
      const sliceKind = paced || runner.attempts.size > 0 ? "urgent" : sendsValues ? "pipelined" : "alone";
      const isShort = habit.endsWithin(sliceMs[sliceKind] / shortTasksPerSlice);
      // A more urgent task may be about to get its leave.
      if (paced && this.#passes.isAwaitingReply && !isShort && !task.grant) {
        this.#ready.push(task);
        break;
      }
      if (!isShort) this.#flushAndIdle();
      task.state = "running";
      runner.begin(task, isShort);
      // The second wait is over once no other promise can go on. Most promises settle within the first, which is cheaper.
      for (let ticks = 0; ticks < quickTicks && task.state === "running"; ticks++) await undefined;
      if (task.state === "running") await new Promise((resolve) => process.nextTick(resolve));
      if (task.state === "running") this.#markWaiting(task);
      if (performance.now() - sliceStartedAt < sliceMs[sliceKind] && !this.#bag.isFull) continue;
      this.#flushAndIdle();
      await new Promise(setImmediate);
      sliceStartedAt = performance.now();
    }
    this.#isLooping = false;
    this.#flushAndIdle();
  }

  /** What has ended must not wait behind a task that may hold the thread for long. */
  #flushAndIdle(): void {
    this.#bag.flush();
    this.#runner.idle();
  }

  #markWaiting(task: Task): void {
    this.#runner.habits[task.job.duty.step]!.recordWait();
    if (task.cores <= computeCores && !task.spec!.mode) this.#passes.reportWaiting(task);
  }

  /** Whether it may begin now. If not, it is set aside until it may. */
  #prepare(task: Task): boolean {
    const { item, duty } = task.job;
    const habit = this.#runner.habits[duty.step]!;
    // One that has its leave must not be kept waiting for memory, or it could keep the oldest item from a limit.
    if (
      (!task.grant && !this.#hasRoom(item.number)) ||
      (this.#runner.cores > computeCores && !habit.endsWithin(sliceMs.urgent / shortTasksPerSlice))
    ) {
      this.#deferred.push(task);
      return false;
    }
    if (!task.spec && !this.#createFirstSpec(task)) return false;
    if (task.spec!.mode || task.grant || !habit.needsGrant) return true;
    this.#passes.request(task, habit.isWaiting && habit.cores <= computeCores);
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
  #createFirstSpec(task: Task): boolean {
    const { item, duty } = task.job;
    const step = this.#steps[duty.step]!;
    task.spec = {
      runId: (item.runId ??= `${this.#setup.streamId}/${item.number}`),
      attempt: 1 + (item.history?.restarts ?? 0),
      mode: duty.step === INPUT ? "check" : firstMode(step),
      round: this.#setup.round,
      // A resumed stream may have another batch size, and then the same part holds other elements.
      salt: this.#setup.salt && step.batch ? `${this.#setup.salt}/${step.batch}` : this.#setup.salt,
    };
    const mishap = item.history?.crashes.find((other) => other.step === duty.step && other.part === task.part);
    if (mishap) this.#retryOrFail(task, nextAttemptAfterCrash(step, task.spec, mishap, saltOf(task)));
    return !mishap;
  }

  #onAttemptEnd(task: Task, { outcome, value, ms }: MeasuredResult): void {
    const { job } = task;
    const step = this.#steps[job.duty.step]!;
    this.#passes.release(task, outcome, ms);
    if (outcome.kind === "overloaded") this.#runner.habits[job.duty.step]!.recordWait();
    if (outcome.kind === "done" || outcome.kind === "skipped") {
      const hasNewState = step.verb === "scan" && outcome.kind === "done" && !task.spec!.mode;
      this.#board.finishTask(task, hasNewState ? this.#board.takeScanState(job, value) : value);
    } else if (outcome.kind === "gate" || outcome.kind === "failed" || outcome.kind === "overloaded") {
      const sequel = nextAttemptOf(step, task.spec!, outcome, performance.now(), saltOf(task));
      if (outcome.kind !== "gate") this.#runner.log(task, "engine", describeFailure(outcome, sequel), true);
      this.#retryOrFail(task, sequel);
    } else {
      this.#board.finishTask(task, null);
    }
    this.#wake();
  }

  #retryOrFail(task: Task, sequel: Sequel): void {
    if ("error" in sequel) {
      const label = taskLabel(this.#steps[task.job.duty.step]!, task.part);
      return this.#board.finishTask(task, null, { task: label, attempt: task.spec!.attempt, ...sequel.error });
    }
    if (!this.#board.isWanted(task.job)) return this.#board.finishTask(task, null);
    task.spec = sequel.spec;
    const resume = (): void => {
      this.#ready.push(task);
      this.#wake();
    };
    if (sequel.delayMs === 0) return resume();
    task.state = "delayed";
    task.timer = setTimeout(resume, Math.min(sequel.delayMs, 2 ** 31 - 1));
  }

  #drop(task: Task): void {
    if (task.state === "running") {
      const { effect } = this.#steps[task.job.duty.step]!;
      if (task.job.item.isDiscarded && effect !== "at-least-once")
        this.#runner.attempts.stop(task, "its item starts again");
      return;
    }
    clearTimeout(task.timer);
    this.#passes.release(task, { kind: "returned" }, 0);
    this.#board.finishTask(task, null);
  }
}

function saltOf({ spec, job, part }: Task): string {
  return `${spec!.runId}:${job.duty.step}:${part}`;
}
