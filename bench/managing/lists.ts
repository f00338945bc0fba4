// Times the first 50 statuses of `engine.runs` among a million runs. main.ts runs it.
import { connect, type Engine, type RunFilter } from "flyball";
import { median } from "../median.ts";
import { formatNumber, onBothStores, report } from "../race/harness.ts";
import { fillLabels, fillRuns } from "../ui/fill.ts";

const runs = 1_000_000;
const pageRuns = 50;
const tries = 7;

/** `fillLabels` says how common each label is. */
const filters: [what: string, filter: RunFilter][] = [
  ["a rare tag", { tags: { account: "a77" } }],
  ["a common tag", { tags: { region: "eu" } }],
  ["a tag of only the oldest runs", { tags: { source: "legacy" } }],
  ["a tag that no run has", { tags: { region: "mars" } }],
  ["a rare and a common tag", { tags: { region: "eu", account: "a77" } }],
  ["two common tags", { tags: { region: "us", plan: "pro" } }],
  ["a common tag, a common state", { tags: { region: "eu" }, state: "failed" }],
  ["a common tag, a rare state", { tags: { region: "us" }, state: "cancelled" }],
  ["a common tag, a small tenant", { tags: { region: "eu" }, tenant: "t5" }],
  ["a rare tag, a large tenant", { tags: { account: "a77" }, tenant: "big" }],
  ["an old tag and a state that never meet", { tags: { source: "legacy" }, state: "failed" }],
  ["tags of 10% and 50% that never meet", { tags: { region: "eu", plan: "pro" } }],
  ["a tag of 50%, a tenant of 40%, never meet", { tags: { region: "eu" }, tenant: "big" }],
];

async function firstPage(engine: Engine, filter: RunFilter): Promise<number> {
  const ids: string[] = [];
  for await (const { id } of engine.runs(filter)) if (ids.push(id) === pageRuns) break;
  return ids.length;
}

export async function timeLists(name: string, store: string): Promise<void> {
  const engine = await connect({ store });
  for (const [what, filter] of filters) {
    const times: number[] = [];
    let found = 0;
    while (times.length < tries) {
      const began = performance.now();
      found = await firstPage(engine, filter);
      times.push(performance.now() - began);
    }
    report(
      `${name}: ${what}`,
      `${formatNumber(median(times))} ms, at worst ${formatNumber(Math.max(...times))}; ${found} runs`,
    );
  }
  await engine.close();
}

export function lists(): Promise<void> {
  return onBothStores(async (name, newStore) => {
    const store = newStore();
    await (await connect({ store })).close();
    await fillRuns(store, runs);
    await fillLabels(store, runs);
    await timeLists(name, store);
  });
}
