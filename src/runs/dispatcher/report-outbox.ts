// Holds what running attempts have given to `ctx.emit` and `ctx.progress` until a batch stores it. The dispatcher fills
// the outbox, and the batcher tells it what the store has answered.
//
// An attempt's result waits here until all its events are stored. If the store refuses some of them, the attempt fails,
// so a task never succeeds with events missing. An attempt that reports nothing never comes here.
import type { AttemptReport } from "../../store/attempt-reports.ts";
import { decodePart, isUndoRow, type TaskKey } from "../../store/row-codec.ts";
import { UNDEFINED, type Encoded } from "../../values/codec.ts";
import { limits } from "../../values/limits.ts";
import { formatBytes, formatCount } from "../../values/units.ts";
import { attemptLabel, type AttemptResult } from "../../workflow/attempt.ts";
import type { TaskProgress } from "../../values/progress.ts";
import { eventLabel } from "../../workflow/events.ts";
import type { ClaimedTask } from "./task-queues.ts";

export interface OutboxListener {
  /** Asks for a batch. */
  wake(): void;
  /** The attempt must stop, because its events cannot be stored. */
  stop(task: ClaimedTask, reason: string): void;
  /** A result that `holds` kept back may now be stored. */
  release(task: ClaimedTask, result: AttemptResult): void;
}

interface ReportingAttempt {
  task: ClaimedTask;
  /** The report that the next batch takes. Only its `progress` carries over to the report after it. */
  next: AttemptReport;
  hasEmitted?: true;
  /** A batch has taken a report, so the store may have a row for the attempt. */
  wasTaken?: true;
  /** Why the store did not take its events. */
  refusal?: string;
  heldResult?: AttemptResult;
}

/** Events wait until this long after the last batch with events. More saves commits, but delays the readers. */
const eventGapMs = 5;
/** Progress is stored at most this often, and less often if that would write more than one row each millisecond. */
const progressGapMs = 250;

const runIsFull =
  `a run can hold at most ${formatCount(limits.runEvents)} events, and ${formatBytes(limits.runEventBytes)} of ` +
  "their values; emit less, or give the run's loop the option keep";

const keyOf = ({ run, step, part }: TaskKey): string => `${run}/${step}/${part}`;

export class ReportOutbox {
  readonly #listener: OutboxListener;
  readonly #attempts = new Map<ClaimedTask, ReportingAttempt>();
  /** The attempts whose reports go into the next batch, and those whose new progress waits for its timer. */
  readonly #due = new Set<ReportingAttempt>();
  readonly #progressed = new Set<ReportingAttempt>();
  /** The attempts whose events are in a batch that has no answer yet, by `keyOf`. */
  readonly #unanswered = new Map<string, ReportingAttempt>();
  #takenAt = -Infinity;
  #isEventTimerSet = false;
  #isProgressTimerSet = false;

  constructor(listener: OutboxListener) {
    this.#listener = listener;
  }

  /** Whether no running attempt has reported anything. */
  get isEmpty(): boolean {
    return this.#attempts.size === 0;
  }

  get hasDueReports(): boolean {
    return this.#due.size > 0;
  }

