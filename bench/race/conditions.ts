// Flyball against itself: with more runs, a long history, a slow disk, and each of its layers taken out.
import assert from "node:assert/strict";
import { connect } from "flyball";
import { openStore } from "../../src/store/store.ts";
import { sql } from "../../test/support/servers.ts";
import { execSqlite } from "../../test/support/sqlite.ts";
import { fillRuns } from "../ui/fill.ts";
import { median } from "../median.ts";
import { contest, figure, onBothStores, postgresStore, report, sqliteStore, withPostgres, type Heat } from "./arena.ts";
import { residentBytes, withNodes } from "./nodes.ts";

const layers = [
  "the cache of live runs",
  "the run's data in its start event",
  "stepping in the commit that ends a task",
  "claiming in the commit that stores a job",
  "reporting brief tasks together",
  "sharing a commit among tasks",
];

/** The two take turns, and each figure is the median of the heats. */
async function against(what: string, plain: () => Heat, changed: () => Heat, heats = 3): Promise<void> {
  const pairs: [number, number][] = [];
  while (pairs.length < heats) pairs.push([await contest("flyball", plain()), await contest("flyball", changed())]);
  const share = median(pairs.map(([before, after]) => after / before));
  report(what, `${figure(100 * share)}% of the rate`);
}

/** Each run has an input and ten results. */
async function fillHistory(store: string, runs: number): Promise<void> {
  await (await openStore(store)).close();
  await fillRuns(store, runs);
  const steps = Array.from({ length: 11 }, (_, step) => `SELECT ${step} AS step`).join(" UNION ALL ");
  const tasks = (
    prefix: string,
  ): string => `INSERT INTO ${prefix}tasks (run, step, part, state, attempt, round, size, value, ms, at)
    SELECT key, step, -1, 'done', 1, 0, 0, output, 0.01, ended_at FROM ${prefix}runs CROSS JOIN (${steps}) steps`;
  if (!store.startsWith("postgres")) return execSqlite(store, tasks(""));
  const prefix = `${new URL(store).searchParams.get("schema")}.`;
  await sql(store, `${tasks(prefix)} ORDER BY key, step; ALTER TABLE ${prefix}runs ALTER key RESTART ${runs + 1}`);
  for (const chore of [`VACUUM ANALYZE ${prefix}tasks`, "CHECKPOINT"]) await sql(store, chore);
}

export function scale(): Promise<void> {
  return onBothStores(async (name, store) => {
    const plain = (): Heat => ({ shape: "parallel", store: store() });
    await against(`Ten times the runs, ${name}`, plain, () => ({ ...plain(), runs: 10_000, rounds: 1 }));
    const full = store();
    await fillHistory(full, 1_000_000);
    await against(`Behind a million finished runs, ${name}`, plain, () => ({ shape: "parallel", store: full }));
  });
}

/** Of a node alone, since a caller holds a handle and a result for each run. */
export function memory(): Promise<void> {
  return onBothStores((name, newStore) =>
    withNodes(async (start) => {
      const store = newStore();
      const [node, client] = [await start(store), await connect({ store })];
      // V8 takes some seconds of work to grow its heap to the size that it then keeps.
      for (const [count, times] of [
        [1000, 1],
        [1000, 10],
        [10_000, 1],
        [100_000, 1],
      ] as const) {
        for (let time = 0; time < times; time++) {
          const runs = await client.startMany("parallel", Array(count).fill(0));
          assert.deepEqual(await Promise.all(runs.map((run) => run.result())), Array(count).fill(Array(10).fill(1)));
        }
        const peak = `the node peaks at ${figure(residentBytes(node, true) / 1e6)} MB`;
        report(`${count.toLocaleString("en")} runs at once${times > 1 ? `, ${times} times over` : ""}, ${name}`, peak);
      }
      await client.close();
    }),
  );
}

export function without(): Promise<void> {
  return onBothStores(async (name, store) => {
    const plain = (): Heat => ({ shape: "chain", store: store() });
    for (const layer of layers) {
      // One task for each commit would take a minute at the full size.
      const size = layer === layers.at(-1) ? { runs: 100, rounds: 1 } : {};
      await against(`Chains without ${layer}, ${name}`, plain, () => ({ ...plain(), ...size, without: layer }), 1);
    }
  });
}

/** PostgreSQL waits before each flush for Flyball and DBOS alike. */
export async function slow(): Promise<void> {
  const show = async (what: string, who: "flyball" | "dbos", heat: () => Omit<Heat, "shape">): Promise<void> => {
    const [rate, ms] = [
      await contest(who, { ...heat(), shape: "parallel" }),
      await contest(who, { ...heat(), shape: "three" }),
    ];
    report(`2 ms more for each commit, ${what}`, `${figure(rate)} tasks/s, a chain of 3 in ${figure(ms)} ms`);
  };
  await show("SQLite", "flyball", () => ({ store: sqliteStore(), without: "a quick disk" }));
  await withPostgres(
    async (server) => {
      await show("PostgreSQL", "flyball", () => ({ store: postgresStore(server) }));
      await show("DBOS", "dbos", () => ({ store: server.url, rounds: 1 }));
    },
    ["commit_delay=2000", "commit_siblings=0"],
  );
}
