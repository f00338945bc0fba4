import { ROOT_CONTEXT, SpanStatusCode, trace, type Context, type SpanContext } from "@opentelemetry/api";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { BasicTracerProvider, type ReadableSpan } from "@opentelemetry/sdk-trace-base";
import type { RunRecord } from "../space/records.ts";
import { Backlog } from "./backlog.ts";
import { lineageOf, type Lineage } from "./ids.ts";
import { send } from "./otlp.ts";
import type { Outlet, Scene } from "./scene.ts";
import { groupBy, spansOf, type SpanDraft, type Story } from "./spans.ts";

/** Of a map, this many elements get a span, and those that failed. No viewer can show a hundred thousand. */
const elementsMax = 200;

function within(parent: SpanContext | undefined): Context {
  return parent ? trace.setSpanContext(ROOT_CONTEXT, parent) : ROOT_CONTEXT;
}

/** Makes spans with given ids and times. It has a provider of its own, and leaves the application's alone. */
class Recorder {
  readonly #ended: ReadableSpan[] = [];
  readonly #tracer;
  #next = { traceId: "", spanId: "" };

  constructor({ resource }: Scene) {
    const nothing = async (): Promise<void> => {};
    this.#tracer = new BasicTracerProvider({
      resource,
      idGenerator: { generateTraceId: () => this.#next.traceId, generateSpanId: () => this.#next.spanId },
      spanProcessors: [
        { onStart: () => {}, onEnd: (span) => void this.#ended.push(span), forceFlush: nothing, shutdown: nothing },
      ],
    }).getTracer("flyball");
  }

  /** Asks the sampler about the family's first run, so that all its runs get the same answer on every node. */
  isSampled({ traceId, caller }: Lineage): boolean {
    this.#next = { traceId, spanId: traceId.slice(0, 16) };
    return this.#tracer.startSpan("run", {}, within(caller)).isRecording();
  }

  record(traceId: string, { id, parentId, name, startAt, endAt, attributes, error, setbacks }: SpanDraft): void {
    this.#next = { traceId, spanId: id };
    const parent = parentId === undefined ? undefined : { traceId, spanId: parentId, traceFlags: 1 };
    const span = this.#tracer.startSpan(name, { startTime: startAt, attributes }, within(parent));
    for (const { at, attempt, text } of setbacks)
      span.addEvent("failed attempt", { "flyball.attempt": attempt, message: text }, at);
    if (error) {
      span.recordException({ name: error.name, message: error.message, stack: error.stack }, endAt);
      span.setStatus({ code: SpanStatusCode.ERROR, message: error.message });
    }
    span.end(endAt);
  }

  take(): ReadableSpan[] {
    return this.#ended.splice(0);
  }
}

/**
 * A run's spans are made from the store when it ends, by the node that ends it. So its trace is whole wherever its
 * tasks ran, and whichever nodes died on the way with spans that they had not yet sent.
 */
export function sendTraces(scene: Scene, url: URL): Outlet {
  const { space, notice } = scene;
  const exporter = new OTLPTraceExporter({ url: url.href });
  const recorder = new Recorder(scene);
  const handle = async (records: Story["record"][]): Promise<void> => {
    const sampled = (await lineageOf(space, records))
      .map((lineage, index) => ({ ...lineage, record: records[index]! }))
      .filter((lineage) => recorder.isSampled(lineage));
    const keys = sampled.map(({ record }) => record.key);
    const rows = groupBy(await space.details.outline(keys, elementsMax), ({ run }) => run);
    const remarks = groupBy(await space.details.remarks(keys, elementsMax), ({ run }) => run);
    for (const one of sampled) {
      const { key, graph } = one.record;
      const story = {
        ...one,
        graph: await space.runs.graph(graph),
        rows: rows.get(key) ?? [],
        remarks: remarks.get(key) ?? [],
      };
      for (const draft of spansOf(story, (lease) => scene.names.get(lease))) recorder.record(one.traceId, draft);
    }
    await send(exporter, recorder.take());
  };
  const backlog = new Backlog<RunRecord & { endedAt: number }>({
    what: "traces",
    itemsMax: 50_000,
    chunk: 64,
    handle,
    notice,
  });
  return {
    async hear(news) {
      for (const one of news)
        if ("ended" in one) backlog.push({ ...one.record, ...one.ended, endedAt: one.record.endedAt ?? one.at });
    },
    close: () => backlog.settled(),
  };
}
