// Freeing stored files: by a prune, and in the background under `keep` and `retain`.
import { existsSync, readFileSync, utimesSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { filesOf } from "../../dist/client/files.js";
import { deletableUntil } from "../../dist/files/garbage.js";
import { Bucket } from "../../dist/files/s3/bucket.js";
import { S3Requests } from "../../dist/files/s3/requests.js";
import { readSettings } from "../../dist/files/s3/settings.js";
import { file } from "../../dist/index.js";
import { valueTables } from "../../dist/store/file-references.js";
import { listFolder } from "../../dist/store/folders.js";
import { startMinio } from "../support/minio.ts";
import { describeStores, describeWith, minio, postgres, slow } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { startPostgres } from "../support/servers.ts";
import { querySqlite } from "../support/sqlite.ts";
import { until } from "../support/until.ts";

const flows = `import { file } from "flyball";
const make = ({ n }, ctx) => (fs.writeFileSync(ctx.dir + "/made", String(n).padEnd(1000)), file(ctx.dir + "/made"));
const read = ({ made }) => fs.readFileSync(made.path, "utf8").trim();
export const plain = workflow("plain", (flow, n) => flow.task("make", { n }, make));
export const parent = workflow("parent", (flow, n) => flow.task("pad", { made: flow.call("child", plain, n) }, ({ made }) => [made, "x".repeat(5000)]));
export const cached = workflow("cached", (flow, n) => flow.task("make", { n }, make, { cache: true }));
export const reader = workflow("reader", (flow, made) => flow.task("read", { made }, read));
export const waiter = workflow("waiter", (flow) => flow.task("read", { made: flow.receive("file", { after: [flow.signal("go")] }) }, read));
export const gated = workflow("gated", (flow, n) =>
  flow.task("read", { made: flow.task("make", { n }, make) }, async (args) => (note("reading"), await gate("read"), read(args))));
export const looping = workflow("looping", (flow) => flow.loop("turns", { n: 0, first: null }, (flow, state) =>
  flow.task("next", { state, made: flow.task("make", { n: state.get("n") }, make) }, ({ state, made }) => {
    const first = state.first ?? made;
    note("turn", read({ made: first }));
    return { n: state.n + 1, first };
  }), { keep: 2, every: "20ms" }));
export const passing = workflow("passing", (flow, made) => flow.task("make", { n: flow.task("read", { made }, read) }, make));`;

async function setUp(store?: string, more = {}) {
  const p = project(flows, { store });
  const engine = await p.open(more);
  const run = async (name, input, id?) => (await engine.start(name, input, { id })).result();
  return { p, engine, run, sets: () => listFolder(p.path("files/sets")) };
}

const everything = { olderThan: 0 };

describeStores("a prune", (store) => {
  test("frees the files of what it deletes at once, and no others", async () => {
    const { p, engine, run, sets } = await setUp(store());
    const made = await run("plain", 1, "a");
    await run("parent", 2);
    await run("reader", file(p.write("input", "x".repeat(50))));
    const waiting = await engine.start("waiter", null);
    await waiting.send("file", made);
    await engine.schedules.set("nightly", "reader", { cron: "0 0 1 1 *", input: await run("plain", 3) });
    expect(sets()).toHaveLength(4);

    const expected = { runs: 4, freedBytes: 1050 };
    expect(await engine.prune({ ...everything, dryRun: true })).toMatchObject(expected);
    expect(sets()).toHaveLength(4);
    expect(await engine.prune(everything)).toMatchObject(expected);
    expect(sets()).toHaveLength(2);
    await waiting.signal("go");
    expect(await waiting.result()).toBe("1");
    const { stdout } = await p.cli(["prune", "--older-than", "0s", "--files", "files"]);
    expect(stdout).toBe("Deleted 1 finished run.\nFreed 1000 B of stored files.\n");
  });

  test("bounds the cache, least recently used first", slow, async () => {
    const { engine, run, sets } = await setUp(store());
    const [one, two, three] = [await run("cached", 1), await run("cached", 2), await run("cached", 3)];
    await run("cached", 1);
    expect(await engine.prune(everything)).toMatchObject({ runs: 4, cacheEntries: 0, freedBytes: 0 });
    expect(await engine.prune({ cacheOlderThan: "1h" })).toMatchObject({ cacheEntries: 0 });
    for (const dryRun of [true, false])
      expect(await engine.prune({ cacheSize: "3kB", dryRun })).toMatchObject({ cacheEntries: 1, freedBytes: 1000 });
    expect([one, two, three].map(({ path }) => existsSync(path))).toEqual([true, false, true]);
    await run("cached", 3);
    expect(await engine.prune({ cacheOlderThan: 0 })).toMatchObject({ cacheEntries: 2, freedBytes: 1000 });
    expect([sets().length, existsSync(three.path)]).toEqual([1, true]);
  });

  test("leaves the files of running work, and frees those of dead work", slow, async () => {
    const { p, engine, run, sets } = await setUp(store());
    const files = filesOf(engine.store);
    // These stand for a result and a start that are not committed yet.
    await files.storeOutputs([{ source: p.write("uncommitted", "12345"), mayMove: false }]);
    await run("reader", file(p.write("input", "x")));
    const { set } = await files.storeInput(p.path("input"));
    utimesSync(p.path(`files/sets/${set}`), new Date(), new Date(Date.now() + 5));
    const stream = engine.stream("gated", [7]);
    const results = stream.next();
    await p.noted("reading");
    expect(await engine.prune(everything)).toMatchObject({ runs: 1, freedBytes: 0 });
    expect(sets()).toHaveLength(3);
    p.release("read");
    expect((await results).value.output).toBe("7");
    expect((await stream.next()).done).toBe(true);
    await engine.close();
    const client = await p.connect({ files: p.path("files") });
    expect(await client.prune(everything)).toMatchObject({ streams: 1, freedBytes: 5 });
    expect(sets()).toEqual([set]);
  });

  test("runs beside starts and cache hits that take the same files", slow, async () => {
    const { p, engine, run } = await setUp(store());
    const client = await p.connect({ files: p.path("files") });
    const input = p.write("input", "same");
    let isRunning = true;
    const pruning = (async () => {
      for (; isRunning; await sleep(1)) await client.prune({ ...everything, cacheSize: 0, workflow: "reader" });
    })();
    onTestFinished(() => ((isRunning = false), pruning));
    for (let round = 0; round < 12; round++) {
      const started = await engine.start("waiter", null);
      await run("reader", file(input)).catch((error) => expect(error.code).toBe("NOT_FOUND"));
      await started.send("file", round % 2 ? file(input) : await run("cached", "same"));
      await started.signal("go");
      expect(await started.result()).toBe("same");
      await client.prune({ ...everything, workflow: round % 2 ? "waiter" : "cached" });
    }
  });

  test("is not needed under a loop's keep", slow, async () => {
    const { p, engine, sets } = await setUp(store());
    await engine.start("looping", null);
    await until("files to be freed", () => p.journal("turn").length > sets().length + 40);
    const turns = p.journal("turn").length;
    expect(new Set(await p.noted("turn", turns + 5))).toEqual(new Set(["turn 0"]));
  });

  test("is not needed under a stream's retain", slow, async () => {
    const { p, engine, sets } = await setUp(store());
    let isDone = false;
    async function* inputs() {
      for (let n = 0; n < 20; n++) yield file(p.write(`input${n}`, `${n}`));
      await until("all files to be freed", () => isDone && sets().length === 0);
    }
    for await (const { item, error } of engine.stream("passing", inputs(), { retain: "1s" })) {
      expect(error).toBeUndefined();
      isDone = item === 19;
    }
    expect(sets()).toEqual([]);
  });
});

describeWith(postgres, "a caller's open transaction", () => {
  test.each(["start", "send"])("keeps the files of its %s from a prune, until it ends", slow, async (call) => {
    // The transaction holds back the sweeps of all stores in its database.
    const server = await startPostgres();
    onTestFinished(() => server.remove());
    const { p, engine, run, sets } = await setUp(server.url);
    const tx = new pg.Client({ connectionString: server.url });
    await tx.connect();
    onTestFinished(() => tx.end());
    const input = file(p.write("input", "held"));
    await tx.query("BEGIN");
    const held = await (call === "start" ? engine.start("reader", input, { tx }) : engine.start("waiter", null));
    if (call === "send") await held.send("file", input, { tx });
    await run("reader", input);
    expect(await engine.prune(everything)).toMatchObject({ runs: 1, freedBytes: 0 });
    await tx.query("COMMIT");
    if (call === "send") await held.signal("go");
    expect(await held.result()).toBe("held");
    await engine.prune(everything);
    expect(sets()).toEqual([]);
  });
});

describe("the search for references", () => {
  test("covers every column that holds bytes", async () => {
    const p = project();
    await (await p.connect()).close();
    const tables = querySqlite(p.store, "SELECT name, sql FROM sqlite_schema WHERE type = 'table'");
    const columns = tables.flatMap(({ name, sql }) =>
      [...sql.matchAll(/(\w+) blob\b/g)].map((found) => `${name}.${found[1]}`),
    );
    const searched = valueTables.flatMap(({ name, columns }) => columns.map((column) => `${name}.${column}`));
    expect(columns.sort()).toEqual([...searched, "released_values.value"].sort());
  });

  test("of one store leaves the files of another in the same folder", slow, async () => {
    const [mine, other] = [await setUp(), project(flows)];
    const engine = await other.open({ files: mine.p.path("files") });
    const input = mine.p.write("input", "5");
    const kept = await engine.start("passing", file(input));
    await Promise.all([kept.result(), mine.run("passing", file(input))]);
    await mine.engine.close();
    expect(await (await mine.p.connect({ files: mine.p.path("files") })).prune(everything)).toMatchObject({
      freedBytes: 1001,
    });
    expect([mine.sets().length, readFileSync((await kept.result()).path, "utf8").trim()]).toEqual([2, "5"]);
  });
});

test("a set that never had a reference goes only once its maker cannot commit it", () => {
  const [day, storeId] = [86_400_000, "a".repeat(12)];
  const [now, id] = [100 * day, "a".repeat(32)];
  const until = (set, workSince) => deletableUntil(set, undefined, { storeId, now, workSince });
  expect(until(`out-${id}`, Infinity)).toBe(Infinity);
  expect(until(`out-${id}`, now - day)).toBe(now - day - 600_000);
  expect(until(`out-${id}`, 0)).toBe(now - 7 * day);
  expect(until(`in-${id}`, Infinity)).toBe(now - day);
  for (const set of [`out-${"b".repeat(32)}`, "notes"]) expect(until(set, Infinity)).toBe(-Infinity);
});

describeWith(minio, "a prune on S3", () => {
  test("frees objects and abandoned uploads", slow, async () => {
    const server = await startMinio();
    onTestFinished(() => server.remove());
    for (const [name, value] of Object.entries(server.env)) vi.stubEnv(name, value);
    onTestFinished(() => void vi.unstubAllEnvs());
    const files = "s3://files/pruned";
    const [bucket, requests] = [new Bucket(readSettings(files)), new S3Requests(readSettings(files))];
    const { p, engine, run } = await setUp(undefined, { files });
    await run("passing", file(p.write("input", "5")));
    const kept = await run("cached", 1);
    const key = `pruned/sets/out-${engine.store.id.padEnd(32, "0")}/large`;
    await requests.send({ method: "POST", key, query: { uploads: "" } }, (response) => response.resume());
    expect(await engine.prune(everything)).toMatchObject({ runs: 2, freedBytes: 1001 });
    expect(await bucket.listUploads("pruned/")).toHaveLength(1);
    await engine.close();
    await (await p.connect({ files })).prune(everything);
    const keys = [];
    for await (const object of bucket.list("pruned/")) keys.push(object.key.split("/").at(-1));
    expect([keys, await bucket.listUploads("pruned/")]).toEqual([[kept.digest], []]);
  });
});
