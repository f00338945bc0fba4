import type { Encoded } from "../../values/codec.ts";
import { timeoutOutcome, emptyResult, type AttemptOutcome, type AttemptResult } from "../../workflow/attempt.ts";
import { stopGraceMs } from "../child/attempt.ts";
import type { WorkerExit, ProgressMessage, WorkerProcess } from "./worker-process.ts";
import type { ThreadStatus } from "../thread-status.ts";
import type { PrintedLine, TaskUsage, TaskRequest } from "../protocol.ts";

/** What a slot needs to know of a task. */
export interface WorkerTask {
  signature: string;
  part: number;
  /** The ticket and the arguments, with no pointer left. */
  body: Buffer;
  timeoutMs: number | undefined;
  /** See `hasResultToUndo`. */
  hasResultToUndo: boolean;
}

export interface WorkerListener<T> {
  onEnd(task: T, result: AttemptResult): void;
  onLine(task: T | undefined, source: PrintedLine[1], text: string, isHead: boolean): void;
  onUsage(usage: TaskUsage[]): void;
  /** After each group of calls to the others, and after its death. */
  onChange(): void;
}

export interface RecallOptions {
  reason?: string;
  undoWaitMs?: number;
  once?: boolean;
}

interface SentTask<T> {
  task: T;
  /** What counts towards its timeout: the time since it was seen to have begun, less that for which others blocked it. */
  spentMs?: number;
  /** It was asked for back in case it had not begun. */
  wasRecalled?: true;
  /** It was told to stop: by when it must have, and how it then counts. */
  stop?: { deadline: number; outcome: AttemptOutcome };
  /** It has ignored its stop, and is reported only when it is really over, because it holds a permit. */
  isOverdue?: true;
}

const watchdogMs = 50;
/** Far longer than the computations that slots keep a stock of. */
const stuckMs = 300;

/** The tasks in one slot, from the outside. It ends those that the slot cannot end itself because they block it. */
export class WorkerHandle<T extends WorkerTask> {
  readonly process: WorkerProcess;
  /** It takes no more work, and is killed when it has none. */
  isRetiring = false;
  hasExited = false;
  /** One task has had its thread for long, as of the last `unstick`. */
  isStuck = false;
  /** The memory that its running tasks hold, by its last word. */
  heldBytes = 0;
  readonly #listener: WorkerListener<T>;
  readonly #sent = new Map<number, SentTask<T>>();
  /** Tasks that were given up on and may still be running. */
  readonly #abandonedIds = new Set<number>();
  #lastId = 0;
  #watchdog: NodeJS.Timeout | undefined;
  #checkedAt = 0;
  /** The turn that was last seen on the thread, and when it was first seen. */
  #lastSwitch = { switchCount: -1, since: 0 };
  /** Set if we killed it: why, and which task is to blame. */
  #killCause: { reason: string; culpritId?: number; outcome?: AttemptOutcome } | undefined;

