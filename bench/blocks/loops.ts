// Measures loops: an old loop against a young one, the store's size under `keep`, and the rate against DBOS and
// against plain chains. main.ts runs these sections.
import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { connect, open } from "flyball";
import { sql, stopProcess } from "../../test/support/servers.ts";
import { until } from "../../test/support/until.ts";
import { median } from "../median.ts";
import { formatNumber, localPath, newDatabase, onBothStores, report, runTrial } from "../race/harness.ts";
import { scratch, withPostgres } from "../race/harness.ts";
import { withNodes } from "../race/nodes.ts";
import { compare } from "../race/peers.ts";

export const flows = localPath("../blocks/flows.mjs");
/** How many iterations one measurement of a loop's speed takes. */
const span = 2000;

interface Resume {
  resumeMs: number;
  iterationMs: number;
}

/** Waits for the time that the task of the workflow "aging" writes. */
function timeOf(path: string, n: number, attempt: number): Promise<number> {
  const file = `${path}-${n}-${attempt}`;
  return until(`iteration ${n}`, () => (existsSync(file) ? Number(readFileSync(file, "utf8")) : 0), 1_800_000);
}

/** Starts a loop, and kills its node at the iteration `age`. Each call of the result resumes the loop on a new node. */
async function agedLoop(store: string, age: number): Promise<() => Promise<Resume>> {
  const path = join(scratch, crypto.randomUUID());
  await withNodes(async (start) => {
    await start(store, flows);
    const engine = await connect({ store });
    await engine.start("aging", { age, span, path });
    await engine.close();
    await timeOf(path, age, 1);
  });
  return async () => {
    let result = { resumeMs: 0, iterationMs: 0 };
    await withNodes(async (start) => {
      const began = Date.now();
      const node = await start(store, flows);
      const resumed = await timeOf(path, age, 2);
      age += span;
      result = { resumeMs: resumed - began, iterationMs: ((await timeOf(path, age, 1)) - resumed) / span };
      await stopProcess(node, "SIGKILL");
    });
    return result;
  };
}

export function age(): Promise<void> {
  return onBothStores(async (name, newStore) => {
    const resumeOld = await agedLoop(newStore(), 100_000);
    const pairs: [young: Resume, old: Resume][] = [];
    while (pairs.length < 7) pairs.push([await (await agedLoop(newStore(), 100))(), await resumeOld()]);
    for (const [field, what] of [
      ["iterationMs", "an iteration"],
      ["resumeMs", "from a new node's launch to the resumed task"],
    ] as const) {
      const [young, old] = [0, 1].map((side) => formatNumber(median(pairs.map((pair) => pair[side]![field]))));
      const ratio = formatNumber(median(pairs.map(([young, old]) => old[field] / young[field])));
      report(`${name}: ${what}`, `${young} ms at 100, ${old} ms at 100,000: ${ratio} times`);
    }
  });
}

async function storeBytes(store: string): Promise<number> {
  if (!store.startsWith("postgres")) return statSync(store).size;
  const url = new URL(store);
  const schema = url.searchParams.get("schema")!;
  url.search = "";
  // Autovacuum does this about once a minute, which is longer than the benchmark takes.
  await sql(url.href, "VACUUM");
  const [row] = await sql(
    url.href,
    `SELECT sum(pg_total_relation_size(oid)) AS bytes FROM pg_class WHERE relkind = 'r' AND relnamespace = '${schema}'::regnamespace`,
  );
  return Number(row!.bytes);
}

/** Lets one loop run at full speed, with and without `keep`, and measures the store at even intervals. */
export function keep(): Promise<void> {
  return onBothStores(async (name, newStore) => {
    for (const workflow of ["all", "kept"]) {
      const store = newStore();
      const engine = await open({ workflows: [flows], store });
      const run = await engine.start(workflow, Infinity);
      const sizes: string[] = [];
      while (sizes.length < 4) {
        await sleep(8000);
        sizes.push(formatNumber((await storeBytes(store)) / 1e6));
      }
      const { iteration } = (await run.status()).tasks[0]!;
      await engine.close();
      const title = `${name}: every 8 s, ${workflow === "kept" ? "keep: 100" : "no keep"}`;
      report(title, `${sizes.join(", ")} MB after ${formatNumber(iteration!)} iterations`);
    }
  });
}

export function dbos(): Promise<void> {
  return withPostgres((server) =>
    compare("One loop of one task, PostgreSQL", "DBOS", "loop", async () => [
      await runTrial("flyball", { shape: "loop", runs: 1, iterations: 1000, store: await newDatabase(server) }),
      await runTrial("dbos", { shape: "loop", runs: 1, iterations: 1000, store: await newDatabase(server) }),
    ]),
  );
}

export function many(): Promise<void> {
  return onBothStores((name, newStore) =>
    compare(`1,000 loops of 10 iterations, ${name}`, "chains of 10", "loop", async () => [
      await runTrial("flyball", { shape: "loop", store: newStore() }),
      await runTrial("flyball", { shape: "chain", store: newStore() }),
    ]),
  );
}
