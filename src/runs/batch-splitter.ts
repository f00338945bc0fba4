// Decides what a node sends after the store has refused a batch. It finds the input at fault by bisection, so that only
// one run is affected. The batcher calls it, and it does no I/O.
import type { FinishedAttempt, RefusalEvent } from "./navigator/inbox.ts";
import type { AttemptReport } from "../store/attempt-reports.ts";
import type { LogLine, StoredEvent } from "../store/records.ts";
import { UNDEFINED } from "../values/codec.ts";
import { decodeOutcomeBody, encodeOutcomeBody, type AttemptOutcome, type AttemptResult } from "../workflow/attempt.ts";

/** `lastReport` is set if the attempt has emitted events or shown progress, which its end must settle. */
export type EndedAttempt = FinishedAttempt & { lastReport?: AttemptReport };

/** The material from which the batcher builds one batch. */
export interface BatchInput {
  logs: LogLine[];
  reports?: AttemptReport[];
  /** A report that the store has refused, and which is left out. */
  dropped?: { report: AttemptReport; reason: string };
  finished: EndedAttempt[];
  events: StoredEvent[];
  /**
   * Set if this input is the one at fault. It tells the navigator to fail the run, or to quarantine it, which puts the
   * run's events aside to be tried again later.
   */
  refusal?: RefusalEvent;
  /** The inputs to try in turn if this one is refused too. */
  alternatives?: BatchInput[];
}

function sizeOf({ logs, finished, events, reports = [] }: BatchInput): number {
  return logs.length + finished.length + events.length + reports.length;
}

/** The halves keep the order in which a whole batch is applied. */
function halve(input: BatchInput): BatchInput[] {
  const { logs, finished, events, reports = [] } = input;
  const slice = (from: number, to: number): BatchInput => {
    // `from` and `to` index the four lists as if they were joined. `offset` is where `list` begins among them.
    const take = <T>(list: T[], offset: number): T[] =>
      list.slice(Math.max(0, from - offset), Math.max(0, to - offset));
    return {
      logs: take(logs, 0),
      finished: take(finished, logs.length),
      events: take(events, logs.length + finished.length),
      reports: take(reports, logs.length + finished.length + events.length),
    };
  };
  const middle = Math.floor(sizeOf(input) / 2);
  return [slice(0, middle), slice(middle, Infinity)];
}

/**
 * Replaces each result with a failure. The task has done its work, but the store refuses the result, so the task fails
 * with an unknown effect (`unknown`) and is not retried (`final`).
 */
function withoutResult(input: BatchInput, reason: string): BatchInput {
  const error = { name: "StoreError", message: `the database refused to store its result: ${reason}` };
  const outcome: AttemptOutcome = { kind: "failed", error, final: true, unknown: true };
  const strip = (result: AttemptResult): AttemptResult =>
    result.outcome.kind === "done" ? { ...result, value: UNDEFINED, outcome } : result;
  return {
    logs: [],
    finished: input.finished.map((attempt) => ({ ...attempt, result: strip(attempt.result) })),
    events: input.events.map((event) => {
      if (event.type !== "outcome") return event;
      const { jobBody, result } = decodeOutcomeBody(event.body);
      return { ...event, body: encodeOutcomeBody(jobBody, strip(result)) };
    }),
  };
}

/**
 * The versions to try when a single log line, report, outcome or event is refused. The version that loses least comes
 * first.
 */
function alternativesFor(input: BatchInput, reason: string): BatchInput[] {
  const [line] = input.logs;
  if (line) {
    const text = `the database refused to store a line of this log: ${reason}`;
    return [
      { ...input, logs: [{ ...line, source: "engine", text }] },
      { ...input, logs: [] },
    ];
  }
  const [report] = input.reports ?? [];
  if (report) return [{ ...input, reports: [], dropped: { report, reason } }];
  const message = `the database refused to store the run's next step: ${reason}`;
  const stripped = withoutResult(input, reason);
  return [
    // The fault may be in what follows from a result, such as a child run. The result is then kept and can be undone.
    { ...input, refusal: { action: "fail", message } },
    stripped,
    { ...input, refusal: { action: "quarantine", message } },
    { ...stripped, refusal: { action: "quarantine", message } },
  ];
}

export class BatchSplitter {
  #waiting: BatchInput[] = [];

  /** Whether a piece of a refused batch is not yet stored. Nothing newer may be sent before it. */
  get isActive(): boolean {
    return this.#waiting.length > 0;
  }

  next(): BatchInput | undefined {
    return this.#waiting.shift();
  }

  /** Queues the halves of a refused input, or its next alternative. Returns false if there is nothing left to try. */
  recordRefused(input: BatchInput, reason: string): boolean {
    if (sizeOf(input) > 1) {
      this.#waiting.unshift(...halve(input));
      return true;
    }
    const [next, ...alternatives] = sizeOf(input) === 0 ? [] : (input.alternatives ?? alternativesFor(input, reason));
    if (next) this.#waiting.unshift({ ...next, alternatives });
    return !!next;
  }

  /**
   * Called when a piece is stored. Handling an event may delete other events of its run, so the waiting pieces drop
   * their events of the same runs. The events that still exist are read from the store again.
   */
  recordStored({ finished, events }: BatchInput): void {
    const handledRuns = new Set([...finished.map(({ job }) => job.run), ...events.map(({ run }) => run)]);
    for (const input of this.#waiting) input.events = input.events.filter(({ run }) => !handledRuns.has(run));
    this.#waiting = this.#waiting.filter((input) => sizeOf(input) > 0);
  }
}
