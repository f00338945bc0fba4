// This release on a store that a later release has migrated, as during a rolling upgrade.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { formatVersion } from "../../src/store/driver.ts";
import { ownIdentity } from "../../src/store/process-identity.ts";
import { functions } from "../../src/store/postgres/functions/commit.ts";
import { functionPrefix, withVersionedNames } from "../../src/store/postgres/names.ts";
import { openStore } from "../../src/store/store.ts";
import { outcomes } from "../streams/support.ts";
import { describeWith, postgres, slow } from "../support/needs.ts";
import { root } from "../support/project.ts";
import { sql } from "../support/servers.ts";
import { until } from "../support/until.ts";
import { describeBackends, postgresBackend, storedKey } from "./support.ts";

const flows = `
  const child = workflow("child", (flow, n) => flow.task("large", { n }, ({ n }, ctx) => (ctx.log("a line"), note(ctx.idempotencyKey), "x".repeat(3000 * n))));
  export const all = workflow("all", (flow, input) => {
    const text = flow.call("child", child, input.get("size"));
    const parts = flow.map("parts", input.get("list"), { text }, (n, { text }) => n + text.length, { limit: { name: "l", rate: "100/s" } });
    return [parts, flow.signal("go", { after: [flow.sleep("nap", 1)] })];
  });
  export const sums = workflow("sums", (flow, n) => flow.scan("sum", { n }, 0, (sum, { n }) => ({ state: sum + n, output: sum + n })));`;

test("every INSERT names its columns", () => {
  const folder = join(root, "src/store");
  const sources = readdirSync(folder, { recursive: true }).filter((name) => name.endsWith(".ts"));
  // The columns follow the table's name, either in place or in a variable.
  const unnamed = /INSERT (OR \w+ )?INTO [\w.]+( AS \w+)?\s+(VALUES|SELECT)/g;
  expect(sources.flatMap((name) => readFileSync(join(folder, name), "utf8").match(unnamed) ?? [])).toEqual([]);
});

describeBackends("a store that a later release has migrated", (backend) => {
  test("goes on working with a new column in every table", slow, async () => {
    const p = await backend.restore(0);
    p.flow(flows);
    const engine = await p.open({ slots: 1 });
    const input = { size: 1, list: [1, 2, 3], padding: "x".repeat(3000) };
    const work = async (id) => {
      const run = await engine.start("all", input, { id });
      await run.signal("go", "yes");
      expect(await run.result()).toEqual([[3001, 3002, 3003], "yes"]);
    };
    await work("before");

    for (const { name } of await backend.query(p.store, backend.tables))
      await backend.query(p.store, `ALTER TABLE flyball.${name} ADD COLUMN added text NOT NULL DEFAULT 'new'`);
    await backend.query(p.store, `INSERT INTO flyball.migrations (number) VALUES (${formatVersion + 1})`);

    await work("after");
    const [{ salt }] = await engine.store.runs.get(["after"]);
    expect([salt, p.journal()[1]]).toEqual([expect.any(String), storedKey("child", "after~child", "large", -1, salt)]);
    const cancelled = await engine.start("all", input);
    await until("the map", async () => (await cancelled.status()).tasks.some(({ parts }) => parts?.done === 3));
    await cancelled.cancel();
    await expect(cancelled.result()).rejects.toThrow("cancelled");
    expect(await outcomes(engine.stream("sums", [1, 2, 3]))).toEqual([1, 3, 6]);
    expect((await p.cli(["prune", "--older-than", "0s"])).code).toBe(0);
    expect(await backend.query(p.store, "SELECT id FROM flyball.runs")).toEqual([]);
    expect(await backend.query(p.store, "SELECT id FROM flyball.streams")).toEqual([]);
  });

  test("stops its nodes and takes no new ones once their format is too old", async () => {
    const { store: location } = await backend.restore(0);
    const store = await openStore(location);
    const info = { ...ownIdentity(), slots: 1, labels: [], graphs: [] };
    try {
      await store.cluster.join(1, 0, info);
      expect(await store.cluster.renewLease(1, {})).toBe(true);
      await backend.setOldestFormat(location, formatVersion + 1);
      const tooOld = `has format ${formatVersion + 1}, from a newer Flyball`;
      await expect(store.cluster.renewLease(1, {})).rejects.toThrow(tooOld);
      await expect(store.cluster.join(2, 0, info)).rejects.toThrow(tooOld);
      expect(await backend.query(location, "SELECT lease FROM flyball.batches WHERE lease = 2")).toEqual([]);
    } finally {
      await store.close();
    }
  });
});

describeWith(postgres, "PostgreSQL's functions", () => {
  test("are installed beside those of another release, which stay", async () => {
    const { store: location } = await postgresBackend.restore(0);
    await (await openStore(location)).close();
    const names = async () =>
      (await sql(location, "SELECT proname FROM pg_proc WHERE proname LIKE '%commit_batch' ORDER BY oid")).map(
        ({ proname }) => proname,
      );
    const own = withVersionedNames(functions.join(";\n"));
    await sql(location, own.replaceAll(functionPrefix, "v00000000_"));
    const drops = [...own.matchAll(/CREATE (FUNCTION|TYPE) ([\w.]+)/g)].map(
      ([, kind, name]) => `DROP ${kind} IF EXISTS ${name} CASCADE`,
    );
    await sql(location, drops.join(";"));
    expect(await names()).toEqual(["v00000000_commit_batch"]);

    await (await openStore(location)).close();
    expect(await names()).toEqual(["v00000000_commit_batch", `${functionPrefix}commit_batch`]);
  });
});