  addEvent(task: ClaimedTask, name: string, value: Encoded): void {
    const attempt = this.#attemptOf(task);
    if (attempt.refusal) return;
    attempt.next.events.push({ name, value });
    if (!attempt.hasEmitted) attempt.next.changesRow = attempt.hasEmitted = true;
    this.#due.add(attempt);
    if (this.#isEventTimerSet) return;
    this.#isEventTimerSet = true;
    setTimeout(() => this.#onEventsDue(), Math.max(0, this.#takenAt + eventGapMs - performance.now()));
  }

  setProgress(task: ClaimedTask, progress: TaskProgress): void {
    const attempt = this.#attemptOf(task);
    attempt.next.progress = progress;
    this.#progressed.add(attempt);
    if (this.#isProgressTimerSet) return;
    this.#isProgressTimerSet = true;
    // The timer must not keep a program alive after its engine has closed.
    setTimeout(() => this.#onProgressDue(), Math.max(progressGapMs, this.#attempts.size)).unref();
  }

  take(): AttemptReport[] | undefined {
    if (this.#due.size === 0) return undefined;
    this.#takenAt = performance.now();
    const reports = Array.from(this.#due, (attempt) => {
      const report = attempt.next;
      attempt.next = { ...report, events: [], changesRow: false };
      attempt.wasTaken = true;
      if (report.events.length > 0) this.#unanswered.set(keyOf(report), attempt);
      return report;
    });
    this.#due.clear();
    return reports;
  }

  /** Called when a batch with these reports is committed. `refused` names the jobs whose runs are full. */
  onStored(reports: readonly TaskKey[], refused: readonly TaskKey[] = []): void {
    for (const key of refused) this.#onAnswer(key, runIsFull);
    for (const key of reports) this.#onAnswer(key);
  }

  /** Called when the database will never accept the report. */
  onDropped(report: TaskKey, reason: string): void {
    this.#onAnswer(report, `the database refused to store an event: ${reason}`);
  }

  /** Keeps the result back, and returns true, if some of the attempt's events are not stored yet. */
  holds(task: ClaimedTask, result: AttemptResult): boolean {
    const attempt = this.#attempts.get(task);
    if (!attempt || !this.#hasUnstoredEvents(attempt)) return false;
    attempt.heldResult = result;
    return true;
  }

  /**
   * Forgets an attempt that has ended, and returns the result to store. If the store may have a row for the attempt,
   * `lastReport` must go into the batch that finishes its job.
   */
  close(task: ClaimedTask, result: AttemptResult): { result: AttemptResult; lastReport?: AttemptReport } {
    const attempt = this.#attempts.get(task);
    if (!attempt) return { result };
    this.#attempts.delete(task);
    this.#due.delete(attempt);
    this.#progressed.delete(attempt);
    const { refusal, wasTaken, next } = attempt;
    return { result: refusal ? failedBy(refusal, result) : result, lastReport: wasTaken && next };
  }

  /** Drops all reports and releases the results, because the lease is lost. Revoking it retracts the stored events. */
  abandon(): void {
    this.#unanswered.clear();
    for (const attempt of [...this.#attempts.values()]) {
      attempt.next.events = [];
      this.#releaseIfStored(attempt);
    }
  }

  #attemptOf(task: ClaimedTask): ReportingAttempt {
    let attempt = this.#attempts.get(task);
    if (attempt) return attempt;
    const { job, queue, spec } = task;
    const label = eventLabel(attemptLabel(spec, queue.step, decodePart(job.part)), isUndoRow(job));
    const next = { run: job.run, step: job.step, part: job.part, attempt: spec.attempt, task: label, events: [] };
    this.#attempts.set(task, (attempt = { task, next }));
    return attempt;
  }

  #onEventsDue(): void {
    this.#isEventTimerSet = false;
    this.#listener.wake();
  }

  #onProgressDue(): void {
    this.#isProgressTimerSet = false;
    for (const attempt of this.#progressed) {
      attempt.next.changesRow = true;
      this.#due.add(attempt);
    }
    this.#progressed.clear();
    this.#listener.wake();
  }

  #onAnswer(key: TaskKey, refusal?: string): void {
    const attempt = this.#unanswered.get(keyOf(key));
    if (!attempt) return;
    this.#unanswered.delete(keyOf(key));
    if (refusal) {
      attempt.refusal = refusal;
      // Later events are dropped too, so that a reader never gets an event without those before it.
      attempt.next.events = [];
      if (!attempt.heldResult) this.#listener.stop(attempt.task, refusal);
    }
    this.#releaseIfStored(attempt);
  }

  #hasUnstoredEvents({ next }: ReportingAttempt): boolean {
    return next.events.length > 0 || this.#unanswered.has(keyOf(next));
  }

  #releaseIfStored(attempt: ReportingAttempt): void {
    if (attempt.heldResult && !this.#hasUnstoredEvents(attempt))
      this.#listener.release(attempt.task, attempt.heldResult);
  }
}

/**
 * The task was stopped midway or has lost its result, so its effect is unknown, and another attempt would be refused
 * too (`final`). A task that has failed by itself keeps its own error.
 */
function failedBy(refusal: string, result: AttemptResult): AttemptResult {
  if (result.outcome.kind !== "done" && result.outcome.kind !== "lost") return result;
  const error = { name: "StoreError", message: `ctx.emit: ${refusal}` };
  return { ...result, value: UNDEFINED, outcome: { kind: "failed", error, final: true, unknown: true } };
}
