// The option `tx`: starts, messages and signals inside a transaction of the caller, on a real PostgreSQL.
import { realpathSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { describe, expect, inject, onTestFinished, test } from "vitest";
import { describeWith, postgres, postgresStore, slow } from "../support/needs.ts";
import { project, root } from "../support/project.ts";
import { sql } from "../support/servers.ts";
import { until } from "../support/until.ts";
import { flows } from "./flows.ts";

/** A client whose settings and parsers differ from Flyball's, in a transaction that has taken its snapshot. */
async function begin(isolation = "read committed", connectionString = inject("postgres")) {
  const types = { getTypeParser: () => (text: string) => `parsed ${text}` };
  const options = "-c search_path=nowhere -c bytea_output=escape -c synchronous_commit=off -c lock_timeout=1";
  const client = new pg.Client({ connectionString, types, options, application_name: "flyball" });
  await client.connect();
  onTestFinished(() => client.end());
  await client.query(`BEGIN ISOLATION LEVEL ${isolation}; SELECT 1`);
  return client;
}

async function setUp() {
  const app = project(flows, { store: postgresStore() });
  return { app, engine: await app.open() };
}

const levels = ["read committed", "repeatable read", "serializable"];
const debounce = { key: "d", wait: "1h", maxWait: "1s" };

function suite(level: string): void {
  test("a run, its messages and its signal exist if and only if the transaction commits", async () => {
    const { app, engine } = await setUp();
    const tx = await begin(level);
    const settings = async () => (await tx.query("SELECT name, setting FROM pg_settings")).rows;
    const undone = await engine.start("job", { name: "undone" }, { tx, unique: "u", serial: "k" });
    await tx.query(`ROLLBACK; BEGIN ISOLATION LEVEL ${level}`);
    const before = await settings();

    const input = { text: "a\\b\u00e9\0" };
    const run = await engine.start("talk", input, { tx, id: "talk" });
    const result = run.result();
    expect((await engine.start("talk", input, { tx, id: "talk" })).id).toBe("talk");
    await expect(engine.start("talk", 1, { tx, id: "talk" })).rejects.toMatchObject({ code: "CONFLICT" });
    for (const value of ["yes", "yes"]) await run.signal("approval", value, { tx });
    await expect(run.signal("approval", "no", { tx })).rejects.toMatchObject({ code: "CONFLICT" });
    const sent = await Promise.all(["a", "a", "end"].map((id) => run.send("word", id, { tx, id })));
    expect(sent.map(({ isNew }) => isNew)).toEqual([true, false, true]);
    const [one, same] = await Promise.all([1, 2].map((name) => engine.start("job", { name }, { tx, unique: "u" })));
    const [early, last] = await Promise.all(["x", "y"].map((name) => engine.start("job", { name }, { tx, debounce })));
    expect([same.id, last.id]).toEqual([one.id, early.id]);
    const many = await engine.startMany("job", [{ name: "m" }, { name: "n" }], { tx, serial: "k" });
    expect(await settings()).toEqual(before);
    await expect(undone.result()).rejects.toMatchObject({ code: "NOT_FOUND" });
    expect(app.journal()).toEqual([]);

    await tx.query("COMMIT");
    expect(await result).toEqual({ approval: "YES", heard: ["a", "end"] });
    expect(await Promise.all([one, last, ...many].map((run) => run.result()))).toEqual(["1", "y", "m", "n"]);
    expect(app.journal("begin")).toHaveLength(5);
  });

  test("another tenant's id or key is a conflict, inside the transaction and for a start that waits for it", async () => {
    const { engine } = await setUp();
    const tx = await begin(level);
    const options = [{ unique: "k", at: "1h" }, { debounce: { key: "k", wait: "1h" } }, { id: "k" }];
    const startAll = (more) =>
      Promise.all(
        options.map((option) =>
          engine.start("job", {}, { ...option, ...more }).then(
            () => "ok",
            ({ code }) => code,
          ),
        ),
      );
    const conflicts = options.map(() => "CONFLICT");
    expect(await startAll({ tx, tenant: "a" })).toEqual(["ok", "ok", "ok"]);
    const waiting = startAll({ tenant: "b" });
    expect(await startAll({ tx, tenant: "b" })).toEqual(conflicts);
    await tx.query("COMMIT");
    expect(await waiting).toEqual(conflicts);
    expect(await engine.store.runs.sql.query("SELECT id FROM flyball.debounced_inputs")).toEqual([]);
  });

  test("it sees what was committed after its snapshot", async () => {
    const { app, engine } = await setUp();
    const ended = await engine.start("job", { name: "a", gate: "a" }, { unique: "ended" });
    const tx = await begin(level);
    app.release("a");
    await ended.result();
    const held = await engine.start("talk", 0, { unique: "held" });
    await held.send("word", "a", { id: "1" });
    await engine.start("job", { name: "b" }, { id: "b" });
    const debounced = await engine.start("job", { name: "c" }, { debounce });

    expect((await engine.start("job", { name: "d" }, { tx, debounce })).id).toBe(debounced.id);
    expect((await engine.start("job", { name: "e" }, { tx, unique: "ended" })).id).not.toBe(ended.id);
    expect((await engine.start("talk", 0, { tx, unique: "held" })).id).toBe(held.id);
    await engine.start("job", { name: "b" }, { tx, id: "b" });
    await expect(engine.start("job", { name: "other" }, { tx, id: "b" })).rejects.toMatchObject({ code: "CONFLICT" });
    await expect(ended.cancel()).rejects.toThrow("has completed");
    expect(await held.send("word", "again", { tx, id: "1" })).toEqual({ isNew: false });
    await held.send("word", "end", { tx });
    await held.signal("approval", "ok", { tx });
    expect((await tx.query("COMMIT")).command).toBe("COMMIT");
    expect([await debounced.result(), await held.result()]).toEqual(["d", { approval: "OK", heard: ["a", "end"] }]);
  });
}

describeWith(postgres, "a caller's transaction", () => {
  describe(levels[0], () => suite(levels[0]));
  for (const level of levels.slice(1)) describe(level, slow, () => suite(level));

  test("while it is open, it holds up only the calls with its ids and keys, and is never ended", slow, async () => {
    const { app, engine } = await setUp();
    const holder = await engine.start("job", { name: "holder", gate: "holder" }, { serial: "k", unique: "held" });
    const talk = await engine.start("late");
    const debounced = await engine.start("job", { name: "early" }, { debounce });
    const tx = await begin();
    await engine.start("job", { name: "last" }, { tx, debounce });
    await engine.start("job", { name: "id" }, { tx, id: "id" });
    const unique = await engine.start("job", { name: "unique", gate: "unique" }, { tx, unique: "u" });
    const queued = await engine.start("job", { name: "queued" }, { tx, serial: "k" });
    await engine.start("job", {}, { tx, unique: "held" });
    await talk.send("word", "second", { tx, id: "m" });

    const blocked = Promise.all([
      ...[1, 2, 3, 4].map(() => engine.start("job", { name: "id" }, { id: "id" })),
      engine.start("job", {}, { unique: "u" }),
    ]);
    const sharing = engine.startMany("job", Array(20).fill({ name: "sharing" }));
    const repeat = (await app.connect()).run("late", talk.id).send("word", "repeat", { id: "m" });
    await Promise.all((await sharing).map((run) => run.result()));
    await expect(engine.start("job", {}, { unique: "u", signal: AbortSignal.timeout(50) })).rejects.toThrow("timeout");
    await talk.send("word", "first");
    app.release("holder");
    await holder.result();
    await (await engine.start("job", { name: "passes" }, { serial: "k" })).result();
    // Flyball ends its own transactions after three idle seconds, and this session has the same application name.
    await sleep(4000);
    expect(app.journal("begin").filter((line) => /early|last/.test(line))).toEqual([]);

    await tx.query("COMMIT");
    expect((await blocked).map(({ id }) => id)).toEqual([...Array(4).fill("id"), unique.id]);
    expect(await repeat).toEqual({ isNew: false });
    await talk.send("word", "third");
    await talk.signal("go");
    expect((await talk.result()).slice(0, 2).sort()).toEqual(["first", "second"]);
    expect([await queued.result(), await debounced.result()]).toEqual(["queued", "last"]);
    expect(app.journal("begin id")).toHaveLength(1);
  });

  test("calls that are under way at a rollback store nothing", slow, async () => {
    const { engine } = await setUp();
    const tx = await begin();
    const starts = Promise.allSettled([..."abc"].map((id) => engine.start("job", {}, { tx, id })));
    await tx.query("ROLLBACK; BEGIN");
    for (const { reason } of await starts) expect(reason.message).toContain("ended while the call was under way");
    await tx.query("COMMIT");
    expect(await engine.store.runs.get([..."abc"])).toEqual([]);
  });

  test("serializable callers that conflict get PostgreSQL's error, and succeed when they try again", slow, async () => {
    const { engine } = await setUp();
    const place = async (tx, key) => {
      try {
        for (const part of "abc") await engine.start("job", {}, { tx, unique: key + part, at: "1h" });
        await tx.query("COMMIT");
      } catch (error) {
        expect(error.code).toBe("40001");
        await tx.query("ROLLBACK; BEGIN ISOLATION LEVEL SERIALIZABLE");
        await place(tx, key);
      }
    };
    await Promise.all([..."wxyz"].map(async (key) => place(await begin("serializable"), key)));
    expect(await engine.store.history.runs({}, 100)).toHaveLength(12);
  });

  test("a client that cannot be used is refused, and its transaction goes on", slow, async () => {
    const { engine } = await setUp();
    const refusal = async (tx) => (await engine.start("job", {}, { tx }).catch((error) => error)).message;
    const tx = await begin();
    await tx.query("SET TRANSACTION READ ONLY");
    expect(await refusal(tx)).toContain("read-only");
    await tx.query("SELECT 1 / 0").catch(() => {});
    expect(await refusal(tx)).toContain("has failed already");
    await tx.query("ROLLBACK");
    expect(await refusal(tx)).toContain("not in a transaction");
    expect(await refusal(new pg.Pool())).toContain("not a pool");

    const url = new URL(inject("postgres"));
    url.pathname = "/elsewhere";
    await sql(inject("postgres"), "CREATE DATABASE elsewhere");
    const elsewhere = await begin(undefined, url.href);
    expect(await refusal(elsewhere)).toContain("another database");
    expect((await elsewhere.query("COMMIT")).command).toBe("COMMIT");

    await tx.query("BEGIN");
    for (let unique = 0; unique < 1000; unique++) await engine.start("job", {}, { tx, unique });
    await expect(engine.start("job", {}, { tx, unique: "more" })).rejects.toThrow("at most 1,000 unique keys");
    await tx.query("ROLLBACK");
  });

  test("processes that race for keys, and die after a commit, get one run each", slow, async () => {
    const app = project(flows, { store: postgresStore() });
    symlinkSync(realpathSync(join(root, "node_modules/pg")), app.path("node_modules/pg"));
    const nodes = await Promise.all([1, 2].map(() => app.node(["flow.ts", "--slots", "1"])));
    const script = app.write(
      "caller.mjs",
      `import { connect } from "flyball";
      import pg from "pg";
      const [me, level] = process.argv.slice(2);
      const engine = await connect();
      const client = await new pg.Client(process.env.FLYBALL_STORE).connect();
      const lines = [];
      for (let n = 0; n < 15; n++) {
        const tx = level && n % 3 !== 1 ? client : undefined;
        await tx?.query("BEGIN ISOLATION LEVEL " + level);
        const start = async (name, options) => (await engine.start("job", { name }, { tx, ...options })).id;
        const ids = [
          await start("unique " + n, { unique: n, at: "1h" }),
          await start("debounce " + n, { debounce: { key: n, wait: "1h" } }),
          await start("busy " + me + n, { debounce: { key: "busy", wait: 30, maxWait: 100 }, serial: "busy" }),
          await start("serial " + me + " " + n, { serial: "k" }),
        ];
        lines.push(ids);
        await tx?.query("COMMIT");
      }
      process.stdout.write(JSON.stringify(lines), () => process.kill(process.pid, "SIGKILL"));`,
    );
    const callers = [["a"], ["b", "read committed"], ["c", "repeatable read"], ["d"]];
    const ended = await Promise.all(callers.map((args) => app.cli(args, { script })));
    expect(ended.map(({ stderr }) => stderr)).toEqual(callers.map(() => ""));
    const results: string[][][] = ended.map(({ stdout }) => JSON.parse(stdout));
    for (const lines of results)
      expect(lines.map((ids) => ids.slice(0, 2))).toEqual(results[0].map((ids) => ids.slice(0, 2)));
    await nodes[0].kill("SIGTERM");

    await until("the serial runs", () => app.journal("end serial").length === 60);
    const turns = app.journal().filter((line) => line.includes("serial"));
    expect(turns).toEqual(app.journal("begin serial").flatMap((line) => [line, line.replace("begin", "end")]));
    for (const [me] of callers)
      expect(app.journal(`begin serial ${me}`)).toEqual([...Array(15).keys()].map((n) => `begin serial ${me} ${n}`));

    // Each debounced run has the last input that one of its callers gave it.
    const client = await app.connect();
    for (const id of new Set(results.flat().map((ids) => ids[2]))) {
      const lastInputs = results.map(
        (lines, index) => `busy ${callers[index][0]}${lines.findLastIndex((ids) => ids[2] === id)}`,
      );
      expect(lastInputs).toContain(await client.run("job", id).result());
    }
  });
});
