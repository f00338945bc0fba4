// Migrating a store of format 1. soak/upgrade.soak.ts does the same beside real processes of Flyball 0.1.0.
import { randomBytes } from "node:crypto";
import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { listUnsettled } from "../../src/client/unsettled.ts";
import { emptyChanges } from "../../src/store/batch.ts";
import { formatVersion } from "../../src/store/driver.ts";
import { ownIdentity } from "../../src/store/process-identity.ts";
import { LeaseCheck } from "../../src/store/migrations/lease-check.ts";
import { openStore, planMigration } from "../../src/store/store.ts";
import { describeWith, postgres } from "../support/needs.ts";
import { sql } from "../support/servers.ts";
import { connectSqlite } from "../support/sqlite.ts";
import { until } from "../support/until.ts";
import { describeBackends, newLayout, onMigration, postgresBackend, sqliteBackend } from "./support.ts";

const migrate = async (location, notice = undefined) => (await openStore(location, { notice })).close();
const formatOf = async (location) => (await planMigration(location)).format;
const remote = { ...ownIdentity(), name: "far:1", machine: "another" };
const addLease = (info) => `INSERT INTO flyball.nodes (id, pool, joined_at, seen_at, info)
  VALUES (7, 3, 0, ${Date.now() + 3_600_000}, '${JSON.stringify(info)}')`;

test("a node is alive if it renews its lease or runs here, and dead if it has exited or stays silent", () => {
  const lease = (info, heartbeats = 0) => [{ id: 1, heartbeats, seenAt: 50_000, info: JSON.stringify(info) }];
  const check = () => new LeaseCheck("the store");
  expect(check().areAllDead([], 0)).toBe(true);
  expect(check().areAllDead(lease(remote), 59_999)).toBe(false);
  expect(check().areAllDead(lease(remote), 60_000)).toBe(true);
  // No process has this id.
  expect(check().areAllDead(lease({ ...ownIdentity(), pid: 2 ** 30 }), 50_000)).toBe(true);
  expect(() => check().areAllDead(lease(ownIdentity()), 1e9)).toThrow(`still running on it: ${ownIdentity().name}.`);

  const renewing = check();
  expect(renewing.areAllDead(lease(remote), 50_000, 0)).toBe(false);
  expect(() => renewing.areAllDead(lease(remote, 1), 50_000, 100)).toThrow("still running on it: far:1.");

  const clockSetBack = check();
  expect([0, 9999, 10_000].map((atMs) => clockSetBack.areAllDead(lease(remote), 0, atMs))).toEqual([
    false,
    false,
    true,
  ]);
});

