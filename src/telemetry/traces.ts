import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import type { RunRecord } from "../store/records.ts";
import { decodePart } from "../store/row-codec.ts";
import type { TraceMark } from "../store/trace-marks.ts";
import { BackgroundQueue } from "./background-queue.ts";
import type { RunChange } from "./change-feed.ts";
import { groupBy } from "../values/group-by.ts";
import { tracePositionsOf } from "./trace-ids.ts";
import { exportInChunks } from "./otlp.ts";
import { SpanRecorder } from "./span-recorder.ts";
import type { TelemetryOutput, TelemetryContext } from "./context.ts";
import { unsentSpans, type TracedRun } from "./spans.ts";

/** Of a map, this many elements get a span, and those that failed. No viewer can show a hundred thousand. */
const elementsMax = 200;
const runsMax = 50_000;
const defaultDelayMs = 5000;

/** A child that has completed is still undone if its parent fails. */
function mayContinue({ record: { state, parent }, graph }: TracedRun): boolean {
  return state !== "completed" || (!!parent && graph.steps.some(({ undo, child }) => undo ?? child?.undoes));
}

/**
 * Spans are made from the store, by the node that navigates the run: a few seconds after its tasks end, and when it
 * ends. So a trace is whole wherever its tasks ran, and whichever nodes died with spans that they had not yet sent.
 */
export class TraceOutput implements TelemetryOutput {
  readonly #context: TelemetryContext;
  readonly #exporter: OTLPTraceExporter;
  readonly #recorder: SpanRecorder;
  /** Each run as it was at an ending, or with no `endedAt` for what it has done so far. */
  readonly #queue: BackgroundQueue<RunRecord>;
  /** Runs with spans to send, the longest waiting first. Most end meanwhile, and are sent in one piece. */
  readonly #pending = new Map<number, { record: RunRecord; at: number }>();
  readonly #timer: NodeJS.Timeout;

  constructor(context: TelemetryContext, url: URL) {
    this.#context = context;
    this.#exporter = new OTLPTraceExporter({ url: url.href });
    this.#recorder = new SpanRecorder(context.resource);
    const handle = (records: RunRecord[]): Promise<void> => this.#send(records);
    this.#queue = new BackgroundQueue({
      itemsName: "traces",
      itemsMax: runsMax,
      chunkSize: 64,
      handle,
      notice: context.notice,
    });
    const delayMs = Number(process.env.OTEL_BSP_SCHEDULE_DELAY) || defaultDelayMs;
    this.#timer = setInterval(() => this.#enqueuePending(performance.now() - delayMs), Math.min(delayMs, 1000)).unref();
  }

  async onChanges(changes: RunChange[]): Promise<void> {
    for (const change of changes) {
      if ("ended" in change) {
        this.#pending.delete(change.run);
        this.#queue.push({ ...change.record, ...change.ended, endedAt: change.record.endedAt ?? change.at });
      } else if (
        "task" in change &&
        ((decodePart(change.task.part) ?? 0) < elementsMax || change.task.state === "failed")
      ) {
        this.#markPending(change.record);
      }
    }
  }

  close(): Promise<void> {
    clearInterval(this.#timer);
    this.#enqueuePending(Infinity);
    return this.#queue.flush();
  }

  /** One that finds no room is sent with its next task, or at its end. */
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
    const runs = await this.#read(records);
    const marks = await store.traceMarks.get(runs.map(({ record }) => record.key));
    const newMarks = new Map<number, TraceMark>();
    for (const run of runs) {
      const { key } = run.record;
      const { spans, mark, hasMore } = unsentSpans(
        run,
        newMarks.get(key) ?? marks.get(key),
        heartbeat?.view.now ?? 0,
        nodeNames,
      );
      for (const span of spans) this.#recorder.record(run.traceId, span);
      if (hasMore) this.#markPending(run.record);
      if (spans.length > 0 && mayContinue(run)) newMarks.set(key, mark);
    }
    await exportInChunks(this.#exporter, this.#recorder.takeSpans());
    await store.traceMarks.put(newMarks);
  }

  async #read(requested: RunRecord[]): Promise<TracedRun[]> {
    const { store } = this.#context;
    const unfinished = requested.filter(({ endedAt }) => endedAt === null).map(({ key }) => key);
    // One that has ended since, perhaps on another node, is sent by whoever ended it.
    const current = unfinished.length > 0 ? await store.details.runs(unfinished) : [];
    const running = new Set(current.filter(({ endedAt }) => endedAt === null).map(({ key }) => key));
    const records = requested.filter(({ key, endedAt }) => endedAt !== null || running.has(key));
    const sampled = (await tracePositionsOf(store, records))
      .map((position, index) => ({ ...position, record: records[index]! }))
      .filter((position) => this.#recorder.isSampled(position));
    const keys = sampled.map(({ record }) => record.key);
    const rows = groupBy(await store.details.tasksForTrace(keys, elementsMax), ({ run }) => run);
    const failedAttempts = groupBy(await store.details.engineLogs(keys, elementsMax), ({ run }) => run);
    return Promise.all(
      sampled.map(async (one) => ({
        ...one,
        graph: await store.runs.graph(one.record.graph),
        rows: rows.get(one.record.key) ?? [],
        failedAttempts: failedAttempts.get(one.record.key) ?? [],
      })),
    );
  }
}
