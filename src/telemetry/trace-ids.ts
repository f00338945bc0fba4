// Derives the trace and span ids of runs, for traces.ts, logs.ts and the client's view of a run. Every id is a hash of
// stored facts, so all nodes compute the same ids without talking to each other.
import type { SpanContext } from "@opentelemetry/api";
import type { RunRecord } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { digest } from "../values/names.ts";
import { parseTraceparent } from "./traceparent.ts";

/** The place of a run in its trace. */
export interface TracePosition {
  traceId: string;
  /** The span of the step that called the run, or of the application that started it. */
  parentSpanId?: string;
  /** The span that was active when the root run (the ancestor that no run called) was started, if there was one. */
  caller?: SpanContext;
}

export function spanId(...parts: (string | number)[]): string {
  return digest(...parts).slice(0, 16);
}

export async function tracePositionsOf({ runs }: Store, records: readonly RunRecord[]): Promise<TracePosition[]> {
  // A child run's id begins with the id of its root run and a "~". All runs under one root share a trace.
  const rootId = ({ id }: RunRecord): string => id.split("~")[0]!;
  const wanted = [...new Set(records.filter(({ parent }) => parent).map(rootId))];
  const roots = new Map((wanted.length > 0 ? await runs.get(wanted) : []).map((root) => [root.id, root]));
  return records.map((record) => {
    const { id, createdAt, trace } = roots.get(rootId(record)) ?? record;
    // `trace` is the W3C `traceparent` header of the application that started the run.
    const caller = parseTraceparent(trace);
    // The time makes the id differ from that of a run with the same id in another store.
    const traceId = caller?.traceId ?? digest(id, createdAt);
    const { parent } = record;
    return { traceId, caller, parentSpanId: parent ? spanId(traceId, parent.id, parent.step) : caller?.spanId };
  });
}