describeBackends("the migration from format 1", (backend) => {
  test("finds the tasks whose outcome 0.1.0 did not know", async () => {
    const { store: location } = await backend.restore(1);
    const sql = (text) => backend.query(location, text);
    const timeout = JSON.stringify({ name: "TimeoutError", message: "timed out after 1 s" });
    const [{ graph: hash }] = await sql("SELECT graph FROM flyball.runs WHERE id = 'paying'");
    const graph = JSON.parse((await sql(`SELECT graph FROM flyball.graphs WHERE hash = '${hash}'`))[0].graph);
    graph.steps[0].schema = { title: "\0 \ud800" };
    graph.steps[2].undo = true;
    await sql(`UPDATE flyball.graphs SET graph = '${JSON.stringify(graph)}' WHERE hash = '${hash}'`);
    for (const id of ["paying", "queued"]) {
      const from = `FROM flyball.runs WHERE id = '${id}'`;
      await sql(`DELETE FROM flyball.queue WHERE run IN (SELECT key ${from})`);
      await sql(
        `UPDATE flyball.runs SET state = 'failed', ended_at = 1, trouble = '{"error":${timeout}}' WHERE id = '${id}'`,
      );
      await sql(`INSERT INTO flyball.tasks (run, step, part, state, attempt, round, size, error, at)
        SELECT key, 2, -1, 'failed', 1, 0, 0, '${timeout}', 0 ${from}`);
      await sql(`INSERT INTO flyball.logs (run, step, part, attempt, source, text, at)
        SELECT key, 2, -1, 1, 'engine', 'failed: TimeoutError: timed out after 1 s', 0 ${from}`);
    }

    const store = await openStore(location);
    const [[paying], [queued]] = [await store.runs.get(["paying"]), await store.runs.get(["queued"])];
    const open = [await listUnsettled(store, paying), await listUnsettled(store, queued)];
    await store.close();
    expect([paying.inDoubt, paying.owesUndo, queued.inDoubt, queued.owesUndo]).toEqual([true, true, false, false]);
    expect(open).toMatchObject([[{ task: "second", kind: "owed-undo", cause: "timed out after 1 s" }], []]);
  });

  test("marks the runs that are in doubt or owe an undo, once, however many open the store", async () => {
    const { store: location } = await backend.restore(1);
    const addTask = (id, step, state, name) =>
      backend.query(
        location,
        `INSERT INTO flyball.tasks (run, step, part, state, attempt, round, size, error, at)
         SELECT key, ${step}, -1, '${state}', 1, 0, 0, '${JSON.stringify({ name, message: "a\0" })}', 0
         FROM flyball.runs WHERE id = '${id}'`,
      );
    const setTrouble = (id, trouble) =>
      backend.query(location, `UPDATE flyball.runs SET trouble = '${JSON.stringify(trouble)}' WHERE id = '${id}'`);
    await addTask("paying", 2, "doubt", "InDoubt");
    await backend.query(location, "UPDATE flyball.runs SET state = 'in-doubt' WHERE id = 'parent~child'");
    await addTask("failed", -1, "failed", "InDoubt");
    await setTrouble("failed", { undoError: { name: "InDoubt", message: "a\0" }, cancelled: true });
    await addTask("queued", -1, "failed", "Error");
    await setTrouble("queued", { cancelled: true, undoError: { name: "Error", message: "no" } });
    await addTask("retrying", 2, "failed", "InDoubt");
    await setTrouble("retrying", { error: { message: '"undoError":{', fields: { undoError: "text" } } });

    const notices = [];
    const opening = Array.from({ length: 10 }, () => openStore(location, { notice: (text) => notices.push(text) }));
    const stores = await Promise.all(opening);
    const runs = await stores[0].runs.get(["paying", "parent", "failed", "queued", "retrying", "finished"]);
    await Promise.all(stores.map((store) => store.close()));

    expect(notices.filter((text) => text.endsWith(`from format 1 to ${formatVersion}`))).toHaveLength(1);
    expect(Object.fromEntries(runs.map(({ id, inDoubt, owesUndo }) => [id, [inDoubt, owesUndo]]))).toEqual({
      paying: [true, false],
      parent: [true, false],
      failed: [true, true],
      queued: [false, true],
      retrying: [false, false],
      finished: [false, false],
    });
    expect(await backend.query(location, "SELECT state FROM flyball.tasks WHERE step < 0 ORDER BY run")).toEqual([
      { state: "doubt" },
      { state: "failed" },
    ]);
  });

  test("keeps the permits of runs, and drops those of streams", async () => {
    const { store: location } = await backend.restore(1);
    const sql = (text) => backend.query(location, text);
    for (const [run, part, queueId, holder] of [
      [-7, 0, 8, 7],
      [-7, 1, 8, null],
      [900, 0, 9, 7],
      [900, 1, 9, null],
    ])
      await sql(`INSERT INTO flyball.queue (run, step, part, pool, shard, lane, rank, holder, gate, weight, capacity, gap_ms, body)
        VALUES (${run}, 1, ${part}, 4, ${run < 0 ? -1 : 0}, ${queueId}, 0, ${holder}, 5, 1, 2, 0, '')`);
    await sql("INSERT INTO flyball.turns (gate, lane, pool) VALUES (5, 8, 4), (5, 9, 4)");

    const store = await openStore(location);
    onTestFinished(() => store.close());
    expect(await store.history.poolCounts(4)).toMatchObject({ waiting: 0, limited: 1, running: 1 });
    await store.cluster.join(8, 4, remote);
    const batch = { ...emptyChanges(), pool: 4, lease: 8, seq: 1, consumed: [], finished: [], claims: [] };
    expect((await store.commit(batch)).queueHeads).toEqual([{ queueId: 9, isLimited: true, limitId: 5, rank: 0 }]);
    const { claimed } = await store.commit({ ...batch, claims: [{ queueId: 9, isLimited: true, count: 5 }] });
    expect(claimed).toMatchObject([{ run: 900, part: 1 }]);
  });

  test("is refused while a node renews its lease, and goes ahead once that lease is stale", async () => {
    const { store: location } = await backend.restore(1);
    await backend.query(location, addLease(remote));
    let refusal;
    void migrate(location).then(
      () => (refusal = "none"),
      (error) => (refusal = error),
    );
    await until("the refusal", async () => {
      await backend.query(location, "UPDATE flyball.nodes SET beat = beat + 1 WHERE id = 7");
      return refusal;
    });
    expect(refusal).toMatchObject({ name: "InputError", message: expect.stringContaining("running on it: far:1.") });
    expect(await formatOf(location)).toBe(1);

    await backend.query(location, "UPDATE flyball.nodes SET seen_at = 0");
    await migrate(location);
    expect(await formatOf(location)).toBe(formatVersion);
    expect(await backend.query(location, "SELECT lease FROM flyball.batches")).toEqual([]);
  });

  test("leaves the store as it was if a late statement fails", async () => {
    const { store: location } = await backend.restore(1);
    await backend.query(location, "CREATE INDEX runs_unsettled ON flyball.runs (key)");
    const before = backend.dump(location);
    await expect(migrate(location)).rejects.toThrow("already exists");
    expect(backend.dump(location)).toBe(before);
  });
});