  constructor(process: WorkerProcess, listener: WorkerListener<T>) {
    this.process = process;
    this.#listener = listener;
    process.onProgress = (progress, values) => this.#onProgress(progress, values);
    process.onOverdue = (id, outcome) => this.#onOverdue(id, outcome);
    process.onOutput = (text) => listener.onLine(undefined, "stderr", text, false);
    void process.exited.then((exit) => this.#onExit(exit));
  }

  get size(): number {
    return this.#sent.size;
  }

  get tasks(): T[] {
    return Array.from(this.#sent.values(), ({ task }) => task);
  }

  /** The task that has the thread at this moment. */
  get activeTask(): T | undefined {
    return this.#sent.get(this.process.status.activeId)?.task;
  }

  start(tasks: readonly (readonly [T, isBrief: boolean])[]): void {
    const requests = tasks.map(([task, isBrief]): TaskRequest => {
      this.#sent.set(++this.#lastId, { task });
      if (task.timeoutMs) this.#startWatchdog();
      return [this.#lastId, task.signature, task.part, isBrief && !task.timeoutMs];
    });
    this.process.send(
      { type: "start", tasks: requests },
      tasks.map(([task]) => task.body),
    );
  }

  /**
   * Takes back those that have not begun. With a reason, stops those that have, and `undoWaitMs` is as for `Attempt.stop`.
   * With `once`, none is asked for twice.
   */
  recall(isChosen: (task: T) => boolean, { reason, undoWaitMs, once }: RecallOptions = {}): void {
    const ids: number[] = [];
    for (const [id, sent] of this.#sent) {
      if (sent.stop || (once && sent.wasRecalled) || !isChosen(sent.task)) continue;
      sent.wasRecalled = true;
      ids.push(id);
      if (reason === undefined) continue;
      const graceMs = (sent.task.hasResultToUndo ? undoWaitMs : undefined) ?? stopGraceMs.other;
      sent.stop = { deadline: performance.now() + graceMs, outcome: { kind: "lost", reason } };
    }
    if (ids.length === 0) return;
    this.process.send({ type: "recall", ids, reason, undoWaitMs });
    if (reason !== undefined) this.#startWatchdog();
  }

  /** To be called often. When one task turns out to keep the thread, those queued behind it go back to run elsewhere. */
  checkStuck(now: number): void {
    const isStuck = now - this.#activeSince(this.process.status, now) >= stuckMs;
    if (isStuck === this.isStuck) return;
    this.isStuck = isStuck;
    if (isStuck) this.#withdraw();
    this.#listener.onChange();
  }

  /** Since when one task is known to have had the thread without a break. */
  #activeSince({ activeId, switchCount }: ThreadStatus, now: number): number {
    if (activeId === 0 || switchCount !== this.#lastSwitch.switchCount) this.#lastSwitch = { switchCount, since: now };
    return this.#lastSwitch.since;
  }

  #withdraw(): void {
    const reservedId = this.process.withdraw(this.#lastId);
    for (const [id, { task }] of this.#sent) {
      if (id <= reservedId) continue;
      this.#sent.delete(id);
      this.#listener.onEnd(task, emptyResult({ kind: "returned" }));
    }
    // What blocks it was left behind by a task that has ended.
    if (this.size === 0) this.retire();
  }

  retire(): void {
    this.isRetiring = true;
    if (this.#isDrained) this.kill("it was retired");
    else this.recall(() => true);
  }

  /** No task is left that is worth waiting for. */
  get #isDrained(): boolean {
    for (const sent of this.#sent.values()) if (!sent.isOverdue) return false;
    return true;
  }

  #onOverdue(id: number, outcome: AttemptOutcome): void {
    const sent = this.#sent.get(id);
    if (!sent) return;
    sent.isOverdue = true;
    sent.stop = { deadline: performance.now(), outcome };
    this.#startWatchdog();
    this.retire();
  }

  /** Tasks that had begun are reported lost, for the reason given. */
  kill(reason: string): void {
    this.isRetiring = true;
    this.#killCause ??= { reason };
    if (this.size === 0 && this.#abandonedIds.size === 0 && !this.isStuck) this.process.shutDown();
    else this.process.kill();
  }

  #onProgress({ ends, lines, usage, heldBytes }: ProgressMessage, values: Encoded[]): void {
    this.heldBytes = heldBytes;
    if (ends.length > 0) this.isStuck = false;
    for (const [id, source, text, isHead] of lines)
      this.#listener.onLine(this.#sent.get(id)?.task, source, `${text}\n`, isHead);
    if (usage.length > 0) this.#listener.onUsage(usage);
    ends.forEach(({ id, outcome, ms, mayStillRun }, index) => {
      const task = this.#sent.get(id)?.task;
      // It was withdrawn, and the slot has only now found out.
      if (!task) return;
      this.#sent.delete(id);
      if (mayStillRun) {
        this.#abandonedIds.add(id);
        this.#startWatchdog();
        this.retire();
      }
      this.#listener.onEnd(task, { outcome, ms, value: values[index]! });
    });
    if (this.isRetiring && this.#isDrained) this.kill("it was retired");
    this.#listener.onChange();
  }

  #startWatchdog(): void {
    this.#watchdog ??= setInterval(() => this.#checkDeadlines(), watchdogMs);
  }

  #checkDeadlines(): void {
    const { status } = this.process;
    const { activeId, lastStartedId } = status;
    const now = performance.now();
    const isBlocked = this.#activeSince(status, now) <= this.#checkedAt;
    const elapsedMs = now - this.#checkedAt;
    this.#checkedAt = now;
    let needsWatchdog = this.#abandonedIds.size > 0;
    for (const [id, sent] of this.#sent) {
      needsWatchdog ||= !!(sent.task.timeoutMs ?? sent.stop);
      if (id > lastStartedId) continue;
      if (sent.spentMs === undefined) sent.spentMs = 0;
      else if (!isBlocked || id === activeId) sent.spentMs += elapsedMs;
    }
    if (!needsWatchdog) this.#watchdog = void clearInterval(this.#watchdog);
    if (!isBlocked || this.#killCause) return;

    const sent = this.#sent.get(activeId);
    const timeoutMs = sent?.task.timeoutMs;
    const isOverdue = timeoutMs !== undefined && sent!.spentMs! > timeoutMs;
    const outcome = isOverdue
      ? timeoutOutcome(timeoutMs)
      : sent?.stop && now > sent.stop.deadline
        ? sent.stop.outcome
        : undefined;
    if (!outcome && !this.#abandonedIds.has(activeId)) return;
    // Its neighbours cannot drain while it has the thread, so they start again elsewhere.
    this.#killCause = { reason: "another task blocked its slot", culpritId: activeId, outcome };
    this.kill(this.#killCause.reason);
  }

  #onExit({ cause, status }: WorkerExit): void {
    this.hasExited = this.isRetiring = true;
    this.isStuck = false;
    this.heldBytes = 0;
    clearInterval(this.#watchdog);
    const startedIds = [...this.#sent.keys()].filter((id) => id <= status.lastStartedId);
    const error = { name: "Crash", message: `the process ${cause}` };
    const remaining = new Map(this.#sent);
    const outcomeOf = (id: number): AttemptOutcome => {
      // A pause, so that a slot which dies before it begins anything cannot make a tight loop.
      if (id > status.lastStartedId)
        return { kind: "returned", delayMs: this.#killCause || startedIds.length > 0 ? 0 : 100 };
      const { isOverdue, stop } = remaining.get(id)!;
      if (isOverdue) return stop!.outcome;
      if (this.#killCause)
        return (
          (id === this.#killCause.culpritId && this.#killCause.outcome) || {
            kind: "lost",
            reason: this.#killCause.reason,
          }
        );
      return {
        kind: "crashed",
        error,
        blame: startedIds.length === 1 ? "alone" : id === status.activeId ? "running" : "bystander",
      };
    };
    this.#sent.clear();
    for (const [id, { task }] of remaining) this.#listener.onEnd(task, emptyResult(outcomeOf(id)));
    this.#listener.onChange();
  }
}
