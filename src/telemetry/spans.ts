import type { Attributes } from "@opentelemetry/api";
import type { StoredLogLine, TaskRow } from "../space/history.ts";
import { WHOLE, type RunRecord } from "../space/records.ts";
import type { Failure } from "../values/failure.ts";
import { taskLabel, type Graph } from "../workflow/graph.ts";
import { spanId, type Lineage } from "./ids.ts";
import { attemptStart, criticalPath, stretchesOf } from "./timeline.ts";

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

/** What is stored of a finished run. */
export interface Story extends Lineage {
  record: RunRecord & { endedAt: number };
  graph: Graph;
  rows: TaskRow[];
  remarks: StoredLogLine[];
}

export function groupBy<T, K>(items: readonly T[], keyOf: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

/** A span for the run, under it one for each step and undo, and under a map one for each element that is given. */
export function spansOf(story: Story, nodeName: (lease: number) => string | undefined): SpanDraft[] {
  const { record, graph, traceId } = story;
  const rows = story.rows.filter(({ step, state }) => step !== 0 && state !== "undone");
  const wholes = new Map(story.rows.filter(({ part }) => part === WHOLE).map((row) => [row.step, row]));
  // The children of a call have spans of their own, and the part of a signal is only its value.
  const elements = rows.filter(({ step, part }) => part >= 0 && graph.steps[Math.abs(step)]!.verb === "map");
  const firstStarts = new Map<number, number>();
  for (const row of elements)
    firstStarts.set(row.step, Math.min(attemptStart(row)!, firstStarts.get(row.step) ?? Infinity));
  const stretches = stretchesOf(graph, record, wholes, firstStarts);
  const critical = new Set(criticalPath(graph, stretches));
  const remarks = groupBy(story.remarks, ({ step, part }) => `${step}:${part}`);

  // A run that is retried ends again and is sent again, as new spans. Only a call keeps its id: its children name it.
  const idOf = (...place: number[]): string => spanId(traceId, record.id, record.endedAt, ...place);
  const common = { "flyball.run.id": record.id, "flyball.workflow": record.workflow };
  const task = (row: TaskRow): SpanDraft => {
    const { step, part } = row;
    const definition = graph.steps[Math.abs(step)]!;
    const stretch = step > 0 && part === WHOLE ? stretches[step] : undefined;
    const startAt = stretch?.startedAt ?? attemptStart(row)!;
    return {
      id: stretch && definition.child ? spanId(traceId, record.id, step) : idOf(step, part),
      parentId: part !== WHOLE && wholes.has(step) ? idOf(step, WHOLE) : idOf(),
      name: `${step < 0 ? "undo " : ""}${definition.name}`,
      startAt,
      endAt: stretch?.endedAt ?? row.at,
      attributes: {
        ...common,
        "flyball.task": taskLabel(definition, part),
        "flyball.verb": definition.verb,
        "flyball.state": row.state,
        "flyball.attempt": row.attempt || undefined,
        "flyball.elements": row.count ?? undefined,
        "flyball.node": row.node === null ? undefined : nodeName(row.node),
        "flyball.queued_ms": stretch?.readyAt && Math.round(startAt - stretch.readyAt),
        "flyball.critical": stretch && critical.has(step),
      },
      error: row.state === "failed" ? row.error : undefined,
      setbacks: remarks.get(`${step}:${part}`) ?? [],
    };
  };
  const run: SpanDraft = {
    id: idOf(),
    parentId: story.parentSpanId,
    name: `run ${record.workflow}`,
    startAt: record.createdAt,
    endAt: record.endedAt,
    attributes: { ...common, "flyball.version": graph.version || undefined, "flyball.state": record.state },
    error: record.trouble.error ?? record.trouble.undoError,
    setbacks: [],
  };
  return [run, ...[...rows.filter(({ part }) => part === WHOLE), ...elements].map(task)];
}
