import type { SpanContext } from "@opentelemetry/api";
import type { RunRecord } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { digest } from "../values/names.ts";
import { parseTraceparent } from "./traceparent.ts";

/** Where a run stands in its trace. Every id follows from what is stored, so all nodes agree without a word. */
export interface TracePosition {
  traceId: string;
  /** The span of the step that called it, or of whoever started it. */
  parentSpanId?: string;
  /** The context in which its family was started, if in any. */
  caller?: SpanContext;
}

export function spanId(...parts: (string | number)[]): string {
  return digest(...parts).slice(0, 16);
}

export async function tracePositionsOf({ runs }: Store, records: readonly RunRecord[]): Promise<TracePosition[]> {
  const rootId = ({ id }: RunRecord): string => id.split("~")[0]!;
  const wanted = [...new Set(records.filter(({ parent }) => parent).map(rootId))];
  const roots = new Map((wanted.length > 0 ? await runs.get(wanted) : []).map((root) => [root.id, root]));
  return records.map((record) => {
    const { id, createdAt, trace } = roots.get(rootId(record)) ?? record;
    const caller = parseTraceparent(trace);
    // The time sets it apart from a run with the same id in another store.
    const traceId = caller?.traceId ?? digest(id, createdAt);
    const { parent } = record;
    return { traceId, caller, parentSpanId: parent ? spanId(traceId, parent.id, parent.step) : caller?.spanId };
  });
}
