import type { Encoded } from "../../values/codec.ts";
import { emptyResult, type AttemptOutcome, type AttemptResult } from "../../workflow/attempt.ts";
import { stopGraceMs, timedOut } from "../child/attempt.ts";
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

export interface WorkerListener<W> {
  ended(work: W, result: AttemptResult): void;
  said(work: W | undefined, source: PrintedLine[1], text: string, kept: boolean): void;
  used(usage: TaskUsage[]): void;
  /** After each group of calls to the others, and after its death. */
  changed(): void;
}

export interface RecallOptions {
  reason?: string;
  undoWaitMs?: number;
  once?: boolean;
}

interface SentTask<W> {
  work: W;
  /** What counts towards its timeout: the time since it was seen to have begun, less that for which others blocked it. */
  spentMs?: number;
  /** It was asked for back in case it had not begun. */
  asked?: true;
  /** It was told to stop: by when it must have, and how it then counts. */
  stop?: { by: number; outcome: AttemptOutcome };
  /** It has ignored its stop, and is reported only when it is really over, because it holds a permit. */
  overdue?: true;
}

const watchMs = 50;
/** Far longer than the computations that slots keep a stock of. */
const stuckMs = 300;

/** The tasks in one slot, from the outside. It ends those that the slot cannot end itself because they block it. */
export class WorkerHandle<W extends WorkerTask> {
  readonly process: WorkerProcess;
  /** It takes no more work, and is killed when it has none. */
  retiring = false;
  gone = false;
  /** One task has had its thread for long, as of the last `unstick`. */
  stuck = false;
  /** The memory that its running tasks hold, by its last word. */
  heldBytes = 0;
  readonly #listener: WorkerListener<W>;
  readonly #held = new Map<number, SentTask<W>>();
  /** Tasks that were given up on and may still be running. */
  readonly #strays = new Set<number>();
  #lastId = 0;
  #watchdog: NodeJS.Timeout | undefined;
  #inspectedAt = 0;
  /** The turn that was last seen on the thread, and when it was first seen. */
  #still = { turn: -1, since: 0 };
  /** Set if we killed it: why, and which task is to blame. */
  #verdict: { reason: string; culprit?: number; outcome?: AttemptOutcome } | undefined;

