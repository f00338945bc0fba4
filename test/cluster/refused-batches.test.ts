import { randomBytes } from "node:crypto";
import { afterAll, beforeAll, expect, inject, onTestFinished, test } from "vitest";
import { whyWaiting } from "../../src/client/why.ts";
import { emptyChanges } from "../../src/store/batch.ts";
import { encodePart } from "../../src/store/row-codec.ts";
import { openStore } from "../../src/store/store.ts";
import { describeWith, postgres, postgresStore } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { startProxy } from "../support/proxy.ts";
import { sql } from "../support/servers.ts";
import { until } from "../support/until.ts";

/** PostgreSQL compresses a long index entry, so these names are random. Each takes 300 bytes. */
const longNames = Array.from({ length: 11 }, () =>
  String.fromCharCode(...[...randomBytes(100)].map((byte, at) => 0x4e00 + byte * 64 + ((at * byte) % 64))),
);

const flows = `
const book = (flow) => flow.task("book", {}, () => "ticket", { undo: (ticket, _, ctx) => note("undo", ctx.runId, ticket) });
export const echo = workflow("echo", (flow, input) => {
  const booked = book(flow);
  const said = flow.task("say", { input, booked }, async ({ input }, ctx) => {
    note("say", ctx.runId);
    await gate(input.gate);
    if (input.log) for (const line of ["before", input.log.toUpperCase(), "after"]) ctx.log(line);
    return input.word.toUpperCase().repeat(input.times ?? 1);
  }, { retries: 3 });
  return flow.task("count", { said }, ({ said }) => said.length);
});
export const deep = ${JSON.stringify(longNames)}.reduce(
  (child, name, depth) => workflow("deep" + depth, (flow) => flow.call(name, child, book(flow))),
  workflow("leaf", (flow, input) => input));
export const charge = workflow("charge", (flow) => flow.task("charge", {}, (_, ctx) => (note("charge", ctx.runId), "poison".toUpperCase()), { undo: () => note("refund") }));
export const mail = workflow("mail", (flow) => flow.task("mail", {}, (_, ctx) => (note("mail", ctx.runId), "poison".toUpperCase()), { effect: "at-most-once", retries: 2 }));
export const talk = workflow("talk", (flow, word) => flow.task("talk", { word }, async ({ word }, ctx) => {
  ctx.emit("first"); await gate("talk"); ctx.emit("second", word.event?.toUpperCase()); return word.result?.toUpperCase(); }));
export const timed = workflow("timed", { schedule: { cron: "* * * * * *", input: "POISON" } }, (flow, word) => word);
export const shout = workflow("shout", (flow, word) => flow.task("up", { word }, ({ word }) => word.toUpperCase(), { limit: { name: "l", concurrency: 2 } }));`;

/** Makes the server refuse the rows of a table that meet a condition. */
function forbid(store: string, table: string, condition: string) {
  const schema = new URL(store).searchParams.get("schema");
  return sql(store, `ALTER TABLE ${schema}.${table} ADD CONSTRAINT no_poison CHECK (NOT (${condition})) NOT VALID`);
}

