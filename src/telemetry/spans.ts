import type { Attributes } from "@opentelemetry/api";
import type { StoredLogLine, TaskRow } from "../store/history.ts";
import { WHOLE, type RunRecord } from "../store/records.ts";
import type { TraceMark } from "../store/traced.ts";
import type { Failure } from "../values/failure.ts";
import { taskLabel, type Graph } from "../workflow/graph.ts";
import { groupBy } from "../values/group-by.ts";
import { spanId, type Lineage } from "./ids.ts";
import { attemptStart, criticalPath, stretchesOf, type Stretch } from "./timeline.ts";

export interface SpanDraft {
  id: string;
  parentId: string | undefined;
  name: string;
  startAt: number;
  endAt: number;
  attributes: Attributes;
  error?: Failure;
  /** Attempts that gave no result. */
  setbacks: Pick<StoredLogLine, "at" | "attempt" | "text">[];
}

/** What is stored of a run. */
export interface Story extends Lineage {
  record: RunRecord;
  graph: Graph;
  rows: TaskRow[];
  remarks: StoredLogLine[];
}

/** A commit may bear the same millisecond as the one before it, so the latest are left until this long has passed. */
const settledMs = 1000;

/** The span of the run in its present try. One that is retried gets another, in the same trace. */
function runSpanId({ traceId, record }: Story, endings: number): string {
  return spanId(traceId, record.id, "run", endings);
}

/** A span for each step and undo that has ended, and under a map one for each element that is given. */
function taskSpans(
  story: Story,
  stretches: Stretch[],
  endings: number,
  names: ReadonlyMap<number, string>,
): SpanDraft[] {
  const { record, graph, traceId } = story;
  const remarks = groupBy(story.remarks, ({ step, part }) => `${step}:${part}`);
  const runId = runSpanId(story, endings);
  const span = (row: TaskRow): SpanDraft[] => {
    const { step, part, state } = row;
    const definition = graph.steps[Math.abs(step)]!;
    // The children of a call have spans of their own, and the part of a signal is only its value.
    if (step === 0 || state === "undone" || state === "owed" || (part !== WHOLE && definition.verb !== "map"))
      return [];
    if ((state === "waiting" || (state === "doubt" && definition.child)) && record.endedAt === null) return [];
    const stretch = step > 0 && part === WHOLE ? stretches[step] : undefined;
    const startAt = stretch?.startedAt ?? attemptStart(row)!;
    // Children and elements name their call or map before it has ended.
    const wholeId = definition.child ? spanId(traceId, record.id, step) : spanId(runId, step);
    const draft: SpanDraft = {
      id: stretch && (definition.child ?? definition.list) ? wholeId : spanId(runId, step, part, row.at),
      parentId: step > 0 && part !== WHOLE ? wholeId : runId,
      name: `${step < 0 ? "undo " : ""}${definition.name}`,
      startAt,
      endAt: state === "waiting" ? record.endedAt! : row.at,
      attributes: {
        "flyball.task": taskLabel(definition, part),
        "flyball.verb": definition.verb,
        "flyball.state": state,
        "flyball.attempt": row.attempt || undefined,
        "flyball.elements": row.count ?? undefined,
        "flyball.node": row.node === null ? undefined : names.get(row.node),
        "flyball.queued_ms": stretch?.readyAt && Math.round(startAt - stretch.readyAt),
      },
      error: state === "failed" ? row.error : undefined,
      setbacks: remarks.get(`${step}:${part}`) ?? [],
    };
    return [draft];
  };
  return story.rows.flatMap(span);
}

function runSpan(story: Story, stretches: Stretch[], endings: number): SpanDraft {
  const { record, graph } = story;
  return {
    id: runSpanId(story, endings),
    parentId: story.parentSpanId,
    name: `run ${record.workflow}`,
    startAt: record.createdAt,
    endAt: record.endedAt!,
    attributes: {
      "flyball.version": graph.version || undefined,
      "flyball.state": record.state,
      "flyball.retry": endings || undefined,
      "flyball.critical_path": criticalPath(graph, stretches).map((step) => graph.steps[step]!.name),
    },
    error: record.stopReason.error ?? record.stopReason.undoError,
    setbacks: [],
  };
}

function stretchesIn({ graph, record, rows }: Story): Stretch[] {
  const firstStarts = new Map<number, number>();
  for (const row of rows.filter(({ part }) => part >= 0))
    firstStarts.set(row.step, Math.min(attemptStart(row)!, firstStarts.get(row.step) ?? Infinity));
  const wholes = new Map(rows.filter(({ part }) => part === WHOLE).map((row) => [row.step, row]));
  return stretchesOf(graph, record, wholes, firstStarts);
}

/**
 * The spans that have ended since the mark, the mark to keep once they are sent, and whether some were held back. `now`
 * is no later than the store's clock, and `names` has nodes by their leases.
 */
export function instalment(
  story: Story,
  { sentUntil: from, endings }: TraceMark = { sentUntil: 0, endings: 0 },
  now: number,
  names: ReadonlyMap<number, string>,
): { spans: SpanDraft[]; mark: TraceMark; more: boolean } {
  const { id, workflow, endedAt } = story.record;
  const stretches = stretchesIn(story);
  // A run's commits come one after another, so none that is older than its latest row can be missing.
  const latest = story.rows.reduce((most, { at }) => Math.max(most, at), 0);
  const until = Math.max(from, endedAt === null ? Math.min(latest + 1, now - settledMs) : endedAt + 1);
  const unsent = taskSpans(story, stretches, endings, names).filter(({ endAt }) => endAt >= from);
  const own = endedAt === null ? [] : [runSpan(story, stretches, endings)];
  const spans = [...own, ...unsent.filter(({ endAt }) => endAt < until)];
  for (const { attributes } of spans) Object.assign(attributes, { "flyball.run.id": id, "flyball.workflow": workflow });
  return {
    spans,
    mark: { sentUntil: until, endings: endings + own.length },
    more: unsent.some(({ endAt }) => endAt >= until),
  };
}
