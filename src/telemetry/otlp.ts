interface OtlpExporter<T> {
  export(items: T[], done: (result: { error?: Error }) => void): void;
}

const itemsPerRequest = 512;

/** Sends the items a request at a time, and rejects if the collector takes no more. */
export async function exportInChunks<T>(exporter: OtlpExporter<T>, items: readonly T[]): Promise<void> {
  for (let from = 0; from < items.length; from += itemsPerRequest) {
    await new Promise<void>((resolve, reject) =>
      exporter.export(items.slice(from, from + itemsPerRequest), ({ error }) => (error ? reject(error) : resolve())),
    );
  }
}
