// Measures what many tenants cost: 30,000 runs of three trivial tasks with no tenant, and then spread over 10,000 tenants.
// Each run is started by a call of its own, and the time is from the first call to the last result.
import assert from "node:assert/strict";
import { connect } from "flyball";
import { median } from "../median.ts";
import { formatNumber, onBothStores, report } from "../race/harness.ts";
import { withNodes } from "../race/nodes.ts";
import { isChosen } from "./support.ts";

const [runCount, tenantCount] = [30_000, 10_000];

const spreads: Record<string, (index: number) => number | undefined> = {
  "no tenant": () => undefined,
  "one tenant after another": (index) => Math.floor((index * tenantCount) / runCount),
  "the tenants mixed": (index) => index % tenantCount,
};

async function tasksPerSecond(store: string, tenantOf: (index: number) => number | undefined): Promise<number> {
  let seconds = 0;
  await withNodes(async (start) => {
    await start(store);
    const engine = await connect({ store });
    await (await engine.start("three", 0)).result();
    const began = performance.now();
    const starts = Array.from({ length: runCount }, (_, index) => engine.start("three", index, { tenant: tenantOf(index) }));
    const outputs = await Promise.all((await Promise.all(starts)).map((run) => run.result()));
    seconds = (performance.now() - began) / 1000;
    await engine.close();
    assert(outputs.every((output, index) => output === index + 3));
  });
  return (3 * runCount) / seconds;
}

export function throughput(): Promise<void> {
  return onBothStores(async (storeName, newStore) => {
    if (!isChosen(storeName)) return;
    const rounds: number[][] = [];
    while (rounds.length < Number(process.env.ROUNDS ?? 3)) {
      const rates: number[] = [];
      for (const tenantOf of Object.values(spreads)) rates.push(await tasksPerSecond(newStore(), tenantOf));
      rounds.push(rates);
    }
    Object.keys(spreads).forEach((name, index) => {
      const rate = formatNumber(median(rounds.map((rates) => rates[index]!)));
      const percent = formatNumber(median(rounds.map((rates) => (100 * rates[index]!) / rates[0]!)));
      report(`${storeName}: ${name}`, `${rate} tasks/s, ${percent}%`);
    });
  });
}