  constructor(process: WorkerProcess, listener: WorkerListener<W>) {
    this.process = process;
    this.#listener = listener;
    process.onProgress = (progress, values) => this.#progress(progress, values);
    process.onOverdue = (id, outcome) => this.#overdue(id, outcome);
    process.onPrint = (text) => listener.said(undefined, "stderr", text, false);
    void process.dead.then((death) => this.#died(death));
  }

  get size(): number {
    return this.#held.size;
  }

  get works(): W[] {
    return Array.from(this.#held.values(), ({ work }) => work);
  }

  /** The task that has the thread at this moment. */
  get holder(): W | undefined {
    return this.#held.get(this.process.trace.holder)?.work;
  }

  start(works: readonly (readonly [W, brief: boolean])[]): void {
    const orders = works.map(([work, brief]): TaskRequest => {
      this.#held.set(++this.#lastId, { work });
      if (work.timeoutMs) this.#watch();
      return [this.#lastId, work.signature, work.part, brief && !work.timeoutMs];
    });
    this.process.send(
      { type: "work", work: orders },
      works.map(([work]) => work.body),
    );
  }

  /**
   * Takes back those that have not begun. With a reason, stops those that have, and `undoWaitMs` is as for `Attempt.stop`.
   * With `once`, none is asked for twice.
   */
  recall(chosen: (work: W) => boolean, { reason, undoWaitMs, once }: RecallOptions = {}): void {
    const ids: number[] = [];
    for (const [id, held] of this.#held) {
      if (held.stop || (once && held.asked) || !chosen(held.work)) continue;
      held.asked = true;
      ids.push(id);
      if (reason === undefined) continue;
      const graceMs = (held.work.hasResultToUndo ? undoWaitMs : undefined) ?? stopGraceMs.other;
      held.stop = { by: performance.now() + graceMs, outcome: { kind: "lost", reason } };
    }
    if (ids.length === 0) return;
    this.process.send({ type: "recall", ids, reason, undoWaitMs });
    if (reason !== undefined) this.#watch();
  }

  /** To be called often. When one task turns out to keep the thread, those queued behind it go back to run elsewhere. */
  unstick(now: number): void {
    const stuck = now - this.#heldSince(this.process.trace, now) >= stuckMs;
    if (stuck === this.stuck) return;
    this.stuck = stuck;
    if (stuck) this.#withdraw();
    this.#listener.changed();
  }

  /** Since when one task is known to have had the thread without a break. */
  #heldSince({ holder, turn }: ThreadStatus, now: number): number {
    if (holder === 0 || turn !== this.#still.turn) this.#still = { turn, since: now };
    return this.#still.since;
  }

  #withdraw(): void {
    const reached = this.process.withdraw(this.#lastId);
    for (const [id, { work }] of this.#held) {
      if (id <= reached) continue;
      this.#held.delete(id);
      this.#listener.ended(work, emptyResult({ kind: "returned" }));
    }
    // What blocks it was left behind by a task that has ended.
    if (this.size === 0) this.retire();
  }

  retire(): void {
    this.retiring = true;
    if (this.#drained) this.kill("it was retired");
    else this.recall(() => true);
  }

  /** No task is left that is worth waiting for. */
  get #drained(): boolean {
    for (const held of this.#held.values()) if (!held.overdue) return false;
    return true;
  }

  #overdue(id: number, outcome: AttemptOutcome): void {
    const held = this.#held.get(id);
    if (!held) return;
    held.overdue = true;
    held.stop = { by: performance.now(), outcome };
    this.#watch();
    this.retire();
  }

  /** Tasks that had begun are reported lost, for the reason given. */
  kill(reason: string): void {
    this.retiring = true;
    this.#verdict ??= { reason };
    if (this.size === 0 && this.#strays.size === 0 && !this.stuck) this.process.end();
    else this.process.kill();
  }

  #progress({ ends, said, usage, heldBytes }: ProgressMessage, values: Encoded[]): void {
    this.heldBytes = heldBytes;
    if (ends.length > 0) this.stuck = false;
    for (const [id, source, text, kept] of said)
      this.#listener.said(this.#held.get(id)?.work, source, `${text}\n`, kept);
    if (usage.length > 0) this.#listener.used(usage);
    ends.forEach(({ id, outcome, ms, taints }, index) => {
      const work = this.#held.get(id)?.work;
      // It was withdrawn, and the slot has only now found out.
      if (!work) return;
      this.#held.delete(id);
      if (taints) {
        this.#strays.add(id);
        this.#watch();
        this.retire();
      }
      this.#listener.ended(work, { outcome, ms, value: values[index]! });
    });
    if (this.retiring && this.#drained) this.kill("it was retired");
    this.#listener.changed();
  }

  #watch(): void {
    this.#watchdog ??= setInterval(() => this.#inspect(), watchMs);
  }

  #inspect(): void {
    const { trace } = this.process;
    const { holder, begun } = trace;
    const now = performance.now();
    const blocked = this.#heldSince(trace, now) <= this.#inspectedAt;
    const elapsedMs = now - this.#inspectedAt;
    this.#inspectedAt = now;
    let watched = this.#strays.size > 0;
    for (const [id, held] of this.#held) {
      watched ||= !!(held.work.timeoutMs ?? held.stop);
      if (id > begun) continue;
      if (held.spentMs === undefined) held.spentMs = 0;
      else if (!blocked || id === holder) held.spentMs += elapsedMs;
    }
    if (!watched) this.#watchdog = void clearInterval(this.#watchdog);
    if (!blocked || this.#verdict) return;

    const held = this.#held.get(holder);
    const timeoutMs = held?.work.timeoutMs;
    const overdue = timeoutMs !== undefined && held!.spentMs! > timeoutMs;
    const outcome = overdue ? timedOut(timeoutMs) : held?.stop && now > held.stop.by ? held.stop.outcome : undefined;
    if (!outcome && !this.#strays.has(holder)) return;
    // Its neighbours cannot drain while it has the thread, so they start again elsewhere.
    this.#verdict = { reason: "another task blocked its slot", culprit: holder, outcome };
    this.kill(this.#verdict.reason);
  }

  #died({ cause, trace }: WorkerExit): void {
    this.gone = this.retiring = true;
    this.stuck = false;
    this.heldBytes = 0;
    clearInterval(this.#watchdog);
    const begun = [...this.#held.keys()].filter((id) => id <= trace.begun);
    const error = { name: "Crash", message: `the process ${cause}` };
    const held = new Map(this.#held);
    const outcomeOf = (id: number): AttemptOutcome => {
      // A pause, so that a slot which dies before it begins anything cannot make a tight loop.
      if (id > trace.begun) return { kind: "returned", delayMs: this.#verdict || begun.length > 0 ? 0 : 100 };
      const { overdue, stop } = held.get(id)!;
      if (overdue) return stop!.outcome;
      if (this.#verdict)
        return (id === this.#verdict.culprit && this.#verdict.outcome) || { kind: "lost", reason: this.#verdict.reason };
      return {
        kind: "crashed",
        error,
        blame: begun.length === 1 ? "alone" : id === trace.holder ? "running" : "bystander",
      };
    };
    this.#held.clear();
    for (const [id, { work }] of held) this.#listener.ended(work, emptyResult(outcomeOf(id)));
    this.#listener.changed();
  }
}
