// Pure functions that compute the OpenTelemetry spans of a run from its stored rows. traces.ts calls `unsentSpans`
// while the run goes on and when it ends. A stored `TraceMark` records which spans were already sent.
import type { Attributes } from "@opentelemetry/api";
import type { StoredLogLine, TaskRow } from "../store/history.ts";
import type { RunRecord } from "../store/records.ts";
import {
  decodeAddress,
  encodeAddress,
  isUndoRow,
  isWholeRow,
  scopeOfRow,
  stepInScope,
  stepOfRow,
} from "../store/row-codec.ts";
import type { TraceMark } from "../store/trace-marks.ts";
import type { Failure } from "../values/failure.ts";
import { addressLabel, bodyLabel, ROOT_SCOPE, taskAddress } from "../workflow/address.ts";
import { INPUT, type WorkflowGraph } from "../workflow/graph.ts";
import { outlineOf } from "../workflow/outline.ts";
import { memoize } from "../values/memoize.ts";
import type { BlockRows } from "./block-rows.ts";
import { groupBy } from "../values/group-by.ts";
import { spanId, type TracePosition } from "./trace-ids.ts";
import { attemptStart, byPlace, criticalPath, outlineGraph, stepTimesOf, type StepTimes } from "./timeline.ts";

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

/** The stored data from which a run's spans are computed. Only a run with blocks has all of `BlockRows`. */
export interface TracedRun extends TracePosition, Partial<BlockRows> {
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

/** The times of the listed steps, by the column `step` of their rows. */
type TimesByRow = Map<number, StepTimes>;

/** The rows of the "body" steps. There is one for each scope that has a span. */
function bodyRowsOf({ graph, rows }: TracedRun): TaskRow[] {
  return rows.filter((row) => graph.steps[stepOfRow(row)]!.verb === "body" && row.state === "done");
}

/** Returns a span for each element, iteration or body that has ended. It is the parent of its tasks' spans. */
function scopeSpans(run: TracedRun, endCount: number): SpanData[] {
  const { record, graph, addressOf, openScopes } = run;
  const rootId = runSpanId(run, endCount);
  const work = run.rows.filter((row) => !isUndoRow(row));
  const rowsByScope = groupBy(work, scopeOfRow);
  const parts = new Map(work.filter((row) => !isWholeRow(row)).map((row) => [`${row.step}:${row.part}`, row]));
  return bodyRowsOf(run).flatMap((first): SpanData[] => {
    const { blocks } = addressOf!(first);
    const own = blocks.at(-1);
    const isOpen = openScopes!.has(scopeOfRow(first));
    // A loop's `keep` may have deleted the scope while it was being read.
    if (!own || (isOpen && record.endedAt === null)) return [];
    const block = encodeAddress(taskAddress(record.key, own.step, own.index, "work", blocks.slice(0, -1)));
    const { name, verb } = graph.steps[own.step]!;
    // The block's part says how the scope has ended. An iteration has none, and ends with its last task.
    const part = isOpen ? undefined : parts.get(`${block.step}:${block.part}`);
    const rows = rowsByScope.get(own.scope)!;
    const failed = rows.find(({ state }) => state === "failed");
    const state = failed && part?.state !== "fallback" ? "failed" : (part?.state ?? (isOpen ? "stopped" : "done"));
    const span = {
      id: spanId(rootId, "scope", own.scope),
      parentId: spanId(rootId, block.step),
      name: `${name} ${graph.steps[stepOfRow(first)]!.case ?? (verb === "loop" ? "iteration" : "element")}`,
      startAt: first.at,
      endAt: isOpen ? record.endedAt! : (part?.at ?? rows.reduce((latest, { at }) => Math.max(latest, at), 0)),
      attributes: {
        "flyball.task": bodyLabel(graph, blocks),
        "flyball.verb": verb,
        // A body that has lost its race is stored as skipped.
        "flyball.state": state === "skipped" ? "stopped" : state,
        "flyball.index": own.index,
        "flyball.key": own.key,
      },
      error: state === "failed" ? failed?.error : undefined,
      failedAttempts: [],
    };
    return [span];
  });
}

/** Returns a span for each step and undo that has ended, and for each part of a map that is among the rows. */
function taskSpans(
  run: TracedRun,
  stepTimes: TimesByRow,
  endCount: number,
  nodeNames: ReadonlyMap<number, string>,
): SpanData[] {
  const { record, graph, traceId } = run;
  const failures = groupBy(run.failedAttempts, ({ step, part }) => `${step}:${part}`);
  const rootId = runSpanId(run, endCount);
  const scopesWithSpans = new Set(bodyRowsOf(run).map(scopeOfRow));
  const span = (row: TaskRow): SpanData[] => {
    const { state } = row;
    const address = run.addressOf?.(row) ?? decodeAddress(record.key, row, graph);
    // `kind` is "work" for the task itself, "undo" for its undo, and "given" for the value that a signal was sent.
    const { step, part, kind } = address;
    // In a step's definition, `verb` is the kind of step. A call has a `child`, and a step with parts has a `list`.
    const definition = graph.steps[step]!;
    // The input and a signal's value are not tasks. The parts of a call are child runs, which have their own spans.
    if (step === 0 || kind === "given" || (part !== undefined && definition.child)) return [];
    // The elements of a block have spans from `scopeSpans`, so its parts have one only if a fallback has run in a worker.
    if (
      definition.verb === "body" ||
      (definition.bodies && (kind === "undo" || (part !== undefined && row.node === null)))
    )
      return [];
    // Users did not write the steps with a role, so these show only if they fail.
    if (definition.role && state !== "failed") return [];
    // An "undone" row has been reset, and an "owed" undo has not run, so neither has a span.
    if (state === "undone" || state === "owed") return [];
    // A step that still waits, or a call whose child is in doubt, gets its span only when the run has ended.
    if ((state === "waiting" || (state === "doubt" && definition.child)) && record.endedAt === null) return [];
    // Only the span of a whole step uses the step's times. A part or an undo uses the times of its own attempt.
    const times = kind === "work" && part === undefined ? stepTimes.get(row.step) : undefined;
    const startAt = times?.startedAt ?? attemptStart(row)!;
    // The span of a call, a map or a block has a fixed id, because its children refer to it before it has ended.
    const stepSpanId = definition.child ? spanId(traceId, record.id, row.step) : spanId(rootId, row.step);
    const hasFixedId =
      kind === "work" && part === undefined && (definition.child ?? definition.list ?? definition.bodies);
    const scopeId = scopesWithSpans.has(scopeOfRow(row)) ? spanId(rootId, "scope", scopeOfRow(row)) : rootId;
    const data: SpanData = {
      id: hasFixedId ? stepSpanId : spanId(rootId, row.step, row.part, row.at),
      parentId: kind === "work" && part !== undefined && stepTimes.has(row.step) ? stepSpanId : scopeId,
      name: `${kind === "undo" ? "undo " : ""}${definition.name}`,
      startAt,
      endAt: state === "waiting" ? record.endedAt! : row.at,
      attributes: {
        "flyball.task": addressLabel(graph, address),
        "flyball.verb": definition.verb,
        "flyball.state": state,
        "flyball.attempt": row.attempt || undefined,
        "flyball.elements": definition.loop ? undefined : (row.count ?? undefined),
        "flyball.iterations": definition.loop && state === "done" ? row.count! : undefined,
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

function runSpan(run: TracedRun, stepTimes: TimesByRow, endCount: number): SpanData {
  const { record, graph } = run;
  const outline = outlineGraph(graph);
  const path = criticalPath(
    outline,
    outlineOf(graph).map((step) => stepTimes.get(step)!),
  );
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
      "flyball.critical_path": path.map((place) => outline.steps[place]!.name),
    },
    error: record.stopReason.error ?? record.stopReason.undoError,
    failedAttempts: [],
  };
}

function stepTimesIn(run: TracedRun): TimesByRow {
  const { graph, record, rows } = run;
  // A "whole" row is that of a step itself. The other rows are parts, and the earliest gives the start of its map.
  const firstStarts = new Map<number, number>();
  for (const row of rows.filter((row) => !isWholeRow(row)))
    firstStarts.set(row.step, Math.min(attemptStart(row)!, firstStarts.get(row.step) ?? Infinity));
  const stepRows = new Map(rows.filter(isWholeRow).map((row) => [row.step, row]));
  const outlines = memoize((first: number) => ({ steps: outlineOf(graph, first), graph: outlineGraph(graph, first) }));
  const found: TimesByRow = new Map();
  const addScope = (scope: number, first: number, createdAt: number): void => {
    const columns = outlines(first).steps.map((step) => stepInScope(scope, step));
    const span = { createdAt, endedAt: record.endedAt };
    const times = stepTimesOf(outlines(first).graph, span, byPlace(columns, stepRows), byPlace(columns, firstStarts));
    columns.forEach((column, place) => found.set(column, times[place]!));
  };
  addScope(ROOT_SCOPE, INPUT, record.createdAt);
  for (const row of bodyRowsOf(run)) addScope(scopeOfRow(row), stepOfRow(row), row.at);
  return found;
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
  const ended = [...taskSpans(run, stepTimes, endCount, nodeNames), ...scopeSpans(run, endCount)];
  const unsent = ended.filter(({ endAt }) => endAt >= from);
  const ownSpans = endedAt === null ? [] : [runSpan(run, stepTimes, endCount)];
  const spans = [...ownSpans, ...unsent.filter(({ endAt }) => endAt < until)];
  for (const { attributes } of spans) Object.assign(attributes, { "flyball.run.id": id, "flyball.workflow": workflow });
  return {
    spans,
    mark: { sentUntil: until, endCount: endCount + ownSpans.length },
    hasMore: unsent.some(({ endAt }) => endAt >= until),
  };
}
