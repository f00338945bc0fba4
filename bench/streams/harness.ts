// What the stream benchmarks share: a new engine, a Piscina pool to compare with, and a stream that times its items.
import { mkdtempSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { open, type Engine, type OpenOptions, type Stream, type StreamOptions } from "flyball";

export const workFile = fileURLToPath(new URL("work.ts", import.meta.url));

/** Runs `body` with an engine on a new SQLite store, which has no task profiles yet. */
export async function withEngine<T>(
  options: Partial<OpenOptions>,
  body: (engine: Engine, store: string) => Promise<T>,
): Promise<T> {
  const folder = mkdtempSync(join(tmpdir(), "flyball-bench-"));
  const store = join(folder, "store.db");
  const engine = await open({ workflows: [workFile], store, drain: 0, ...options });
  try {
    return await body(engine, store);
  } finally {
    await engine.close();
    rmSync(folder, { recursive: true });
  }
}

export interface ThreadPool {
  run(task: unknown, options: { name: string }): Promise<unknown>;
  destroy(): Promise<void>;
}

export function piscina(threads: number, concurrentTasksPerWorker = 1): ThreadPool {
  const { Piscina } = createRequire(new URL("../peers/package.json", import.meta.url))("piscina") as {
    Piscina: new (options: object) => ThreadPool;
  };
  const filename = new URL("pool-worker.mjs", import.meta.url).href;
  return new Piscina({ filename, minThreads: threads, maxThreads: threads, concurrentTasksPerWorker });
}

export function quantile(values: readonly number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(share * values.length))]!;
}

/** An item's latency as a user sees it: from when the source was due to yield the item, until its result. */
export interface Timing {
  dueAt: number;
  endedAt: number;
}

export const latencyOf = ({ dueAt, endedAt }: Timing): number => endedAt - dueAt;

export function rateOf(timings: readonly Timing[]): number {
  return (1000 * (timings.length - 1)) / (timings.at(-1)!.endedAt - timings[0]!.endedAt);
}

/** A stream whose source yields `rate` items per second. With a rate of Infinity, the source always has a backlog. */
export class TimedStream {
  readonly stream: Stream;
  readonly timings: Timing[] = [];
  readonly done: Promise<void>;
  readonly #due: number[] = [];

  constructor(engine: Engine, name: string, options: StreamOptions, rate: number, input: () => unknown) {
    const due = this.#due;
    const source = async function* (): AsyncGenerator<unknown> {
      for (let dueAt = performance.now(); ; dueAt += 1000 / rate) {
        if (dueAt > performance.now()) await sleep(dueAt - performance.now());
        due.push(Math.min(dueAt, performance.now()));
        yield input();
      }
    };
    const stream = (this.stream = engine.stream(name, source(), options));
    this.done = (async () => {
      for await (const { item, error } of stream) {
        if (error) throw error;
        this.timings.push({ dueAt: due[item]!, endedAt: performance.now() });
      }
    })();
  }

  /** Whether the stream has admitted every item that the source has yielded. */
  get caughtUp(): boolean {
    return this.#due.length === this.timings.length + this.stream.status()!.items.inFlight;
  }

  async until(condition: () => unknown): Promise<void> {
    while (!condition()) await Promise.race([sleep(20), this.done]);
  }

  async end(): Promise<void> {
    await this.stream.stop();
    await this.done;
  }
}

export function printRow(...cells: (string | number)[]): void {
  console.log(
    cells
      .map((waitCell) =>
        (typeof waitCell === "number" ? String(Number(waitCell.toPrecision(3))) : waitCell).padStart(11),
      )
      .join(""),
  );
}
