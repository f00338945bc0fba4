// Reads and writes the W3C `traceparent` header. The client stores it with a new run, so that the run's spans join the
// trace of the application that started it.
import type { SpanContext } from "@opentelemetry/api";

/** The fields are the version, the trace id, the span id and the flags. An id of only zeros is invalid. */
const traceparentPattern = /^00-((?!0{32})[\da-f]{32})-((?!0{16})[\da-f]{16})-([\da-f]{2})$/;

/** The global key under which OpenTelemetry's API keeps the providers that an application has registered. */
const otelApiKey = Symbol.for("opentelemetry.js.api.1");

export function parseTraceparent(text: string | undefined): SpanContext | undefined {
  const [, traceId, spanId, flags] = traceparentPattern.exec(text ?? "") ?? [];
  return traceId ? { traceId, spanId: spanId!, traceFlags: parseInt(flags!, 16), isRemote: true } : undefined;
}

/** The W3C standard says to ignore an invalid header and to start a new trace. */
export function validTraceparent(text: string | undefined): string | undefined {
  return parseTraceparent(text) && text;
}

/**
 * Returns the header for the application's active span. If the application does not use OpenTelemetry, nothing is
 * loaded.
 */
export async function activeTraceparent(): Promise<string | undefined> {
  if (!(otelApiKey in globalThis)) return undefined;
  const span = (await import("@opentelemetry/api")).trace.getActiveSpan()?.spanContext();
  // Only the lowest flag, "sampled", is passed on.
  return span && validTraceparent(`00-${span.traceId}-${span.spanId}-0${span.traceFlags & 1}`);
}
