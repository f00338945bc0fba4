// Pure functions that compute the OpenTelemetry spans of a run from its stored rows. traces.ts calls `unsentSpans`
// while the run goes on and when it ends. A stored `TraceMark` records which spans were already sent.
import type { Attributes } from "@opentelemetry/api";
import type { StoredLogLine, TaskRow } from "../store/history.ts";
import type { RunRecord } from "../store/records.ts";
import { decodeAddress, isWholeRow } from "../store/row-codec.ts";
import type { TraceMark } from "../store/trace-marks.ts";
import type { Failure } from "../values/failure.ts";
import { addressLabel } from "../workflow/address.ts";
import type { WorkflowGraph } from "../workflow/graph.ts";
import { groupBy } from "../values/group-by.ts";
import { spanId, type TracePosition } from "./trace-ids.ts";
import { attemptStart, criticalPath, stepTimesOf, type StepTimes } from "./timeline.ts";

export interface SpanData {
  id: string;
  parentId: string | undefined;
  name: string;
  startAt: number;
  endAt: number;
  attributes: Attributes;
  error?: Failure;
  /** The log lines of the attempts that gave no result. */
  failedAttempts: Pick<StoredLogLine, "at" | "attempt" | "text">[];
}

/** The stored data from which a run's spans are computed. */
export interface TracedRun extends TracePosition {
  record: RunRecord;
  graph: WorkflowGraph;
  /** A row has the state of a step, a part or an undo, and the time (`at`) at which it came into that state. */
  rows: TaskRow[];
  failedAttempts: StoredLogLine[];
}

/** Two commits can have the same timestamp, so the newest rows are not sent until this much time has passed. */
const holdBackMs = 1000;

/** A run that is retried after it ended gets a new span in the same trace. `endCount` is how often it has ended. */
function runSpanId({ traceId, record }: TracedRun, endCount: number): string {
  return spanId(traceId, record.id, "run", endCount);
}

/** Returns a span for each step and undo that has ended, and for each part of a map that is among the rows. */
function taskSpans(
  run: TracedRun,
  stepTimes: StepTimes[],
  endCount: number,
  nodeNames: ReadonlyMap<number, string>,
): SpanData[] {
  const { record, graph, traceId } = run;
  const failures = groupBy(run.failedAttempts, ({ step, part }) => `${step}:${part}`);
  const rootId = runSpanId(run, endCount);
  const span = (row: TaskRow): SpanData[] => {
    const { state } = row;
    const address = decodeAddress(record.key, row, graph);
    // `kind` is "work" for the task itself, "undo" for its undo, and "given" for the value that a signal was sent.
    const { step, part, kind } = address;
    // In a step's definition, `verb` is the kind of step. A call has a `child`, and a step with parts has a `list`.
    const definition = graph.steps[step]!;
    // The input and a signal's value are not tasks. The parts of a call are child runs, which have their own spans.
    if (step === 0 || kind === "given" || (part !== undefined && definition.child)) return [];
    // An "undone" row has been reset, and an "owed" undo has not run, so neither has a span.
    if (state === "undone" || state === "owed") return [];
    // A step that still waits, or a call whose child is in doubt, gets its span only when the run has ended.
    if ((state === "waiting" || (state === "doubt" && definition.child)) && record.endedAt === null) return [];
    // Only the span of a whole step uses the step's times. A part or an undo uses the times of its own attempt.
    const times = kind === "work" && part === undefined ? stepTimes[step] : undefined;
    const startAt = times?.startedAt ?? attemptStart(row)!;
    // The span of a call or a map has a fixed id, because its children refer to it before it has ended.
    const stepSpanId = definition.child ? spanId(traceId, record.id, step) : spanId(rootId, step);
    const data: SpanData = {
      id: times && (definition.child ?? definition.list) ? stepSpanId : spanId(rootId, row.step, row.part, row.at),
      parentId: kind === "work" && part !== undefined ? stepSpanId : rootId,
      name: `${kind === "undo" ? "undo " : ""}${definition.name}`,
      startAt,
      endAt: state === "waiting" ? record.endedAt! : row.at,
      attributes: {
        "flyball.task": addressLabel(graph, address),
        "flyball.verb": definition.verb,
        "flyball.state": state,
        "flyball.attempt": row.attempt || undefined,
        "flyball.elements": row.count ?? undefined,
        "flyball.node": row.node === null ? undefined : nodeNames.get(row.node),
        "flyball.queued_ms": times?.readyAt && Math.round(startAt - times.readyAt),
      },
      error: state === "failed" ? row.error : undefined,
      failedAttempts: failures.get(`${row.step}:${row.part}`) ?? [],
    };
    return [data];
  };
  return run.rows.flatMap(span);
}

function runSpan(run: TracedRun, stepTimes: StepTimes[], endCount: number): SpanData {
  const { record, graph } = run;
  return {
    id: runSpanId(run, endCount),
    parentId: run.parentSpanId,
    name: `run ${record.workflow}`,
    startAt: record.createdAt,
    endAt: record.endedAt!,
    attributes: {
      "flyball.version": graph.version || undefined,
      "flyball.state": record.state,
      "flyball.retry": endCount || undefined,
      "flyball.critical_path": criticalPath(graph, stepTimes).map((step) => graph.steps[step]!.name),
    },
    error: record.stopReason.error ?? record.stopReason.undoError,
    failedAttempts: [],
  };
}

function stepTimesIn({ graph, record, rows }: TracedRun): StepTimes[] {
  // A "whole" row is that of a step itself. The other rows are parts, and the earliest gives the start of its map.
  const firstStarts = new Map<number, number>();
  for (const row of rows.filter((row) => !isWholeRow(row)))
    firstStarts.set(row.step, Math.min(attemptStart(row)!, firstStarts.get(row.step) ?? Infinity));
  const stepRows = new Map(rows.filter(isWholeRow).map((row) => [row.step, row]));
  return stepTimesOf(graph, record, stepRows, firstStarts);
}

/**
 * Returns the spans that have ended since the mark, the mark to store once they are sent, and whether some spans were
 * held back. `now` must not be later than the store's clock.
 */
export function unsentSpans(
  run: TracedRun,
  { sentUntil: from, endCount }: TraceMark = { sentUntil: 0, endCount: 0 },
  now: number,
  nodeNames: ReadonlyMap<number, string>,
): { spans: SpanData[]; mark: TraceMark; hasMore: boolean } {
  const { id, workflow, endedAt } = run.record;
  const stepTimes = stepTimesIn(run);
  // The commits of one run are sequential, so no row older than its latest row can still be missing.
  const latest = run.rows.reduce((max, { at }) => Math.max(max, at), 0);
  const until = Math.max(from, endedAt === null ? Math.min(latest + 1, now - holdBackMs) : endedAt + 1);
  const unsent = taskSpans(run, stepTimes, endCount, nodeNames).filter(({ endAt }) => endAt >= from);
  const ownSpans = endedAt === null ? [] : [runSpan(run, stepTimes, endCount)];
  const spans = [...ownSpans, ...unsent.filter(({ endAt }) => endAt < until)];
  for (const { attributes } of spans) Object.assign(attributes, { "flyball.run.id": id, "flyball.workflow": workflow });
  return {
    spans,
    mark: { sentUntil: until, endCount: endCount + ownSpans.length },
    hasMore: unsent.some(({ endAt }) => endAt >= until),
  };
}