for (const [needs, shell, backend] of [
  [{ sqlite3: "sqlite3" }, "sqlite3", sqliteBackend],
  [postgres, "psql", postgresBackend],
]) {
  describeWith(needs, `the printed SQL in ${shell}`, () => {
    test("migrates a store once, and not while a node is alive", async () => {
      const p = await backend.restore(1);
      const { stdout: script } = await p.cli(["migrate", "--sql"]);
      await backend.query(p.store, addLease(remote));
      const before = backend.dump(p.store);
      expect(backend.shell(p.store, script).stderr).toContain("Stop all nodes before you migrate");
      expect(backend.dump(p.store)).toBe(before);

      await backend.query(p.store, "DELETE FROM flyball.nodes WHERE id = 7");
      expect(backend.shell(p.store, script)).toMatchObject({ status: 0, stderr: "" });
      expect(await planMigration(p.store)).toEqual({ format: formatVersion, script: [] });
      expect(await backend.layout(p.store)).toBe(await newLayout(backend));

      await backend.query(p.store, "INSERT INTO flyball.batches (lease, seq) VALUES (8, 0)");
      const migrated = backend.dump(p.store);
      expect(backend.shell(p.store, script).stderr).toContain("no longer has the format");
      expect(backend.dump(p.store)).toBe(migrated);
    });

    test("creates a store", async () => {
      const p = await backend.restore(0);
      mkdirSync(dirname(p.path(".flyball/store.db")));
      const { script } = await planMigration(p.store);
      expect(backend.shell(p.store, `${script.join(";\n")};`)).toMatchObject({ status: 0, stderr: "" });
      expect(await backend.layout(p.store)).toBe(await newLayout(backend));
    });
  });
}

test("`flyball migrate` says which format it found", async () => {
  const p = await sqliteBackend.restore(1);
  expect(await p.json(["migrate"])).toEqual({ from: 1, to: formatVersion });
  expect(await formatOf(p.store)).toBe(formatVersion);
});

test("on SQLite, a node that is frozen with the write lock is named at once", async () => {
  const { store: location } = await sqliteBackend.restore(1);
  await sqliteBackend.query(location, addLease(ownIdentity()));
  const frozen = connectSqlite(location);
  onTestFinished(() => frozen.close());
  frozen.exec("BEGIN IMMEDIATE");
  await expect(migrate(location)).rejects.toThrow(`still running on it: ${ownIdentity().name}.`);
});

