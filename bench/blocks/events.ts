// Measures how long an event takes from `ctx.emit` in a node's worker to `run.events()` in this process, while 100 runs
// each emit 50 events a second.
import { connect } from "flyball";
import { formatNumber, localPath, onBothStores, report } from "../race/harness.ts";
import { cpuMs, withNodes } from "../race/nodes.ts";
import { quantile } from "../streams/harness.ts";

const runCount = 100;
const perSecond = 50;
/** The tasks start during this time, and wait for its end before they emit. */
const warmUpMs = 3000;

/** The same clock as in events-flow.mjs. */
const clock = (): number => Number(process.hrtime.bigint()) / 1e6;

/** Returns the latency of each event, for each reader. */
async function measure(store: string, readersPerRun: number, seconds: number): Promise<number[]> {
  const engine = await connect({ store });
  const [gapMs, count, firstAt] = [1000 / perSecond, perSecond * seconds, clock() + warmUpMs];
  const inputs = Array.from({ length: runCount }, (_, run) => ({
    startAt: firstAt + (run * gapMs) / runCount,
    count,
    gapMs,
  }));
  const runs = await engine.startMany("talker", inputs);
  const latencies: number[] = [];
  const read = async (run: (typeof runs)[number]): Promise<void> => {
    let lastId = 0;
    for await (const { id, value } of run.events()) {
      latencies.push(clock() - (value as { at: number }).at);
      if (id !== ++lastId) throw new Error(`the run ${run.id} gave the event ${id} in place of ${lastId}`);
    }
    if (lastId !== count) throw new Error(`the run ${run.id} gave ${lastId} events of ${count}`);
  };
  try {
    await Promise.all(runs.flatMap((run) => Array.from({ length: readersPerRun }, () => read(run))));
  } finally {
    await engine.close();
  }
  return latencies;
}

export async function benchEvents(seconds = 10): Promise<void> {
  await onBothStores(async (name, newStore) => {
    for (const readersPerRun of [1, 5]) {
      await withNodes(async (start) => {
        const store = newStore();
        const node = await start(store, localPath("../blocks/events-flow.mjs"));
        const cpuBefore = cpuMs(node);
        const latencies = await measure(store, readersPerRun, seconds);
        const [p50, p95, p99] = [0.5, 0.95, 0.99].map((share) => formatNumber(quantile(latencies, share)));
        const cores = formatNumber((cpuMs(node) - cpuBefore) / (1000 * seconds));
        report(
          `${name}: 100 runs emit 50/s each, ${runCount * readersPerRun} readers`,
          `p50 ${p50} ms, p95 ${p95} ms (target 50), p99 ${p99} ms; the node uses ${cores} cores`,
        );
      });
    }
  });
}
