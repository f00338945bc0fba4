// Compares the throughput of streams with a thread pool and with runs, and watches the stream owner's memory over a
// million items. main.ts runs these parts.
import { availableParallelism } from "node:os";
import type { Engine } from "flyball";
import { compute } from "./graphs.ts";
import { piscina, quantile, printRow, withEngine } from "./harness.ts";

const cores = availableParallelism();

async function perSecond(count: number, work: () => Promise<unknown>): Promise<number> {
  const began = performance.now();
  await work();
  return (1000 * count) / (performance.now() - began);
}

async function drain(engine: Engine, name: string, inputs: Iterable<unknown>): Promise<void> {
  for await (const { error } of engine.stream(name, inputs)) if (error) throw error;
}

export function roundsFor(ms: number): number {
  compute(1, 1e7);
  const began = performance.now();
  compute(1, 3e7);
  return Math.round((3e7 * ms) / (performance.now() - began));
}

/** Each item has three tasks. The pool gets the best of several settings, and both sides are warmed up. */
export async function againstPool(...sizes: number[]): Promise<void> {
  printRow("item ms", "stream/s", "Piscina/s", "threads", "batch", "ratio");
  await withEngine({}, async (engine) => {
    for (const itemMs of sizes.length > 0 ? sizes : [30, 5, 1]) {
      const rounds = roundsFor(itemMs / 3);
      const items = Array.from({ length: Math.round((2500 * cores) / itemMs) }, (_, seed) => ({ seed, rounds }));
      const pooled = async (threads: number, batch: number, some: typeof items): Promise<number> => {
        const pool = piscina(threads, 2);
        const run = (all: typeof items): Promise<unknown> =>
          Promise.all(
            Array.from({ length: Math.ceil(all.length / batch) }, (_, at) =>
              pool.run(all.slice(at * batch, (at + 1) * batch), { name: "crunch" }),
            ),
          );
        await run(some.slice(0, 8 * threads * batch));
        return perSecond(some.length, () => run(some)).finally(() => pool.destroy());
      };
      let best = { threads: cores, batch: 1, rate: 0 };
      for (const threads of [cores, cores + 1]) {
        for (const batch of new Set([1, Math.ceil(10 / itemMs), Math.ceil(50 / itemMs)])) {
          const rate = await pooled(threads, batch, items.slice(0, items.length / 4));
          if (rate > best.rate) best = { threads, batch, rate };
        }
      }
      await drain(engine, "crunch", items.slice(0, items.length / 2));
      const [ours, theirs]: [number[], number[]] = [[], []];
      for (let round = 0; round < 3; round++) {
        ours.push(await perSecond(items.length, () => drain(engine, "crunch", items)));
        theirs.push(await pooled(best.threads, best.batch, items));
      }
      const [stream, pool] = [quantile(ours, 0.5), quantile(theirs, 0.5)];
      printRow(itemMs, stream, pool, best.threads, best.batch, stream / pool);
    }
  });
}

/** Sends the same inputs through ten empty tasks, alternately as a stream and as runs, each time on a new engine. */
export async function againstRuns(...counts: number[]): Promise<void> {
  printRow("items", "stream/s", "runs/s", "ratio");
  for (const count of counts.length > 0 ? counts : [1000, 5000, 30_000]) {
    const inputs = Array.from({ length: count }, (_, item) => item);
    const asRuns = async (engine: Engine): Promise<unknown> =>
      Promise.all((await engine.startMany("chain", inputs)).map((run) => run.result()));
    const [streamed, run]: [number[], number[]] = [[], []];
    for (let round = 0; round < 3; round++) {
      streamed.push(await withEngine({}, (engine) => perSecond(count, () => drain(engine, "chain", inputs))));
      run.push(await withEngine({}, (engine) => perSecond(count, () => asRuns(engine))));
    }
    const [stream, runs] = [quantile(streamed, 0.5), quantile(run, 0.5)];
    printRow(count, stream, runs, stream / runs);
  }
}

export async function million(): Promise<void> {
  printRow("item", "seconds", "owner MiB");
  const inputs = function* (): Generator<number> {
    for (let item = 0; item < 1e6; item++) yield item;
  };
  const began = performance.now();
  await withEngine({}, async (engine) => {
    for await (const { item } of engine.stream("chain", inputs())) {
      if (item === 0 || (item + 1) % 2e5 === 0)
        printRow(String(item + 1), (performance.now() - began) / 1000, process.memoryUsage.rss() / 2 ** 20);
    }
  });
}
