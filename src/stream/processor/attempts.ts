import { constants } from "node:os";
import { Attempt, type AttemptResult } from "../../execute/attempt.ts";
import { endingOf } from "../../execute/perform.ts";
import { Footprint } from "../../execute/slot/footprint.ts";
import { Meter, type Metered } from "../../execute/slot/meter.ts";
import type { Trace } from "../../execute/slot/trace.ts";
import { Tracker } from "../../execute/slot/tracker.ts";
import type { Definition } from "../../workflow/definition.ts";
import { signature, taskLabel } from "../../workflow/graph.ts";
import { traceId, type Mailbag, type Word } from "../letters.ts";
import { Habit } from "./habit.ts";
import type { Job, Task } from "./work.ts";

interface Running extends Metered {
  task: Task;
  attempt: Attempt;
  brief: boolean;
  cores: number;
  /** The meter empties `threadMs` whenever it looks. */
  meteredMs: number;
  stalledBefore: number;
}

/** It reports soon at first, and then seldom enough to stay out of the items' way. */
const reportMs = { first: 10, most: 250 };

/** A processor's running attempts. It knows which has the thread, and measures them. */
export class Attempts {
  /** By step. */
  readonly habits: Habit[];
  /** How much of the processor those that wait are holding. */
  cores = 0;
  readonly #definition: Definition;
  readonly #filesDir: string;
  readonly #bag: Mailbag<Word>;
  readonly #onEnd: (task: Task, result: AttemptResult) => void;
  readonly #signatures: string[];
  readonly #bySignature: Map<string, Habit>;
  readonly #footprint = new Footprint();
  readonly #meter = new Meter(this.#footprint);
  readonly #tracker: Tracker<Running>;
  readonly #running = new Map<Task, Running>();
  #followed = 0;
  /** The trace names a task. */
  #told = false;
  #reportMs = reportMs.first;
  #reporter: NodeJS.Timeout | undefined;

  constructor(
    definition: Definition,
    filesDir: string,
    bag: Mailbag<Word>,
    trace: (trace: Trace) => void,
    onEnd: (task: Task, result: AttemptResult) => void,
  ) {
    const { graph } = definition;
    this.#definition = definition;
    this.#filesDir = filesDir;
    this.#bag = bag;
    this.#onEnd = onEnd;
    this.#signatures = graph.steps.map((step) => signature(graph, step));
    this.habits = graph.steps.map((step, index) => new Habit(step, index));
    this.#bySignature = new Map(this.habits.map((habit, index) => [this.#signatures[index]!, habit]));
    this.#tracker = new Tracker((whole) => {
      // Writing it would take as long as a brief task does. If one of those crashes, its neighbours are suspects too.
      const { current } = this.#tracker;
      const told = current ? !current.brief || !!current.task.job.item.history : false;
      if (told || this.#told) trace(told || !current ? whole : { ...whole, holder: 0 });
      this.#told = told;
    }, this.#footprint);
  }

  begin(task: Task, brief: boolean): void {
    const { job, part, args, ticket } = task;
    const { graph, code } = this.#definition;
    const index = job.duty.step;
    const step = graph.steps[index]!;
    const { cores } = this.habits[index]!;
    const host = {
      workflow: graph.name,
      filesDir: this.#filesDir,
      log: (source: Extract<Word, { 0: "said" }>[2], text: string) => {
        this.#bag.add(["said", taskLabel(step, part), source, `${text}\n`]);
        // At once: the task's next statement may block or crash.
        this.#bag.flush();
      },
      stalledMs: () => this.#stalledMs(running),
    };
    const call = { step, code: code[index]!, part, ticket: ticket!, args };
    const attempt = new Attempt(call, host, (result) => this.#ended(running, result));
    const running: Running = {
      id: traceId(job.item.number, index, part),
      signature: this.#signatures[index]!,
      task,
      attempt,
      brief,
      cores,
      threadMs: 0,
      meteredMs: 0,
      stalledMs: 0,
      stalledBefore: this.#tracker.stalledMs,
      bytes: 0,
      peakBytes: 0,
      meteredAt: performance.now(),
    };
    this.#running.set(task, running);
    this.cores += cores;
    if (!brief) this.#followed++;
    this.#tracker.follow(this.#followed > 0);
    this.#tracker.begin(running);
    attempt.start();
  }

  stop(task: Task, reason: string): void {
    const running = this.#running.get(task)!;
    this.#tracker.switchTo(running);
    running.attempt.stop({ kind: "lost", reason });
    this.#tracker.switchTo(undefined);
  }

  /** No task is on the stack. */
  rest(): void {
    this.#tracker.switchTo(undefined);
    this.#footprint.tidy();
    this.#reporter ??= setTimeout(() => this.report(), this.#reportMs);
  }

  leave(): void {
    clearTimeout(this.#reporter);
    this.#tracker.follow(false);
  }

  print(source: "stdout" | "stderr", text: string): boolean {
    const attempt = this.#current;
    attempt?.write(source, text);
    return !!attempt;
  }

  blame(error: unknown): boolean {
    const attempt = this.#current;
    attempt?.stop(endingOf(error));
    return !!attempt;
  }

  get #current(): Attempt | undefined {
    const attempt = this.#tracker.current?.attempt;
    return attempt?.over ? undefined : attempt;
  }

  #stalledMs({ stalledBefore, stalledMs }: Running): number {
    return this.#tracker.stalledMs - stalledBefore - stalledMs;
  }

  #ended(running: Running, result: AttemptResult): void {
    const { task, attempt, brief, cores } = running;
    this.#running.delete(task);
    this.cores = this.#running.size > 0 ? this.cores - cores : 0;
    if (!brief) this.#followed--;
    this.#tracker.charge();
    this.#book(task.job, running, result.ms);
    if (!attempt.call.ticket.mode) this.#meter.end(running, performance.now());
    this.#footprint.ended(running);
    // A command's processes have groups of their own. A function's are in the slot's, and the last of them end with it.
    const strays = attempt.stopping && attempt.call.step.via !== "command" ? (running.processes ?? []) : [];
    for (const handle of strays) if (handle.pid) handle.kill(constants.signals.SIGKILL);
    if (result.stuck || strays.length > 0) this.#bag.add(["tainted"]);
    this.#onEnd(task, result);
  }

  /** The parts of a map compute in turn and wait together. */
  #book(job: Job, running: Running, ms: number): void {
    const habit = this.habits[job.duty.step]!;
    const threadMs = running.meteredMs + running.threadMs;
    const idleMs = Math.max(0, ms - threadMs);
    const { mode } = running.attempt.call.ticket;
    if (!mode || mode === "check") habit.ended(ms);
    job.timeMs += threadMs + habit.cores * idleMs;
    job.waitMs = Math.max(job.waitMs, (1 - habit.cores) * idleMs);
    job.disturbed ||= this.#stalledMs(running) > 0;
  }

  report(): void {
    this.#reporter = void clearTimeout(this.#reporter);
    this.#reportMs = Math.min(reportMs.most, 1.3 * this.#reportMs);
    this.#tracker.switchTo(undefined);
    const metered = [...this.#running.values()].filter(({ attempt }) => !attempt.call.ticket.mode);
    for (const running of metered) running.meteredMs += running.threadMs;
    this.#meter.sample(metered, performance.now());
    const usage = this.#meter.take();
    for (const one of usage) this.#bySignature.get(one.signature)!.used(one);
    const tallies = this.habits.flatMap((habit) => habit.take() ?? []);
    if (tallies.length + usage.length > 0) this.#bag.add(["tallies", tallies, usage]);
    if (this.#running.size > 0) this.rest();
  }
}
