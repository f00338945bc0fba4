import { RunningAttempts, type MeasuredResult } from "../../worker/child/running-attempts.ts";
import type { ThreadStatus } from "../../worker/thread-status.ts";
import type { LogLine } from "../../store/records.ts";
import type { Definition } from "../../workflow/definition.ts";
import { signature } from "../../workflow/graph.ts";
import type { AttemptOutcome } from "../../workflow/attempt.ts";
import { toTaskId, type Mailbag, type Word } from "../letters.ts";
import { Habit } from "./habit.ts";
import type { Task } from "./work.ts";

/** It reports soon at first, and then seldom enough to stay out of the items' way. */
const reportMs = { first: 10, max: 250 };
/** Beside a shorter task, writing the trace would count. */
const untrackedMsMax = 2;
/** How long a stopped task may keep a permit before its processor is killed, which makes other items start again. */
const overdueMs = 5000;

/** Runs a processor's tasks as attempts, and tells the owner what each step costs. */
export class TaskRunner {
  /** By step. */
  readonly habits: Habit[];
  readonly attempts: RunningAttempts<Task>;
  /** How much of the processor the tasks that wait are holding. */
  cores = 0;
  readonly #definition: Definition;
  readonly #bag: Mailbag<Word>;
  readonly #withLongLog = new Set<Task>();
  readonly #signatures: string[];
  readonly #bySignature: Map<string, Habit>;
  /** The tasks that have timed out and still run. */
  readonly #timedOut = new Set<Task>();
  /** The trace names a task. */
  #isTracked = false;
  #reportMs = reportMs.first;
  #reportTimer: NodeJS.Timeout | undefined;

  constructor(
    definition: Definition,
    filesDir: string,
    bag: Mailbag<Word>,
    trace: (trace: ThreadStatus) => void,
    onEnd: (task: Task, finish: MeasuredResult) => void,
  ) {
    const { graph, code } = definition;
    this.#definition = definition;
    this.#bag = bag;
    this.#signatures = graph.steps.map((step) => signature(graph, step));
    this.habits = graph.steps.map((step, index) => new Habit(step, index, code[index]!));
    this.#bySignature = new Map(this.habits.map((habit, index) => [this.#signatures[index]!, habit]));
    this.attempts = new RunningAttempts({
      filesDir,
      onStatus: (whole, holder) => {
        const isTracked = !!holder?.isTracked;
        if (isTracked || this.#isTracked) trace(isTracked ? whole : { ...whole, activeId: 0 });
        this.#isTracked = isTracked;
      },
      onLine: (task, source, text, kept) => {
        if (!kept) this.#withLongLog.add(task);
        this.log(task, source, text, kept);
        // At once: the task's next statement may block or crash.
        bag.flush();
      },
      onOverdue: (task, outcome) => this.#onOverdue(task, outcome),
      onEnd: (task, finish) => {
        if (task.timer) {
          clearTimeout(task.timer);
          this.#timedOut.delete(task);
        }
        this.#recordTimes(task, finish);
        if (this.#withLongLog.size > 0 && this.#withLongLog.delete(task))
          bag.add(["log-ended", task.job.item.number, task.job.duty.step, task.part]);
        if (finish.mayStillRun) bag.add(["tainted"]);
        onEnd(task, finish);
      },
    });
  }

  /** The task may have ended when this returns. */
  begin(task: Task, isShort: boolean): void {
    const { job, part, args, spec } = task;
    const { graph, code } = this.#definition;
    const index = job.duty.step;
    const habit = this.habits[index]!;
    const { cores } = habit;
    // If one that is not traced crashes, its neighbours are suspects too, and then they all are traced.
    task.isTracked = !isShort || !habit.endsWithin(untrackedMsMax) || !!job.item.history;
    task.cores = cores;
    this.cores += cores;
    this.attempts.start(task, {
      id: toTaskId(job.item.number, index, part),
      workflow: graph.name,
      signature: this.#signatures[index]!,
      isBrief: isShort,
      call: { step: graph.steps[index]!, code: code[index]!, part, spec: spec!, args, item: job.item },
    });
  }

  log({ job: { item, duty }, part, spec }: Task, source: LogLine["source"], text: string, kept: boolean): void {
    this.#bag.add(["said", { item: item.number, step: duty.step, part, attempt: spec!.attempt, source, text }, kept]);
  }

  /** No task is on the stack. */
  idle(): void {
    this.attempts.onIdle();
    this.#reportTimer ??= setTimeout(() => this.report(), this.#reportMs);
  }

  leave(): void {
    clearTimeout(this.#reportTimer);
    this.attempts.close();
  }

  report(): void {
    const { attempts } = this;
    this.#reportTimer = void clearTimeout(this.#reportTimer);
    this.#reportMs = Math.min(reportMs.max, 1.3 * this.#reportMs);
    attempts.sample(performance.now());
    const usage = attempts.meter.takeUsage();
    for (const stepUsage of usage) this.#bySignature.get(stepUsage.signature)!.recordUsage(stepUsage);
    const tallies = this.habits.flatMap((habit) => habit.takeSample() ?? []);
    if (tallies.length + usage.length > 0) this.#bag.add(["tallies", tallies, usage, attempts.meter.heldBytes]);
    if (attempts.size > 0) this.idle();
  }

  /** The task keeps its permit until it returns. If it never did, the items behind that permit would wait for ever. */
  #onOverdue(task: Task, outcome: AttemptOutcome): void {
    if (outcome.kind === "failed" && outcome.timedOut) this.#timedOut.add(task);
    this.#bag.add(["tainted"]);
    this.#bag.flush();
    task.timer = setTimeout(() => {
      const ids = Array.from(this.#timedOut, ({ job, part }) => toTaskId(job.item.number, job.duty.step, part));
      this.#bag.add(["hung", ids]);
      this.#bag.flush();
    }, overdueMs);
  }

  /** The parts of a map compute in turn and wait together. */
  #recordTimes({ job, spec, cores }: Task, { ms, threadMs, stalledMs }: MeasuredResult): void {
    const habit = this.habits[job.duty.step]!;
    const idleMs = Math.max(0, ms - threadMs);
    this.cores = this.attempts.size > 0 ? this.cores - cores : 0;
    if (!spec!.mode || spec!.mode === "check") habit.recordDuration(ms);
    job.timeMs += threadMs + habit.cores * idleMs;
    job.waitMs = Math.max(job.waitMs, (1 - habit.cores) * idleMs);
    job.wasDelayed ||= stalledMs > 0;
  }
}
