// The `traces` output of telemetry, which telemetry.ts creates. The node that navigates a run builds its spans from the
// store, a few seconds after its tasks end and again when the run ends. A trace is therefore complete wherever its
// tasks ran, even if nodes died before they sent their spans.
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import type { RunRecord, TaskRecord } from "../store/records.ts";
import { decodePart } from "../store/row-codec.ts";
import type { TraceMark } from "../store/trace-marks.ts";
import { BackgroundQueue } from "./background-queue.ts";
import { elementsMax, readBlockRows } from "./block-rows.ts";
import type { RunChange } from "./change-feed.ts";
import { groupBy } from "../values/group-by.ts";
import { tracePositionsOf } from "./trace-ids.ts";
import { exportInChunks } from "./otlp.ts";
import { SpanRecorder } from "./span-recorder.ts";
import type { TelemetryOutput, TelemetryContext } from "./context.ts";
import { unsentSpans, type TracedRun } from "./spans.ts";

/**
 * The most runs that may wait to be sent. A higher limit survives a longer outage of the collector and takes more
 * memory.
 */
const runsMax = 50_000;
/** How long the spans of an unfinished run wait. A longer time needs fewer requests, but the spans show up later. */
const defaultDelayMs = 5000;

function hasSpan({ part, state }: Pick<TaskRecord, "part" | "state">): boolean {
  // A whole step has no part index, and always gets a span.
  return (decodePart(part) ?? 0) < elementsMax || state === "failed";
}

/**
 * Whether the run may get more spans, so that the store must remember which were sent. Even a completed child run may
 * get more, because it is undone if its parent fails. `child.undoes` says that a called workflow has tasks to undo.
 */
function mayContinue({ record: { state, parent }, graph }: TracedRun): boolean {
  return state !== "completed" || (!!parent && graph.steps.some(({ undo, child }) => undo ?? child?.undoes));
}

export class TraceOutput implements TelemetryOutput {
  readonly #context: TelemetryContext;
  readonly #exporter: OTLPTraceExporter;
  readonly #recorder: SpanRecorder;
  /** The runs to send. A record without `endedAt` asks for the spans of the tasks that have ended so far. */
  readonly #queue: BackgroundQueue<RunRecord>;
  /**
   * Unfinished runs with unsent spans, oldest first. Most end while they wait here, and are then sent in one request.
   */
  readonly #pending = new Map<number, { record: RunRecord; at: number }>();
  readonly #timer: NodeJS.Timeout;

  constructor(context: TelemetryContext, url: URL) {
    const { resource, notice } = context;
    this.#context = context;
    this.#exporter = new OTLPTraceExporter({ url: url.href });
    this.#recorder = new SpanRecorder(resource);
    const handle = (records: RunRecord[]): Promise<void> => this.#send(records);
    this.#queue = new BackgroundQueue({ name: "traces", capacity: runsMax, chunkSize: 64, handle, notice });
    // This is OpenTelemetry's standard variable for the delay between two exports of spans.
    const delayMs = Number(process.env.OTEL_BSP_SCHEDULE_DELAY) || defaultDelayMs;
    this.#timer = setInterval(() => this.#enqueuePending(performance.now() - delayMs), Math.min(delayMs, 1000)).unref();
  }

  async onChanges(changes: RunChange[]): Promise<void> {
    for (const change of changes) {
      if ("ended" in change) {
        this.#pending.delete(change.run);
        this.#queue.push({ ...change.record, ...change.ended, endedAt: change.record.endedAt ?? change.at });
      } else if ("task" in change && hasSpan(change.task)) this.#markPending(change.record);
    }
  }

  close(): Promise<void> {
    clearInterval(this.#timer);
    this.#enqueuePending(Infinity);
    return this.#queue.flush();
  }

  /** If too many runs are pending, this run's spans are sent after its next task or at its end. */
  #markPending(record: RunRecord): void {
    if (!this.#pending.has(record.key) && this.#pending.size < runsMax / 2)
      this.#pending.set(record.key, { record, at: performance.now() });
  }

  #enqueuePending(cutoff: number): void {
    for (const [key, { record, at }] of this.#pending) {
      if (at > cutoff) return;
      this.#pending.delete(key);
      this.#queue.push({ ...record, endedAt: null });
    }
  }

  async #send(records: RunRecord[]): Promise<void> {
    const { store, nodeNames, heartbeat } = this.#context;
    // A run's mark records the time up to which its spans have been sent.
    const marks = await store.traceMarks.get(records.map(({ key }) => key));
    const runs = await this.#read(records, marks);
    // The store's time at the last heartbeat is never ahead of the store's clock, as `unsentSpans` requires.
    const now = heartbeat?.view.now ?? 0;
    const newMarks = new Map<number, TraceMark>();
    for (const run of runs) {
      const { key } = run.record;
      const { spans, mark, hasMore } = unsentSpans(run, newMarks.get(key) ?? marks.get(key), now, nodeNames);
      for (const span of spans) this.#recorder.record(run.traceId, span);
      if (hasMore) this.#markPending(run.record);
      if (spans.length > 0 && mayContinue(run)) newMarks.set(key, mark);
    }
    await exportInChunks(this.#exporter, this.#recorder.takeSpans());
    await store.traceMarks.put(newMarks);
  }

  async #read(requested: RunRecord[], marks: ReadonlyMap<number, TraceMark>): Promise<TracedRun[]> {
    const { store } = this.#context;
    const unfinished = requested.filter(({ endedAt }) => endedAt === null).map(({ key }) => key);
    // A run that has ended in the meantime is sent by the node that stored its end.
    const current = unfinished.length > 0 ? await store.details.runs(unfinished) : [];
    const running = new Set(current.filter(({ endedAt }) => endedAt === null).map(({ key }) => key));
    const records = requested.filter(({ key, endedAt }) => endedAt !== null || running.has(key));
    const sampled = (await tracePositionsOf(store, records))
      .map((position, index) => ({ ...position, record: records[index]! }))
      .filter((position) => this.#recorder.isSampled(position));
    const graphs = await Promise.all(sampled.map(({ record }) => store.runs.graph(record.graph)));
    const hasBlocks = graphs.map(({ steps }) => steps.some(({ bodies }) => bodies));
    // The runs without blocks are read together.
    const keys = sampled.filter((_, index) => !hasBlocks[index]).map(({ record }) => record.key);
    const rows = groupBy(await store.details.tasksForTrace(keys, elementsMax), ({ run }) => run);
    // The engine logs one line for each attempt that gave no result.
    const failedAttempts = groupBy(await store.details.engineLogs(keys, elementsMax), ({ run }) => run);
    const runs: TracedRun[] = [];
    for (const [index, one] of sampled.entries()) {
      const [{ key }, graph] = [one.record, graphs[index]!];
      const stored = hasBlocks[index]
        ? await readBlockRows(store, one.record, graph, marks.get(key)?.sentUntil ?? 0)
        : { rows: rows.get(key) ?? [], failedAttempts: failedAttempts.get(key) ?? [] };
      runs.push({ ...one, graph, ...stored });
    }
    return runs;
  }
}
