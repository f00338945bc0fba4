import type { SpanContext } from "@opentelemetry/api";

const traceparentPattern = /^00-((?!0{32})[\da-f]{32})-((?!0{16})[\da-f]{16})-([\da-f]{2})$/;

/** Where OpenTelemetry's API keeps what an application has registered. */
const otelApiKey = Symbol.for("opentelemetry.js.api.1");

export function parseTraceparent(text: string | undefined): SpanContext | undefined {
  const [, traceId, spanId, flags] = traceparentPattern.exec(text ?? "") ?? [];
  return traceId ? { traceId, spanId: spanId!, traceFlags: parseInt(flags!, 16), isRemote: true } : undefined;
}

/** The W3C standard has a bad one ignored, so that it starts a new trace. */
export function validTraceparent(text: string | undefined): string | undefined {
  return parseTraceparent(text) && text;
}

/** The active span of an application that uses OpenTelemetry. For any other, nothing is loaded. */
export async function activeTraceparent(): Promise<string | undefined> {
  if (!(otelApiKey in globalThis)) return undefined;
  const span = (await import("@opentelemetry/api")).trace.getActiveSpan()?.spanContext();
  return span && validTraceparent(`00-${span.traceId}-${span.spanId}-0${span.traceFlags & 1}`);
}
