// Measures the shares of ten busy tenants, whose tasks take from 2 to 200 ms. A share is the time for which a tenant's tasks
// ran within a window in which all ten had work waiting.
import { setTimeout as sleep } from "node:timers/promises";
import { formatNumber, onBothStores, report } from "../race/harness.ts";
import { isChosen, now, withEngine, type Engine } from "./support.ts";

const lengthsMs = [2, 3, 5, 10, 20, 30, 50, 100, 150, 200];
const [warmUpMs, windowMs] = [2000, 10_000];

/** `places` is how many tasks run at once at most. The tenants use the `workflows` in turn. */
const contests = {
  "tasks that compute": { workflows: ["computing"], places: 2, nodes: 1 },
  "two workflows that compute": { workflows: ["computing", "computing", "computing", "computing-too"], places: 2, nodes: 1 },
  "tasks that wait": { workflows: ["waiting"], places: 64, nodes: 1 },
  "a limit, two workflows, two nodes": { workflows: ["limited", "limited", "limited-too"], places: 10, nodes: 2 },
};

/** Adds up the part of each task that lies in the window. A tenant's runs begin in about the order of the list. */
async function timeInWindow(runs: Awaited<ReturnType<Engine["startMany"]>>, ms: number, from: number): Promise<number> {
  let total = 0;
  for (const run of runs) {
    if ((await run.status()).state !== "completed") continue;
    const beganAt = (await run.result()) as number;
    total += Math.max(0, Math.min(beganAt + ms, from + windowMs) - Math.max(beganAt, from));
  }
  return total;
}

export function shares(): Promise<void> {
  return onBothStores(async (storeName, newStore) => {
    for (const [name, { workflows, places, nodes }] of Object.entries(contests)) {
      if (!isChosen(`${storeName}: ${name}`)) continue;
      const store = newStore();
      const tenants: Awaited<ReturnType<Engine["startMany"]>>[] = [];
      await withEngine(store, async (engine, startNode) => {
        for (let count = 0; count < nodes; count++) await startNode();
        // Each tenant has one and a half times the work that an even share could finish.
        const workMs = (1.5 * places * (warmUpMs + windowMs)) / lengthsMs.length;
        const starts = lengthsMs.map((ms, index) =>
          engine.startMany(workflows[index % workflows.length]!, Array(Math.ceil(workMs / ms)).fill({ ms }), { tenant: index }),
        );
        tenants.push(...(await Promise.all(starts)));
        const from = now() + warmUpMs;
        await sleep(warmUpMs + windowMs + 500);
        const times = await Promise.all(tenants.map((runs, index) => timeInWindow(runs, lengthsMs[index]!, from)));
        const mean = times.reduce((sum, ms) => sum + ms) / times.length;
        const percents = times.map((ms) => Math.round((100 * ms) / mean));
        const used = formatNumber((mean * times.length) / windowMs);
        report(`${storeName}: ${name}`, `${percents.join(" ")} % of even; ${used} tasks at a time`);
      });
    }
  });
}
