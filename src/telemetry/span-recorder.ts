// Turns the span data of spans.ts into spans of the OpenTelemetry SDK, with given ids and times, for traces.ts to
// export. The recorder has its own tracer provider, so it does not affect the provider of the user's application.
import { ROOT_CONTEXT, SpanStatusCode, trace, type Context, type SpanContext } from "@opentelemetry/api";
import type { Resource } from "@opentelemetry/resources";
import { BasicTracerProvider, type ReadableSpan } from "@opentelemetry/sdk-trace-base";
import type { TracePosition } from "./trace-ids.ts";
import type { SpanData } from "./spans.ts";

function parentContext(parent: SpanContext | undefined): Context {
  return parent ? trace.setSpanContext(ROOT_CONTEXT, parent) : ROOT_CONTEXT;
}

export class SpanRecorder {
  readonly #ended: ReadableSpan[] = [];
  readonly #tracer;
  /** The ids for the next span. The SDK accepts ids only from an id generator, so the generator returns these. */
  #next = { traceId: "", spanId: "" };

  constructor(resource: Resource) {
    const noop = async (): Promise<void> => {};
    this.#tracer = new BasicTracerProvider({
      resource,
      idGenerator: { generateTraceId: () => this.#next.traceId, generateSpanId: () => this.#next.spanId },
      spanProcessors: [
        { onStart: () => {}, onEnd: (span) => void this.#ended.push(span), forceFlush: noop, shutdown: noop },
      ],
    }).getTracer("flyball");
  }

  /**
   * Asks OpenTelemetry's sampler whether to keep this trace. The question is always about the root run, so that the
   * root and its children get the same answer on every node. `caller` is the application's span that started the root
   * run, if there was one.
   */
  isSampled({ traceId, caller }: TracePosition): boolean {
    this.#next = { traceId, spanId: traceId.slice(0, 16) };
    return this.#tracer.startSpan("run", {}, parentContext(caller)).isRecording();
  }

  record(traceId: string, { id, parentId, name, startAt, endAt, attributes, error, failedAttempts }: SpanData): void {
    this.#next = { traceId, spanId: id };
    // The trace flag 1 means "sampled".
    const parent = parentId === undefined ? undefined : { traceId, spanId: parentId, traceFlags: 1 };
    const span = this.#tracer.startSpan(name, { startTime: startAt, attributes }, parentContext(parent));
    for (const { at, attempt, text } of failedAttempts)
      span.addEvent("failed attempt", { "flyball.attempt": attempt, message: text }, at);
    if (error) {
      span.recordException({ name: error.name, message: error.message, stack: error.stack }, endAt);
      span.setStatus({ code: SpanStatusCode.ERROR, message: error.message });
    }
    span.end(endAt);
  }

  /** Returns the spans that were recorded since the last call. */
  takeSpans(): ReadableSpan[] {
    return this.#ended.splice(0);
  }
}
