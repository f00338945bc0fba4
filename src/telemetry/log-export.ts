// Sends log records to an OpenTelemetry collector. telemetry.ts loads this file only when the `logs` setting is a URL.
import { ROOT_CONTEXT, trace } from "@opentelemetry/api";
import { OTLPLogExporter } from "@opentelemetry/exporter-logs-otlp-http";
import { LoggerProvider, type ReadableLogRecord } from "@opentelemetry/sdk-logs";
import { BackgroundQueue } from "./background-queue.ts";
import type { LogSink } from "./logs.ts";
import { exportInChunks } from "./otlp.ts";
import type { TelemetryContext } from "./context.ts";

/** OpenTelemetry's severity number for each log level. */
const severities = { info: 9, warn: 13, error: 17 };

export function collectorSink({ resource, notice }: TelemetryContext, url: URL): LogSink {
  const exporter = new OTLPLogExporter({ url: url.href });
  const handle = (records: ReadableLogRecord[]): Promise<void> => exportInChunks(exporter, records);
  const queue = new BackgroundQueue({ name: "log records", capacity: 20_000, chunkSize: 512, handle, notice });
  const noop = async (): Promise<void> => {};
  const onEmit = (record: ReadableLogRecord): void => {
    // A record names only its trace, because the id of the run's span is not known yet. OpenTelemetry's protocol allows
    // that, but its SDK requires a span id. So `write` gives a placeholder, which is removed here.
    if (record.spanContext) record.spanContext.spanId = "";
    queue.push(record);
  };
  // A processor here is the SDK's hook for each record, and has nothing to do with a stream's processors.
  const provider = new LoggerProvider({ resource, processors: [{ onEmit, forceFlush: noop, shutdown: noop }] });
  const logger = provider.getLogger("flyball");
  return {
    write({ at, level, message, traceId, fields }) {
      // The trace flag 1 means "sampled".
      const context = traceId
        ? trace.setSpanContext(ROOT_CONTEXT, { traceId, spanId: traceId.slice(0, 16), traceFlags: 1 })
        : ROOT_CONTEXT;
      const attributes = Object.fromEntries(Object.entries(fields ?? {}).filter(([, value]) => value !== undefined));
      const severity = { severityNumber: severities[level], severityText: level };
      logger.emit({ timestamp: at, ...severity, body: message, attributes, context });
    },
    close: () => queue.flush(),
  };
}
