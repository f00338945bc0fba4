// Benchmarks of runs that wait: how late a timer fires, and what many waiting runs cost. main.ts runs them.
import assert from "node:assert/strict";
import { connect, type Engine } from "flyball";
import { openStore } from "../../src/store/store.ts";
import { until } from "../../test/support/until.ts";
import { median } from "../median.ts";
import { formatNumber, onBothStores, report } from "./harness.ts";
import { residentBytes, withNodes } from "./nodes.ts";

/** Measures the time from when a sleep is due until the next task starts. */
export function timers(): Promise<void> {
  return onBothStores((name, newStore) =>
    withNodes(async (start) => {
      const store = newStore();
      await start(store);
      const client = await connect({ store });
      const late: number[] = [];
      for (let round = 0; round < 20; round++) {
        const at = Date.now() + 100 + 13 * round;
        late.push(((await (await client.start("alarm", new Date(at))).result()) as number) - at);
      }
      report(
        `A timer on an idle engine, ${name}`,
        `${median(late)} ms late in the median, ${Math.max(...late)} ms at most`,
      );
      await client.close();
    }),
  );
}

async function chainsPerSecond(client: Engine): Promise<number> {
  const began = performance.now();
  const runs = await client.startMany("chain", Array(1000).fill(0));
  assert.deepEqual(await Promise.all(runs.map((run) => run.result())), Array(1000).fill(10));
  return 1e6 / (performance.now() - began);
}

/** Compares a store that holds 100,000 waiting runs with an empty one. They alternate, so both get the same noise. */
export function sleepers(): Promise<void> {
  return onBothStores((name, newStore) =>
    withNodes(async (start) => {
      const stores = [newStore(), newStore()];
      const [node] = [await start(stores[0]!), await start(stores[1]!)];
      const [crowded, empty] = (await Promise.all(stores.map((store) => connect({ store })))) as [Engine, Engine];
      const store = await openStore(stores[0]!);
      await crowded.startMany("sleeper", Array(50_000).fill("1d"));
      await crowded.startMany("waiter", Array(50_000).fill(null));
      await until("all to wait", async () => (await store.history.poolCounts(0)).events === 0);
      const megabytes = residentBytes(node, true) / 1e6;
      const ratios: number[] = [];
      for (let round = -5; round < 21; round++) {
        const ratio = (await chainsPerSecond(crowded)) / (await chainsPerSecond(empty));
        if (round >= 0) ratios.push(ratio);
      }
      report(
        `100,000 runs that sleep or wait, ${name}`,
        `the node peaks at ${formatNumber(megabytes)} MB; other work goes at ${formatNumber(100 * median(ratios))}% of its rate`,
      );
      await Promise.all([crowded.close(), empty.close(), store.close()]);
    }),
  );
}
