// Compares the latency of streams with their plans and with a thread pool. main.ts runs these parts.
import { setTimeout as sleep } from "node:timers/promises";
import { forkJoin, graphCount, randomCase, slots, type TaskShape } from "./graphs.ts";
import { TimedStream, latencyOf, piscina, quantile, rateOf, printRow, withEngine, type ThreadPool } from "./harness.ts";

/** Returns the 95th percentile of the latency of a warm thread pool that runs an item's whole graph in one thread. */
async function poolP95(pool: ThreadPool, tasks: TaskShape[], rate: number): Promise<number> {
  const times = tasks.map(({ ms }) => ms);
  const latencies = Array.from({ length: Math.ceil(rate) }, async (_, item) => {
    await sleep((1000 * item) / rate);
    const began = performance.now();
    await pool.run(times, { name: "whole" });
    return performance.now() - began;
  });
  return quantile(await Promise.all(latencies), 0.95);
}

async function withPool(body: (pool: ThreadPool) => Promise<void>): Promise<void> {
  const pool = piscina(slots);
  await Promise.all(Array.from({ length: 2 * slots }, () => pool.run([100], { name: "whole" })));
  await body(pool).finally(() => pool.destroy());
}

/**
 * Feeds each graph at its rate, and times the items from the source to the consumer. Timing begins once the stream has
 * a plan and has cleared the backlog of its start.
 */
export async function randomGraphs(from = 0, to = graphCount): Promise<void> {
  printRow("graph", "tasks", "asked/s", "got/s", "plan ms", "median ms", "p95 ms", "pool p95", "holds");
  await withPool((pool) =>
    withEngine({ slots }, async (engine) => {
      for (let seed = from; seed < to; seed++) {
        const { tasks, rate } = randomCase(seed);
        const feed = new TimedStream(engine, `graph-${seed}`, { throughput: `${rate}/s` }, rate, () => -1);
        await feed.until(() => feed.stream.status()?.predicted?.throughput === rate && feed.caughtUp);
        await sleep(2000);
        const first = feed.timings.length;
        await feed.until(() => feed.timings.length >= first + Math.max(20, 3 * rate));
        const planMs = 1000 * feed.stream.status()!.predicted!.latency;
        const timings = feed.timings.slice(first);
        await feed.end();
        const [median, p95] = [0.5, 0.95].map((share) => quantile(timings.map(latencyOf), share)) as [number, number];
        const holds = rateOf(timings) >= 0.98 * rate && Math.abs(median - planMs) <= 0.1 * planMs + 3;
        printRow(
          seed,
          tasks.length,
          rate,
          rateOf(timings),
          planMs,
          median,
          p95,
          await poolP95(pool, tasks, rate),
          holds ? "yes" : "NO",
        );
      }
    }),
  );
}

/** Measures a stream's first items, on a new store and before any worker has started. */
export async function coldStart(): Promise<void> {
  printRow("source", "items", "got/s", "median ms", "p95 ms");
  await withEngine({ slots }, async (engine) => {
    const feed = new TimedStream(engine, "fork", { throughput: "15/s" }, 15, () => -1);
    await feed.until(() => feed.timings.length >= 160);
    await feed.end();
    for (const [from, to] of [
      [0, 50],
      [50, 100],
      [100, 160],
    ] as const) {
      const timings = feed.timings.slice(from, to);
      printRow(
        "15/s",
        `${from}-${to - 1}`,
        rateOf(timings),
        ...[0.5, 0.95].map((share) => quantile(timings.map(latencyOf), share)),
      );
    }
  });
  // With a backlog, latency counts from an item's admission, and only the engine knows that time.
  await withEngine({ slots }, async (engine) => {
    const feed = new TimedStream(engine, "fork", { throughput: "15/s" }, Infinity, () => -1);
    await feed.until(() => feed.timings.length >= 160);
    const { throughput, latency } = feed.stream.status()!.measured!;
    await feed.end();
    printRow("backlog", "last 3 s", throughput, 1000 * latency!.median, 1000 * latency!.p95);
  });
  await withPool(async (pool) => printRow("pool", "", 15, "", await poolP95(pool, forkJoin, 15)));
}
