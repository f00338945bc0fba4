// Sends spans or log records through an exporter for OTLP, OpenTelemetry's protocol. traces.ts and log-export.ts use
// it.
interface OtlpExporter<T> {
  export(items: T[], done: (result: { error?: Error }) => void): void;
}

const itemsPerRequest = 512;

/** Sends one request at a time, and rejects at the first request that fails. */
export async function exportInChunks<T>(exporter: OtlpExporter<T>, items: readonly T[]): Promise<void> {
  for (let from = 0; from < items.length; from += itemsPerRequest) {
    await new Promise<void>((resolve, reject) =>
      exporter.export(items.slice(from, from + itemsPerRequest), ({ error }) => (error ? reject(error) : resolve())),
    );
  }
}
