import { setTimeout as sleep } from "node:timers/promises";
import { forkJoin, graphCount, randomCase, slots, type Shape } from "./graphs.ts";
import { Feed, latencyOf, piscina, quantile, rateOf, row, withEngine, type Pool } from "./harness.ts";

/** The 95th percentile of a warm pool that runs the whole graph for each item. */
async function poolP95(pool: Pool, tasks: Shape[], rate: number): Promise<number> {
  const times = tasks.map(({ ms }) => ms);
  const latencies = Array.from({ length: Math.ceil(rate) }, async (_, item) => {
    await sleep((1000 * item) / rate);
    const began = performance.now();
    await pool.run(times, { name: "whole" });
    return performance.now() - began;
  });
  return quantile(await Promise.all(latencies), 0.95);
}

async function withPool(body: (pool: Pool) => Promise<void>): Promise<void> {
  const pool = piscina(slots);
  await Promise.all(Array.from({ length: 2 * slots }, () => pool.run([100], { name: "whole" })));
  await body(pool).finally(() => pool.destroy());
}

/** Each graph is fed at its rate, and timed from the source to the consumer once its plan is in place and
 * the backlog of its start is worked off. */
export async function randomGraphs(from = 0, to = graphCount): Promise<void> {
  row("graph", "tasks", "asked/s", "got/s", "plan ms", "median ms", "p95 ms", "pool p95", "holds");
  await withPool((pool) =>
    withEngine({ slots }, async (engine) => {
      for (let seed = from; seed < to; seed++) {
        const { tasks, rate } = randomCase(seed);
        const feed = new Feed(engine, `graph-${seed}`, { throughput: `${rate}/s` }, rate, () => -1);
        await feed.until(() => feed.stream.status()?.predicted?.throughput === rate && feed.caughtUp);
        await sleep(2000);
        const first = feed.timings.length;
        await feed.until(() => feed.timings.length >= first + Math.max(20, 3 * rate));
        const planMs = 1000 * feed.stream.status()!.predicted!.latency;
        const timings = feed.timings.slice(first);
        await feed.end();
        const [median, p95] = [0.5, 0.95].map((share) => quantile(timings.map(latencyOf), share)) as [number, number];
        const holds = rateOf(timings) >= 0.98 * rate && Math.abs(median - planMs) <= 0.1 * planMs + 3;
        row(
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

/** From a new store and slots that have yet to start. */
export async function coldStart(): Promise<void> {
  row("source", "items", "got/s", "median ms", "p95 ms");
  await withEngine({ slots }, async (engine) => {
    const feed = new Feed(engine, "fork", { throughput: "15/s" }, 15, () => -1);
    await feed.until(() => feed.timings.length >= 160);
    await feed.end();
    for (const [from, to] of [
      [0, 50],
      [50, 100],
      [100, 160],
    ] as const) {
      const timings = feed.timings.slice(from, to);
      row(
        "15/s",
        `${from}-${to - 1}`,
        rateOf(timings),
        ...[0.5, 0.95].map((share) => quantile(timings.map(latencyOf), share)),
      );
    }
  });
  // Behind a backlog only the engine knows when it admitted an item.
  await withEngine({ slots }, async (engine) => {
    const feed = new Feed(engine, "fork", { throughput: "15/s" }, Infinity, () => -1);
    await feed.until(() => feed.timings.length >= 160);
    const { throughput, latency } = feed.stream.status()!.measured!;
    await feed.end();
    row("backlog", "last 3 s", throughput, 1000 * latency!.median, 1000 * latency!.p95);
  });
  await withPool(async (pool) => row("pool", "", 15, "", await poolP95(pool, forkJoin, 15)));
}
