// Times `retryAll` on 10,000 failed runs: the call, and the time until all have completed. main.ts runs it.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { open, type Engine, type RunFilter } from "flyball";
import { median } from "../median.ts";
import { formatNumber, localPath, onBothStores, report, scratch } from "../race/harness.ts";

const runs = 10_000;
const rounds = 3;

async function hasRun(engine: Engine, filter: RunFilter): Promise<boolean> {
  return !(await engine.runs(filter).next()).done;
}

async function untilAllEnded(engine: Engine): Promise<void> {
  while (await hasRun(engine, { state: ["running", "failing"] })) await sleep(50);
}

async function timeRetry(store: string): Promise<[callMs: number, totalMs: number]> {
  const repaired = join(scratch, crypto.randomUUID());
  const engine = await open({ workflows: [localPath("../managing/flows.mjs")], store });
  await engine.startMany("order", Array<string>(runs).fill(repaired), { tenant: "acme", tags: { region: "eu" } });
  await untilAllEnded(engine);
  writeFileSync(repaired, "");
  const began = performance.now();
  const { retried } = await engine.retryAll({ tags: { region: "eu" }, error: "gateway" });
  const callMs = performance.now() - began;
  await untilAllEnded(engine);
  const totalMs = performance.now() - began;
  assert.equal(retried, runs);
  assert(!(await hasRun(engine, { state: "failed" })));
  await engine.close();
  return [callMs, totalMs];
}

export function retry(): Promise<void> {
  return onBothStores(async (name, newStore) => {
    const times: [number, number][] = [];
    while (times.length < rounds) times.push(await timeRetry(newStore()));
    for (const [index, what] of ["the call of retryAll", "until all have completed"].entries()) {
      const all = times.map((pair) => pair[index]!);
      report(`${name}: ${what}`, `${formatNumber(median(all))} ms, at worst ${formatNumber(Math.max(...all))}`);
    }
  });
}
