import { execFileSync } from "node:child_process";
import { cpSync, readdirSync, readFileSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { emptyChanges } from "../../src/store/batch.ts";
import { openStore } from "../../src/store/store.ts";
import { claimForHost } from "../../src/store/sqlite/host-lock.ts";
import { Database } from "../../src/store/sqlite/database.ts";
import { project } from "../support/project.ts";
import { connectSqlite, execSqlite } from "../support/sqlite.ts";
import { storeContract } from "./contract.ts";

describe("the store on SQLite", () => storeContract(() => project().store));

test("every commit is flushed to a write-ahead log", () => {
  const db = new Database(project().path("store.db"), Date.now);
  db.setUp();
  expect(() => db.writeUnflushed(() => db.sql("SELECT nothing"))).toThrow();
  expect(["journal_mode", "synchronous"].map((name) => db.sql(`PRAGMA ${name}`).pluck().get())).toEqual(["wal", 2]);
  db.close();
});

test("a start is acknowledged only after a flush: its own, or that of a batch that follows at once", async () => {
  const store = await openStore(project().store);
  const flush = vi.spyOn(Database.prototype, "flush");
  onTestFinished(() => (flush.mockRestore(), store.close()));
  await store.cluster.join(1, 0, {});
  const batch = { ...emptyChanges(), pool: 0, lease: 1, seq: 1, consumed: [], finished: [], claims: [] };
  const flushesFor = async (id, meanwhile?) => {
    flush.mockClear();
    const started = store.runs.start([{ id, pool: 0, workflow: "w", graph: "g" }]);
    if (meanwhile) await store.commit({ ...batch, ...meanwhile });
    await started;
    return flush.mock.calls.length;
  };
  expect({
    alone: await flushesFor("a"),
    taken: await flushesFor("a"),
    read: await flushesFor("b", {}),
    refused: await flushesFor("c", { lease: 2, shards: [0] }),
    written: await flushesFor("d", { shards: [0] }),
  }).toEqual({ alone: 1, taken: 1, read: 1, refused: 1, written: 0 });
});

test("nothing is acknowledged once another process has cleared the log away", async () => {
  const { store: location, dir } = project();
  const store = await openStore(location);
  onTestFinished(() => store.close());
  const start = (id) => store.runs.start([{ id, pool: 0, workflow: "w", graph: "g" }]);
  const visit = `const db = new (require("@photostructure/sqlite").DatabaseSync)(process.argv[1]);
    db.exec("SELECT * FROM runs"); db.close()`;
  execFileSync(process.execPath, ["-e", visit, location]);
  await start("a");
  cpSync(dirname(location), `${dir}/copy`, { recursive: true });
  execFileSync(process.execPath, ["-e", visit, location]);
  await expect(start("b")).rejects.toThrow("was deleted while in use");
  await expect(store.cluster.join(1, 0, {})).rejects.toThrow("was deleted while in use");
});

test("the store's folder is private and ignores itself, and a folder of the user's is left alone", async () => {
  const { store: location, path, write } = project();
  write("data/keep", "");
  for (const file of [location, path("data/own.db")]) await (await openStore(file)).close();
  const modes = [path(".flyball"), location, path("data/own.db")].map((file) => statSync(file).mode & 0o777);
  expect(modes).toEqual([0o700, 0o600, 0o600]);
  expect(readFileSync(path(".flyball/.gitignore"), "utf8")).toBe("*\n");
  expect(statSync(path("data/.gitignore"), { throwIfNoEntry: false })).toBeUndefined();
});

test("what is not a store of this version is refused and left as it was", async () => {
  const { path, write } = project();
  execSqlite(path("other.db"), "CREATE TABLE customers (id)");
  await (await openStore(path("newer.db"))).close();
  execSqlite(path("newer.db"), "PRAGMA user_version = 99");
  const cases = [
    [write("notes.txt", "Dear diary, ".repeat(100)), "is not a Flyball store"],
    [write("short.txt", "hi"), "is not a Flyball store"],
    [write("byte.txt", "\n"), "is not a Flyball store"],
    [path("other.db"), "is a SQLite database, but not a Flyball store"],
    [path("newer.db"), "has format 99, from a newer Flyball"],
  ];
  for (const [file, message] of cases) {
    const before = readFileSync(file);
    await expect(openStore(file)).rejects.toMatchObject({
      name: "InputError",
      message: expect.stringContaining(message),
    });
    expect(readFileSync(file).equals(before)).toBe(true);
  }
});

test("on a network file system, a store that another host has open is refused", async () => {
  const { store: location } = project();
  const [nfs, ext4] = [0x6969, 0xef53];
  const store = await openStore(location);
  claimForHost(location, nfs, "first");
  expect(() => claimForHost(location, nfs, "second")).toThrow("is in use on first");
  claimForHost(location, ext4, "second");
  await store.close();
  claimForHost(location, nfs, "second");
  expect(readFileSync(`${location}-host`, "utf8")).toBe("second");
});

test("closing a store closes its files and leaves all its data in one file", async () => {
  const { store: location } = project();
  const store = await openStore(location);
  await store.runs.start([{ id: "a", pool: 0, workflow: "w", graph: "g" }]);
  await store.close();
  expect(readdirSync(dirname(location)).sort()).toEqual([".gitignore", "store.db", "store.db-reserve"]);
});

test("text with a NUL is refused, and is not taken for the text before the NUL", async () => {
  const store = await openStore(project().store);
  onTestFinished(() => store.close());
  await expect(store.streams.get("a\0b")).rejects.toThrow("no text with a NUL");
});

test("a statement that returns rows waits for another connection's lock", async () => {
  const { store: location } = project();
  const store = await openStore(location);
  onTestFinished(() => store.close());
  await store.cluster.join(1, 0, {});
  const other = connectSqlite(location);
  other.exec("BEGIN IMMEDIATE");
  const renewed = store.cluster.renewLease(1, {});
  other.close();
  expect(await renewed).toBe(true);
});

test.for([1, 5, 6, 32, 77])("%i rows that share calls are all stored", (count) => {
  const db = new Database(":memory:", Date.now);
  onTestFinished(() => db.close());
  db.setUp();
  const rows = Array.from({ length: count }, (_, id) => [id, id / 2]);
  expect(db.runForRows("INSERT INTO rate_limits (id, next_at) VALUES (?, ?)", rows)).toBe(count);
  expect(db.sql("SELECT id, next_at FROM rate_limits ORDER BY id").all().map(Object.values)).toEqual(rows);
});
