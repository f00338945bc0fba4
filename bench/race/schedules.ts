// Benchmarks of 100,000 schedules: how fast they are set and started, and what they cost while none is due. main.ts runs
// them.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { connect, type Engine } from "flyball";
import { openStore } from "../../src/store/store.ts";
import { formatNumber, onBothStores, report } from "./harness.ts";
import { cpuMs, residentBytes, withNodes } from "./nodes.ts";

const count = 100_000;
const zones = ["UTC", "Europe/Zurich", "America/New_York", "Asia/Tokyo"];

function monthsAway(index: number): string {
  return `${index % 60} ${index % 24} 1 ${((new Date().getUTCMonth() + 2) % 12) + 1} *`;
}

/** Sets the first `total` schedules, `together` at a time, and returns the calls per second. */
async function setAll(
  client: Engine,
  cronOf: (index: number) => string,
  total = count,
  together = 1000,
): Promise<number> {
  const began = performance.now();
  const set = (index: number): Promise<void> =>
    client.schedules.set(`s${index}`, "nothing", { cron: cronOf(index), timezone: zones[index % 4], input: { index } });
  for (let from = 0; from < total; from += together)
    await Promise.all(Array.from({ length: together }, (_, index) => set(from + index)));
  return (1000 * total) / (performance.now() - began);
}

/** Measures `set`, and then how long a node takes to start a run for each schedule when all are due. */
export function schedules(): Promise<void> {
  return onBothStores((name, newStore) =>
    withNodes(async (start) => {
      const location = newStore();
      const node = await start(location);
      const [client, store] = [await connect({ store: location }), await openStore(location)];
      const single = await setAll(client, monthsAway, 500, 1);
      const [together, again] = [await setAll(client, monthsAway, 20_000), await setAll(client, monthsAway, 20_000)];
      const rates = `${formatNumber(single)}/s one by one, ${formatNumber(together)}/s 1,000 at a time`;
      report(`schedules.set, ${name}`, `${rates}, ${formatNumber(again)}/s unchanged`);

      // The time must leave room for setting them all. Every zone in use has the same minutes and seconds.
      const due = new Date(1000 * Math.ceil(Date.now() / 1000 + (1.2 * count) / together + 1));
      await setAll(client, () => `${due.getUTCSeconds()} ${due.getUTCMinutes()} * * * *`);
      assert.ok(Date.now() < due.getTime(), "the schedules were set too slowly");
      // Runs are numbered in order.
      while (((await store.history.runs({}, 1))[0]?.key ?? 0) < count) await sleep(100);
      const seconds = (Date.now() - due.getTime()) / 1000;
      const megabytes = residentBytes(node, true) / 1e6;
      node.kill("SIGKILL");
      const counts = Object.values(await store.history.runCounts({}));
      assert.equal(
        counts.reduce((sum, one) => sum + one),
        count,
      );
      report(
        `100,000 schedules that are due together, ${name}`,
        `all have a run after ${formatNumber(seconds)} s; the node peaks at ${formatNumber(megabytes)} MB`,
      );
      await Promise.all([client.close(), store.close()]);
    }),
  );
}

/** Compares a node whose schedules are months away with one that has none. They run together, so both get the same noise. */
export function idleSchedules(): Promise<void> {
  const windowMs = 20_000;
  return onBothStores((name, newStore) =>
    withNodes(async (start) => {
      const stores = [newStore(), newStore()];
      const nodes = await Promise.all(stores.map((store) => start(store)));
      const client = await connect({ store: stores[0] });
      await setAll(client, monthsAway);
      await client.close();
      await sleep(10_000);
      const before = nodes.map(cpuMs);
      await sleep(windowMs);
      const [crowded, empty] = nodes.map((node, index) =>
        formatNumber((100 * (cpuMs(node) - before[index]!)) / windowMs),
      );
      report(`An idle node with 100,000 schedules, ${name}`, `${crowded}% of a core, and ${empty}% with none`);
    }),
  );
}