test("on SQLite, a connection that 0.1.0 opened earlier cannot start, signal, prune or join afterwards", async () => {
  const { store: location } = await sqliteBackend.restore(1);
  await migrate(location);
  for (const write of [
    "INSERT INTO runs (id, pool, shard, workflow, graph, state, created_at) VALUES ('r', 0, 0, 'w', 'g', 'running', 0)",
    "UPDATE runs SET shard = shard WHERE id = 'waiting'",
    "UPDATE streams SET id = NULL",
    "DELETE FROM logs WHERE run = 1",
    addLease(remote),
  ])
    await expect(sqliteBackend.query(location, write), write).rejects.toThrow("upgrade_flyball");
});

describeWith(postgres, "the migration on PostgreSQL", () => {
  test("outlasts the statement timeout, and leaves its tables to the store's own role", async () => {
    const { store: location } = await postgresBackend.restore(1);
    const role = `r${randomBytes(6).toString("hex")}`;
    await onMigration(location, "PERFORM pg_sleep(1.2)");
    const tables = await sql(location, postgresBackend.tables);
    const objects = ["SCHEMA flyball", ...tables.map(({ name }) => `TABLE flyball.${name}`)];
    await sql(location, [`CREATE ROLE ${role}`, ...objects.map((what) => `ALTER ${what} OWNER TO ${role}`)].join(";"));
    await migrate(`${location}?options=-c%20statement_timeout%3D1000`);
    expect(await sql(location, "SELECT DISTINCT tableowner FROM pg_tables WHERE schemaname = 'flyball'")).toEqual([
      { tableowner: role },
    ]);
  });

  test("keeps out a 0.1.0 node that joins meanwhile, and 0.1.0's writes afterwards", async () => {
    const { store: location } = await postgresBackend.restore(1);
    await onMigration(location, "SET LOCAL lock_timeout = 0; PERFORM pg_advisory_xact_lock(5)");
    const holder = new pg.Client(location);
    await holder.connect();
    onTestFinished(() => holder.end());
    await holder.query("SELECT pg_advisory_lock(5)");
    const waiting = (count) =>
      until("a wait for a lock", async () => {
        const ours = "database = (SELECT oid FROM pg_database WHERE datname = current_database())";
        return (await holder.query(`SELECT FROM pg_locks WHERE NOT granted AND ${ours}`)).rowCount === count;
      });

    const migrating = migrate(location);
    await waiting(1);
    const join =
      "INSERT INTO flyball.nodes (id, pool, joined_at, seen_at, info) VALUES (7, 0, flyball.now_ms(), 0, '')";
    const joining = sql(location, join).catch((error) => error.message);
    await waiting(2);
    await holder.query("SELECT pg_advisory_unlock(5)");
    await migrating;
    expect(await joining).toContain("Upgrade Flyball");
    const counting = "SELECT count(*), flyball.now_ms() FROM flyball.queue WHERE lane = 1 AND gate IS NULL";
    for (const write of ["SELECT flyball.be_durable()", "SELECT * FROM flyball.start(NULL, NULL)", counting])
      await expect(sql(location, write), write).rejects.toThrow("Upgrade Flyball");
    await expect(sql(location, "UPDATE flyball.streams SET id = NULL")).rejects.toThrow("upgrade_flyball");
  });
});

describeBackends("the state of a schedule of format 1", (backend) => {
  test("is kept, so that no time is lost or repeated", async () => {
    const p = await backend.restore(1);
    const state = { line: "0 6 * * * UTC", through: 5000, lastRun: "w@1970-01-01T06:00:00Z" };
    const insert = `INSERT INTO flyball.facts (kind, key, value, at) VALUES ('schedule', 'w', '${JSON.stringify(state)}', 5000)`;
    await backend.query(p.store, insert);
    const store = await openStore(p.store);
    onTestFinished(() => store.close());
    expect(await store.schedules.due("w", 6000, 9)).toMatchObject([
      { id: "w", spec: undefined, isPaused: false, state },
    ]);
  });
});
