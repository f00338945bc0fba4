// The options `at`, `unique`, `serial`, `debounce` and `signal` from end to end, on each store.
import { getEventListeners } from "node:events";
import { rmSync } from "node:fs";
import { expect, test } from "vitest";
import { whyWaiting } from "../../dist/client/why.js";
import { decode } from "../../dist/values/codec.js";
import { describeStores } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { until } from "../support/until.ts";
import { flows } from "./flows.ts";

async function why(engine, { id }): Promise<string> {
  const [record] = await engine.store.runs.get([id]);
  return (await whyWaiting(engine.store, record)).map(({ text }) => text).join("\n");
}

describeStores("start options", (newStore) => {
  test("a run waits for its time, and keeps what is sent to it", async () => {
    const app = project(flows, { store: newStore() });
    const engine = await app.open();
    const at = new Date(Date.now() + 3_600_000);
    const far = await engine.start("talk", 0, { at });
    await far.signal("approval", "yes");
    await far.send("word", "end");
    await far.cancel();
    await expect(far.result()).rejects.toThrow("cancelled");
    await far.retry();

    const soon = await engine.start("talk", 0, { at: "700ms" });
    await soon.signal("approval", "yes");
    for (const word of ["a", "end"]) await soon.send("word", word);
    expect(await soon.result()).toEqual({ approval: "YES", heard: ["a", "end"] });
    const { createdAt, endedAt, at: soonAt } = await soon.status();
    expect(soonAt - createdAt).toBe(700);
    expect(endedAt >= soonAt).toBe(true);
    expect(await (await engine.start("job", { name: "past" }, { at: new Date(0) })).result()).toBe("past");

    expect(app.journal("begin talk")).toHaveLength(1);
    expect(await far.status()).toMatchObject({ state: "running", at });
    expect(await why(engine, far)).toContain(`it waits for its time, which is ${at.toISOString()}`);
  });

  test("a unique key gives one run until that ends, and a retry must take the key again", async () => {
    const app = project(flows, { store: newStore() });
    const engine = await app.open();
    const start = (input, name = "job") => engine.start(name, input, { unique: 17 });
    const [first, ...same] = await Promise.all([1, 2, 3].map(() => start({ name: "a", gate: "a", fail: "fixed" })));
    expect([...same, await start({ name: "ignored" })].map(({ id }) => id)).toEqual(Array(3).fill(first.id));
    expect(await (await start({ name: "o" }, "other")).result()).toBe("o");
    app.release("a");
    await expect(first.result()).rejects.toThrow("down");

    const second = await start({ name: "b", gate: "never" });
    await expect(first.retry()).rejects.toMatchObject({
      code: "CONFLICT",
      message: expect.stringContaining(second.id),
    });
    await second.cancel();
    await expect(second.result()).rejects.toThrow("cancelled");
    app.release("fixed");
    rmSync(app.path("released-a"));
    await first.retry();
    expect((await start({ name: "ignored" })).id).toBe(first.id);
    await expect(second.retry()).rejects.toMatchObject({ code: "CONFLICT" });
    app.release("a");
    expect(await first.result()).toBe("a");
  });

  test("a start never gets or changes the run of another tenant", async () => {
    const engine = await project(flows, { store: newStore() }).open();
    const conflict = { code: "CONFLICT", message: expect.stringContaining("put the tenant into") };
    for (const option of [{ unique: "k" }, { debounce: { key: "k", wait: "1h" } }, { id: "k" }]) {
      const start = (tenant?: string) => engine.start("job", tenant, { ...option, tenant, at: "1h" });
      // These share a commit, in which either tenant may come first. The later starts find a stored run.
      const tenants = ["a", "b", "a", "b"];
      const answers = await Promise.allSettled(tenants.map(start));
      const { id, tenant: owner } = await answers.find(({ value }) => value).value.status();
      expect(answers).toMatchObject(
        tenants.map((tenant) => (tenant === owner ? { value: { id } } : { reason: conflict })),
      );
      for (const tenant of ["c", undefined]) await expect(start(tenant)).rejects.toMatchObject(conflict);
    }
    const query = (select: string) => engine.store.runs.sql.query(select);
    expect(await query("SELECT id FROM flyball.runs")).toHaveLength(3);
    const [last, ...more] = await query(
      "SELECT tenant, later.input FROM flyball.debounced_inputs later JOIN flyball.runs ON runs.key = later.run",
    );
    expect([decode(last.input), ...more]).toEqual([last.tenant]);
  });

  test("a bulk retry takes the newest failed run with a unique key, and a later one takes the next", async () => {
    const app = project(flows, { store: newStore() });
    const engine = await app.open();
    const runs = [];
    for (const name of ["old", "new"]) {
      runs.push(await engine.start("job", { name, fail: "fixed" }, { unique: "k" }));
      await expect(runs.at(-1).result()).rejects.toThrow("down");
    }
    app.release("fixed");
    expect(await engine.retryAll({})).toMatchObject({ retried: 1, skippedBecause: { conflict: 1 } });
    expect(await runs[1].result()).toBe("new");
    expect(await engine.retryAll({})).toMatchObject({ retried: 1, skipped: 0 });
    expect(await runs[0].result()).toBe("old");
  });

  test("runs with a serial key take turns in order, through failures, cancels and retries", async () => {
    const app = project(flows, { store: newStore() });
    const engine = await app.open();
    const start = (input, name = "job", more = {}) => engine.start(name, input, { serial: "k", ...more });
    const later = await start({ name: "later" }, "job", { at: "1h" });
    const [a, b, cancelled] = await Promise.all([
      start({ name: "a", gate: "a", fail: "fixed" }),
      start({ name: "b", gate: "b" }, "other", { priority: -1 }),
      start({ name: "cancelled" }),
    ]);
    await engine.startMany("job", [{ name: "c" }, { name: "d" }], { serial: "k", priority: 5 });
    expect(await (await start({ name: "free" }, "job", { serial: "k2" })).result()).toBe("free");
    await app.noted("begin a");
    expect(await why(engine, b)).toBe(`it waits behind the run ${a.id}, which has the same serial key "k"`);
    await cancelled.cancel();
    app.release("a");
    await expect(a.result()).rejects.toThrow("down");
    app.release("fixed");
    await a.retry();
    await until("the retry to queue", async () => (await why(engine, a)).includes(`behind the run ${b.id}`));
    const last = await start({ name: "e" });
    app.release("b");
    await last.result();
    const order = [..."abcdae"].flatMap((name) => [`begin ${name}`, `end ${name}`]);
    expect(app.journal().filter((line) => !line.endsWith("free"))).toEqual(order);
    expect(await later.status()).toMatchObject({ state: "running", serial: "k" });
  });

  test("a debounce gives every caller one run, with the last input", async () => {
    const app = project(flows, { store: newStore() });
    await (await app.open()).close();
    const client = await app.connect();
    const start = (input, debounce) => client.start("checked", input, { debounce: { key: "k", ...debounce } });
    const [first, ...same] = await Promise.all(
      [..."abc"].map((name) => start({ name }, { wait: "1h", maxWait: "1500ms" })),
    );
    same.push(await start({ name: "d", pad: "x".repeat(5000), secret: 1 }, { wait: "1h" }));
    expect(same.map(({ id }) => id)).toEqual(Array(3).fill(first.id));
    expect(await why(client, first)).toContain("it waits for its debounce to end");
    await app.open();
    expect(await first.result()).toBe("d!5000");

    const cancelled = await start({ name: "e" }, { wait: "1h" });
    await cancelled.cancel();
    const next = await start({ name: "f" }, { wait: 0 });
    expect(await next.result()).toBe("f!");
    expect(app.journal("begin")).toEqual(["begin d!", "begin f!"]);
  });

  test("a cancel frees every key with no node up", async () => {
    const app = project(flows, { store: newStore() });
    await (await app.open()).close();
    const client = await app.connect();
    const options = { unique: "u", serial: "k" };
    const first = await client.start("job", { name: "a" }, options);
    const behind = await client.start("job", { name: "b" }, { serial: "k" });
    const waiting = await client.start("job", { name: "x" }, { serial: "k", at: "1h", unique: "v" });
    for (const run of [first, waiting]) await run.cancel();
    const again = await client.start("job", { name: "c" }, options);
    expect(await why(client, again)).toContain(`behind the run ${behind.id}`);
    expect((await client.start("job", { name: "y" }, { unique: "v", at: "1h" })).id).not.toBe(waiting.id);
    await app.open();
    await again.result();
    expect(app.journal()).toEqual(["begin b", "end b", "begin c", "end c"]);
  });

  test("a signal stops the wait for a result or for the store, and leaves nothing behind", async () => {
    const app = project(flows, { store: newStore() });
    const engine = await app.open();
    const stop = new AbortController();
    const { signal } = stop;
    const runs = await engine.startMany("job", Array(30).fill({ name: "a" }), { signal });
    await Promise.all(runs.map((run) => run.result({ signal })));
    expect(getEventListeners(signal, "abort")).toEqual([]);

    const run = await engine.start("job", { name: "b", gate: "b" });
    const waits = [run.result({ signal }), engine.start("job", { name: "c" }, { id: "c", signal })];
    stop.abort(new Error("enough"));
    for (const wait of [...waits, run.result({ signal })]) await expect(wait).rejects.toThrow("enough");
    app.release("b");
    expect(await run.result()).toBe("b");
    await expect(engine.run("job", "c").status()).rejects.toMatchObject({ code: "NOT_FOUND" });
  });
});

test("bad options are refused before anything is stored", async () => {
  const client = await project().connect();
  const debounce = { key: "k", wait: "1s" };
  const cases = [
    [{ unique: "u", id: "a" }, "give unique or id, not both"],
    [{ debounce, id: "a" }, "give debounce or id, not both"],
    [{ debounce, unique: "u" }, "give unique or debounce, not both"],
    [{ debounce: { key: "k" } }, "debounce.wait must be a duration"],
    [{ at: new Date(NaN) }, "at must be a valid Date"],
    [{ at: Date.now() }, "for a point in time, give a Date"],
    [{ at: "soon" }, "at must be a Date, or a duration"],
    [{ serial: "" }, "serial must be"],
    [{ signal: {} }, "signal must be an AbortSignal"],
    [{ tx: {} }, "tx must be one client"],
    [{ tx: { query() {} } }, "tx needs a store in PostgreSQL"],
  ];
  for (const [options, text] of cases)
    await expect(client.start("job", 0, options)).rejects.toMatchObject({
      code: "INVALID_INPUT",
      message: expect.stringContaining(text),
    });
  for (const options of [{ unique: "u" }, { debounce }])
    await expect(client.startMany("job", [0], options)).rejects.toThrow("takes only a single input");
});
