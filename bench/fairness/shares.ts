// Measures the shares of ten busy tenants, whose tasks take from 2 to 200 ms. A share is the time for which a tenant's tasks
// ran within a window in which all ten had work waiting.
import { setTimeout as sleep } from "node:timers/promises";
import { stopProcess } from "../../test/support/servers.ts";
import { formatNumber, onBothStores, report } from "../race/harness.ts";
import { isChosen, now, withEngine, type Engine } from "./support.ts";

const lengthsMs = [2, 4, 7, 10, 20, 30, 50, 100, 150, 200];
const [warmUpMs, windowMs] = [2000, 10_000];

/** `places` is how many tasks run at once at most. The tenants use the `workflows` in turn. */
const contests = {
  "tasks that compute": { workflows: ["computing"], places: 2, nodes: 1 },
  "two workflows that compute": {
    workflows: ["computing", "computing", "computing", "computing-too"],
    places: 2,
    nodes: 1,
  },
  "tasks that wait": { workflows: ["waiting"], places: 32, nodes: 1 },
  "a limit, two workflows, two nodes": { workflows: ["limited", "limited", "limited-too"], places: 10, nodes: 2 },
};

/** Adds up the part of each task that lies in the window. */
async function timeInWindow(engine: Engine, tenant: number, from: number): Promise<number> {
  const results: Promise<unknown>[] = [];
  for await (const { id, workflow } of engine.runs({ tenant, state: "completed" }))
    results.push(engine.run(workflow, id).result());
  const spans = (await Promise.all(results)) as [beganAt: number, endedAt: number][];
  return spans.reduce(
    (sum, [began, ended]) => sum + Math.max(0, Math.min(ended, from + windowMs) - Math.max(began, from)),
    0,
  );
}

export function shares(): Promise<void> {
  return onBothStores(async (storeName, newStore) => {
    for (const [name, { workflows, places, nodes }] of Object.entries(contests)) {
      if (!isChosen(`${storeName}: ${name}`)) continue;
      const store = newStore();
      await withEngine(store, async (engine, startNode) => {
        const started = await Promise.all(Array.from({ length: nodes }, () => startNode(workflows[0]!)));
        // Each tenant has one and a half times the work that an even share could finish.
        const workMs = (1.5 * places * (warmUpMs + windowMs)) / lengthsMs.length;
        const starts = lengthsMs.map((ms, index) =>
          engine.startMany(workflows[index % workflows.length]!, Array(Math.ceil(workMs / ms)).fill({ ms }), {
            tenant: index,
          }),
        );
        await Promise.all(starts);
        const from = now() + warmUpMs;
        await sleep(warmUpMs + windowMs + 500);
        await Promise.all(started.map((node) => stopProcess(node, "SIGKILL")));
        const times = await Promise.all(lengthsMs.map((_, tenant) => timeInWindow(engine, tenant, from)));
        const mean = times.reduce((sum, ms) => sum + ms) / times.length;
        const percents = times.map((ms) => Math.round((100 * ms) / mean));
        const used = formatNumber((mean * times.length) / windowMs);
        report(`${storeName}: ${name}`, `${percents.join(" ")} % of even; ${used} tasks at a time`);
      });
    }
  });
}