describeWith(postgres, "a batch that PostgreSQL refuses", () => {
  let p, engine, store, proxy, cleanUp;
  beforeAll(async () => {
    proxy = await startProxy(postgresStore());
    p = project(flows, { store: proxy.url, atEnd: (end) => (cleanUp = end) });
    p.release("open");
    engine = await p.open();
    store = await openStore(p.store);
    for (const table of ["tasks", "blobs"]) await forbid(p.store, table, "position('POISON' IN value) > 0");
    await forbid(p.store, "emitted_events", "position('POISON' IN value) > 0");
    await forbid(p.store, "logs", "text = 'POISON'");
    await forbid(p.store, "stream_chunks", "position('POISON' IN data) > 0");
  });
  afterAll(async () => {
    await store.close();
    await cleanUp();
    proxy.close();
  });

  const outcome = (run) => run.result().catch((error) => error.message);

  test("retracts the events of a task whose event or result is refused, and of no other", async () => {
    const runs = await engine.startMany("talk", [{ event: "poison" }, { result: "poison" }, { result: "a" }]);
    await Promise.all(runs.map((run) => run.events().next()));
    p.release("talk");
    const refused = (what) => expect.stringContaining(`the database refused to store ${what}`);
    expect(await Promise.all(runs.map(outcome))).toEqual([refused("an event"), refused("its result"), "A"]);
    const names = runs.map(() => []);
    for (const [index, run] of runs.entries())
      for await (const { name = "retracted" } of run.events()) names[index].push(name);
    expect(names).toEqual([
      ["first", "retracted"],
      ["first", "second", "retracted"],
      ["first", "second"],
    ]);
  });

  test("fails only the runs whose results are refused, runs their undos, and repeats no task", async () => {
    const words = ["a", "poison", "bb", "ccc", "poison", "dddd"];
    const runs = await engine.startMany(
      "echo",
      words.map((word) => ({ word, gate: "mixed" })),
      { id: "mixed" },
    );
    await p.noted("say mixed");
    p.release("mixed");
    const refused = expect.stringMatching(/"say".*refused to store its result: .*no_poison/s);
    expect(await Promise.all(runs.map(outcome))).toEqual([1, refused, 2, 3, refused, 4]);
    expect(p.journal("say mixed")).toHaveLength(words.length);
    expect(p.journal("undo mixed").sort()).toEqual(["undo mixed/1 ticket", "undo mixed/4 ticket"]);
  });

  test("leaves an undo owed, or an at-most-once task in doubt, when the task's result is refused", async () => {
    const [charge, mail] = await Promise.all(["charge", "mail"].map((name) => engine.start(name, null, { id: name })));
    expect(await outcome(charge)).toContain("refused to store its result");
    await until("the doubt", async () => (await mail.status()).state === "in-doubt");
    expect([p.journal("charge").length, p.journal("refund"), p.journal("mail").length]).toEqual([1, [], 1]);
    const unsettled = await Promise.all([charge, mail].map(async (run) => (await run.status()).unsettled));
    const cause = expect.stringContaining("refused to store its result");
    expect(unsettled).toMatchObject([[{ kind: "owed-undo", cause }], [{ task: "mail", cause }]]);
  });

  test("fails a run whose child's id is too long for an index, and undoes every level", async () => {
    const run = await engine.start(`deep${longNames.length - 1}`, null, { id: "deep" });
    expect(await outcome(run)).toMatch(/a child run's id is too long \(index row size \d+ exceeds/);
    const family = await store.history.runs({ idPrefix: "deep" }, 20);
    expect(family.map(({ state }) => state)).toEqual(Array(9).fill("failed"));
    expect(p.journal("undo deep").sort()).toEqual(family.map(({ id }) => `undo ${id} ticket`).sort());
  });

  test("replaces a refused log line, and the run completes", async () => {
    const run = await engine.start("echo", { word: "a", log: "poison", gate: "open" }, { id: "logs" });
    expect(await run.result()).toBe(1);
    const schema = new URL(p.store).searchParams.get("schema");
    const lines = await sql(
      p.store,
      `SELECT text FROM ${schema}.logs JOIN ${schema}.runs ON key = run WHERE runs.id = 'logs' ORDER BY logs.id`,
    );
    expect(lines.map(({ text }) => text)).toEqual([
      "before",
      expect.stringContaining("refused to store a line"),
      "after",
    ]);
  });

  test("quarantines a run whose failure is refused too, and continues it once the store accepts it", async () => {
    await forbid(p.store, "runs", "id = 'stuck' AND state <> 'running'");
    const run = await engine.start("echo", { word: "a", gate: "open" }, { id: "stuck" });
    const fault = async () =>
      (await whyWaiting(store, (await store.runs.get(["stuck"]))[0])).find(({ kind }) => kind === "fault");
    expect((await until("the run to be quarantined", fault)).text).toMatch(
      /refused to store the run's next step.*no_poison/,
    );
    expect(await (await engine.start("shout", "other")).result()).toBe("OTHER");
    // The failure stays refused. Otherwise a try that was refused just before this change would go on to store it.
    await sql(
      p.store,
      `ALTER TABLE ${new URL(p.store).searchParams.get("schema")}.runs DROP CONSTRAINT no_poison,
       ADD CONSTRAINT no_poison CHECK (id <> 'stuck' OR state IN ('running', 'completed'))`,
    );
    expect([await run.result(), p.journal("say stuck").length]).toEqual([1, 1]);
  });

  test("fails a run whose large result breaks the connection every time", async () => {
    const { intercept } = proxy;
    onTestFinished(() => void (proxy.intercept = intercept));
    proxy.intercept = (text, bytes, link) => (text.includes("HUGEHUGE") ? link.cut() : link.forward(bytes));
    const inputs = [
      { word: "huge", times: 300_000, gate: "open" },
      { word: "small", gate: "open" },
    ];
    const runs = await engine.startMany("echo", inputs, { id: "cut" });
    expect(await Promise.all(runs.map(outcome))).toEqual([expect.stringContaining("refused to store its result"), 5]);
    expect(p.journal("undo cut")).toEqual(["undo cut/0 ticket"]);
  });

  test("rejects only the bad start of those that share a commit", async () => {
    const starts = ["a", "POISON", "b", "c"].map((word) => engine.start("shout", word).then(outcome, String));
    expect(await Promise.all(starts)).toEqual(["A", expect.stringContaining("no_poison"), "B", "C"]);
  });

  test("reports a scheduled start that is refused", async () => {
    const decisions = `SELECT decision FROM ${new URL(p.store).searchParams.get("schema")}.decisions WHERE decision LIKE '%refused%'`;
    const { decision } = await until("a refusal", async () => (await sql(p.store, decisions))[0]);
    expect(JSON.parse(decision).text).toMatch(/^"timed" skips a scheduled run.*no_poison/);
  });

  test("ends only the stream whose commit is refused, and keeps the permits of another", async () => {
    const outputs = async (words, id) => {
      const all = [];
      for await (const { output } of engine.stream("shout", words, { id })) all.push(output);
      return all;
    };
    const runs = await engine.startMany("shout", Array(4).fill("poison"));
    const [good] = await Promise.all([
      outputs(Array(40).fill("a"), "good"),
      expect(outputs(["poison"], "bad")).rejects.toThrow("no_poison"),
      ...runs.map((run) => expect(run.result()).rejects.toThrow("no_poison")),
    ]);
    expect(good).toEqual(Array(40).fill("A"));
    expect((await store.streams.get("bad")).owner).toBe(null);
  });
});

describeWith(postgres, "PostgreSQL's limits", () => {
  const empty = { ...emptyChanges(), pool: 0, lease: 1, consumed: [], finished: [], claims: [] };

  test("a voided batch is never stored, and a stored one can't be voided", async () => {
    const store = await openStore(postgresStore());
    onTestFinished(() => store.close());
    await store.cluster.join(1, 0, {});
    const send = async (seq) => (await store.commit({ ...empty, seq, shards: [seq] }))?.shards;
    const voided = (seq) => store.cluster.voidBatch(1, seq);
    expect([await send(1), await voided(1), await voided(2), await voided(2)]).toEqual([[1], false, true, true]);
    expect([await send(2), await send(4)]).toEqual([undefined, [4]]);
  });

  test("statement_timeout and temp_file_limit do not stop a start, a batch or a stream's commit", async () => {
    await (await openStore(`${inject("postgres")}?schema=limited`)).close();
    await sql(
      inject("postgres"),
      `CREATE FUNCTION limited.slow() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(0.15); RETURN NULL; END $$;
       ${["runs", "logs", "stream_chunks"].map((table) => `CREATE TRIGGER slow AFTER INSERT ON limited.${table} EXECUTE FUNCTION limited.slow();`).join("")}`,
    );
    const options = encodeURIComponent("-cstatement_timeout=100 -ctemp_file_limit=0 -cwork_mem=64kB");
    const store = await openStore(`${inject("postgres")}?schema=limited&query_timeout=100&options=${options}`);
    onTestFinished(() => store.close());
    await store.cluster.join(1, 0, {});
    expect(await store.runs.start([{ id: "a", pool: 0, workflow: "w", graph: "g" }])).toEqual([]);
    const logs = Array(2000).fill({
      run: 1,
      step: 1,
      part: encodePart(undefined),
      attempt: 1,
      source: "log",
      text: "x".repeat(100),
    });
    expect(await store.commit({ ...empty, seq: 1, logs })).toMatchObject({ claimed: [] });
    const stream = { id: "s", workflow: "w", graph: "g", live: false, objective: {} };
    await store.streams.create(stream);
    await store.streams.acquire(await store.streams.get("s"), 1, stream);
    const counts = { stored: 1, committed: 0, failed: 0, dropped: 0 };
    const chunks = [{ kind: "inputs", first: 0, count: 1, data: Buffer.from("x") }];
    expect(await store.streams.commit({ key: 1, lease: 1, seq: 2, ...counts, chunks, states: [] })).toBe("running");
  });
});
