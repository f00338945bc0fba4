import { execFileSync } from "node:child_process";
import { cpSync, readdirSync, readFileSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { noChanges } from "../../src/space/batch.ts";
import { openSpace } from "../../src/space/space.ts";
import { claimForHost } from "../../src/space/sqlite/host.ts";
import { Database } from "../../src/space/sqlite/database.ts";
import { project } from "../support/project.ts";
import { connectSqlite, execSqlite } from "../support/sqlite.ts";
import { spaceContract } from "./contract.ts";

describe("the space on SQLite", () => spaceContract(() => project().store));

test("every commit is flushed to a write-ahead log", () => {
  const db = new Database(project().path("store.db"), Date.now);
  db.setUp();
  expect(() => db.writeUnflushed(() => db.sql("SELECT nothing"))).toThrow();
  expect(["journal_mode", "synchronous"].map((name) => db.sql(`PRAGMA ${name}`).pluck().get())).toEqual(["wal", 2]);
  db.close();
});

test("a start is acknowledged only after a flush: its own, or that of a batch that follows at once", async () => {
  const space = await openSpace(project().store);
  const flush = vi.spyOn(Database.prototype, "flush");
  onTestFinished(() => (flush.mockRestore(), space.close()));
  await space.cluster.join(1, 0, {});
  const batch = { ...noChanges(), pool: 0, lease: 1, seq: 1, consumed: [], finished: [], claims: [] };
  const flushesFor = async (id, meanwhile?) => {
    flush.mockClear();
    const started = space.runs.start([{ id, pool: 0, workflow: "w", graph: "g" }]);
    if (meanwhile) await space.commit({ ...batch, ...meanwhile });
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
  const { store, dir } = project();
  const space = await openSpace(store);
  onTestFinished(() => space.close());
  const start = (id) => space.runs.start([{ id, pool: 0, workflow: "w", graph: "g" }]);
  const visit = `const db = new (require("@photostructure/sqlite").DatabaseSync)(process.argv[1]);
    db.exec("SELECT * FROM runs"); db.close()`;
  execFileSync(process.execPath, ["-e", visit, store]);
  await start("a");
  cpSync(dirname(store), `${dir}/copy`, { recursive: true });
  execFileSync(process.execPath, ["-e", visit, store]);
  await expect(start("b")).rejects.toThrow("was deleted while in use");
  await expect(space.cluster.join(1, 0, {})).rejects.toThrow("was deleted while in use");
});

test("the store's folder is private and ignores itself, and a folder of the user's is left alone", async () => {
  const { store, path, write } = project();
  write("data/keep", "");
  for (const file of [store, path("data/own.db")]) await (await openSpace(file)).close();
  const modes = [path(".flyball"), store, path("data/own.db")].map((file) => statSync(file).mode & 0o777);
  expect(modes).toEqual([0o700, 0o600, 0o600]);
  expect(readFileSync(path(".flyball/.gitignore"), "utf8")).toBe("*\n");
  expect(statSync(path("data/.gitignore"), { throwIfNoEntry: false })).toBeUndefined();
});

test("what is not a store of this version is refused and left as it was", async () => {
  const { path, write } = project();
  execSqlite(path("other.db"), "CREATE TABLE customers (id)");
  await (await openSpace(path("newer.db"))).close();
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
    await expect(openSpace(file)).rejects.toMatchObject({
      name: "InputError",
      message: expect.stringContaining(message),
    });
    expect(readFileSync(file).equals(before)).toBe(true);
  }
});

test("on a network file system, a store that another host has open is refused", async () => {
  const { store } = project();
  const [nfs, ext4] = [0x6969, 0xef53];
  const space = await openSpace(store);
  claimForHost(store, nfs, "first");
  expect(() => claimForHost(store, nfs, "second")).toThrow("is in use on first");
  claimForHost(store, ext4, "second");
  await space.close();
  claimForHost(store, nfs, "second");
  expect(readFileSync(`${store}-host`, "utf8")).toBe("second");
});

test("closing a store closes its files and leaves all its data in one file", async () => {
  const { store } = project();
  const space = await openSpace(store);
  await space.runs.start([{ id: "a", pool: 0, workflow: "w", graph: "g" }]);
  await space.close();
  expect(readdirSync(dirname(store)).sort()).toEqual([".gitignore", "store.db", "store.db-reserve"]);
});

test("text with a NUL is refused, and is not taken for the text before the NUL", async () => {
  const space = await openSpace(project().store);
  onTestFinished(() => space.close());
  await expect(space.streams.get("a\0b")).rejects.toThrow("no text with a NUL");
});

test("a statement that returns rows waits for another connection's lock", async () => {
  const { store } = project();
  const space = await openSpace(store);
  onTestFinished(() => space.close());
  await space.cluster.join(1, 0, {});
  const other = connectSqlite(store);
  other.exec("BEGIN IMMEDIATE");
  const renewed = space.cluster.beat(1, {});
  other.close();
  expect(await renewed).toBe(true);
});

test.for([1, 5, 6, 32, 77])("%i rows that share calls are all stored", (count) => {
  const db = new Database(":memory:", Date.now);
  onTestFinished(() => db.close());
  db.setUp();
  const rows = Array.from({ length: count }, (_, id) => [id, id / 2]);
  expect(db.runForRows("INSERT INTO gates (id, next_at) VALUES (?, ?)", rows)).toBe(count);
  expect(db.sql("SELECT id, next_at FROM gates ORDER BY id").all().map(Object.values)).toEqual(rows);
});
