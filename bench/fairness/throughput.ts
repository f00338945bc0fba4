// Measures what many tenants cost: 30,000 runs of three trivial tasks with no tenant, and then spread over 10,000 tenants.
// The runs are stored first, and the time is from the start of a node to the end of the last run.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "flyball";
import { stopProcess } from "../../test/support/servers.ts";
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
    const engine = await connect({ store });
    // A node stores the workflow's graph, which a client needs to start runs.
    await stopProcess(await start(store), "SIGTERM");
    const starts = Array.from({ length: runCount }, (_, index) =>
      engine.start("three", index, { tenant: tenantOf(index) }),
    );
    const runs = await Promise.all(starts);
    await start(store);
    const began = performance.now();
    while (!(await engine.runs({ state: "running" })[Symbol.asyncIterator]().next()).done) await sleep(100);
    seconds = (performance.now() - began) / 1000;
    const outputs = await Promise.all(runs.map((run) => run.result()));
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
