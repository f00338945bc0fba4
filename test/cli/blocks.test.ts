// What `status`, `show`, `why` and `logs` say about blocks, on each store.
import { afterAll, beforeAll, expect, test } from "vitest";
import { openClient } from "../../dist/client/client.js";
import { describeStores, slow } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { until } from "../support/until.ts";
import { blockFlows } from "../support/block-flows.ts";

const flows = `${blockFlows}
export const kept = workflow("kept", (flow) =>
  flow.loop("turns", 0, (flow, n) => flow.task("turn", { n }, ({ n }) => n + 1), { until: (n) => n === 30, keep: 2 }));
export const large = workflow("large", (flow) => {
  const raw = flow.map("read", flow.task("list", {}, () => [1, 2, 3]), {}, (n) => "x".repeat(23_000_000 + n));
  return flow.map("size", raw, {}, (text) => text.length);
});`;

describeStores("views of blocks", (store) => {
  let p, engine, client, cleanUp;
  beforeAll(async () => {
    p = project(flows, { store: store(), atEnd: (end) => (cleanUp = end) });
    engine = await p.open();
    client = await openClient(p.store, {});
  });
  afterAll(async () => {
    await client.close();
    await cleanUp();
  });

  const reasons = async (id, label?) =>
    (label
      ? await client.explainLabel(await client.findRun(id), label)
      : (await client.explainRuns(id))[0].reasons
    ).map(({ text }) => text);
  const waitsFor = (id, text) => until(text, async () => (await reasons(id)).some((reason) => reason.includes(text)));
  const logged = async (id, task) => {
    const lines = [];
    for await (const line of client.readLog(id, { task })) lines.push(`${line.task} ${line.text}`);
    return lines.sort();
  };
  const states = ({ elements }) => elements.map(({ label, state }) => `${label} ${state}`);

  test("nested blocks are collapsed, and open by index or by key", async () => {
    const run = await engine.start("sync", undefined, { id: "sync" });
    await p.noted("saving slow");
    await waitsFor("sync", 'with the key "a]/b"');
    const counts = { total: 5, done: 1, fallback: 1, running: 1, waiting: 2 };
    await expect.poll(async () => (await run.status("pages[last]/rows")).tasks[0].parts).toEqual(counts);
    expect((await run.status()).tasks).toMatchObject([{ name: "pages", verb: "loop", state: "running", iteration: 2 }]);
    expect(states(await run.status("pages"))).toEqual(["pages[2] running", "pages[1] done", "pages[0] done"]);
    expect(await run.status("pages", { limit: 1, from: 1 })).toMatchObject({ elements: [{ element: 1 }], next: 0 });
    expect(await run.status("pages[1]")).toMatchObject({ state: "done", input: 1, output: 2 });
    expect((await run.status("pages[2]")).tasks.map(({ name }) => name)).toEqual(["fetch", "rows", "next"]);

    const inState = async (state) => states(await run.status("pages[2]/rows", { state }));
    expect(await inState("running")).toEqual(["pages[2]/rows[1:slow] running"]);
    expect(await inState("waiting")).toEqual(["pages[2]/rows[3:a]/b] waiting", "pages[2]/rows[4:77] waiting"]);
    expect(await inState("done")).toEqual(["pages[2]/rows[0:acme] done"]);
    expect((await run.status("pages[2]/rows", { state: "fallback" })).elements).toMatchObject([
      { key: "bad", error: { message: "no such row", task: "pages[2]/rows[2:bad]/save" } },
    ]);
    for (const name of ["rows[acme]", "rows[0]", "rows[0:acme]"])
      expect(await run.status(`pages[2]/${name}`)).toMatchObject({ label: "pages[2]/rows[0:acme]", output: "acme" });
    for (const name of ["rows[77]", "rows[:77]"]) expect((await run.status(`pages[2]/${name}`)).element).toBe(4);
    expect((await run.status("pages[2]/rows[a]/b]")).tasks[0]).toMatchObject({ name: "kind", case: "true" });
    expect((await run.status("pages[2]/rows[a]/b]/approve")).state).toBe("waiting");
    expect(states(await run.status("pages[2]/rows[0]/kind"))).toEqual([
      "pages[2]/rows[0:acme]/kind[true] skipped",
      "pages[2]/rows[0:acme]/kind[false] done",
    ]);

    for (const [label, message] of [
      ["pages[3]", 'the latest iteration is "pages[2]"'],
      ["pages[99999999999]", 'the latest iteration is "pages[2]"'],
      ["pages[2]/rows[9]", '"rows" has 5 elements'],
      ["pages[2]/rows[nobody]", 'has the key "nobody"'],
      ["pages[2]/rowz", '"rows"'],
      ["rows[0]", "say which iteration, as in pages[0]/rows"],
      ["pages[2]/pages", 'is not inside "pages[2]"'],
      ["pages[2]/rows[0]/approve", "has not chosen that case"],
    ])
      await expect(run.status(label)).rejects.toThrow(message);

    await run.send("approve", 1, { key: "typo" });
    expect(await reasons("sync")).toEqual([
      expect.stringMatching(
        /^"pages\[2\]\/rows\[3:a\]\/b\]\/approve" waits for the message "approve" with the key "a\]\/b" until .*: flyball send sync approve --key 'a\]\/b' --value JSON$/,
      ),
      expect.stringContaining("--key 77"),
      expect.stringMatching(/^"pages\[2\]\/rows\[1:slow\]\/save" is running on .*, at 50%/),
      '1 message "approve" with the key "typo" waits unread in the mailbox, until a receive asks for it',
    ]);
    expect(await reasons("sync", "pages[2]/rows[77]")).toEqual([expect.stringContaining("--key 77")]);
    expect(await reasons("sync", "pages[2]/rows")).toHaveLength(3);

    expect(await logged("sync", "fetch")).toEqual([0, 1, 2].map((n) => `pages[${n}]/fetch page ${n}`));
    expect(await logged("sync", "pages[1]")).toEqual([
      "pages[1]/fetch page 1",
      "pages[1]/rows[0:acme]/save saving acme",
    ]);
    expect(await logged("sync", "pages[2]/rows[acme]")).toEqual(["pages[2]/rows[0:acme]/save saving acme"]);
    expect(await logged("sync", "pages[0]/rows")).toEqual(["pages[0]/rows[0:acme]/save saving acme"]);
    expect(await logged("sync", "pages")).toEqual(await logged("sync", undefined));

    const [top, rows] = await Promise.all([
      p.cli(["show", "sync"]),
      p.cli(["show", "sync", "pages[2]/rows", "--limit", "3"]),
    ]);
    expect(top.stdout).toMatch(
      /^pages +running +iteration 2\n\nTo look inside a block: flyball show sync 'pages\[2\]'$/m,
    );
    expect(rows.stdout).toContain("1 done, 1 fallback, 1 running, 2 waiting of 5");
    expect(rows.stdout).toContain("For more: flyball show sync 'pages[2]/rows' --from 3");
    await run.cancel();
  });

  test("many waits of one step are one reason, and a failed element is listed with its error", async () => {
    const run = await engine.start("many", 30, { id: "many" });
    await waitsFor("many", "like 29 other tasks");
    expect(await reasons("many")).toHaveLength(1);
    await run.send("go", true, { key: 3 });
    await expect.poll(async () => (await run.status()).tasks[1].parts).toEqual({ total: 30, done: 1, waiting: 29 });
    await run.send("go", false, { key: 20 });
    await expect(run.result()).rejects.toThrow("refused");
    expect((await run.status()).tasks[1]).toMatchObject({
      state: "failed",
      parts: { total: 30, done: 1, failed: 1, stopped: 28 },
      error: { task: "items[20]/use" },
    });
    expect((await run.status("items", { state: "failed" })).elements).toMatchObject([
      { label: "items[20]", error: { message: "refused" } },
    ]);
  });

  test("a loop's pause, and a failure of its until, are told in users' words", async () => {
    const [paused, broken] = [await engine.start("poll", 0, { id: "poll" }), await engine.start("poll", -5)];
    await waitsFor("poll", "pauses");
    expect(await reasons("poll")).toEqual([
      expect.stringMatching(/^the loop "tries" pauses until .*, and then begins iteration 1$/),
    ]);
    expect((await paused.status()).tasks).toMatchObject([
      { state: "waiting", iteration: 0, pausedUntil: expect.any(Date) },
    ]);
    await expect(broken.result()).rejects.toThrow(/^the until function of "tries\[0\]" failed/);
    expect((await broken.status("tries[0]")).tasks.map(({ name }) => name)).toEqual(["count"]);
  });

  test("a race shows its winner while the loser is undone", async () => {
    const run = await engine.start("race", undefined, { id: "race" });
    await expect.poll(() => run.status("nap").then(({ state }) => state, String)).toBe("waiting");
    await run.send("stop");
    await p.noted("releasing");
    expect(await reasons("race")).toEqual([
      expect.stringContaining('"first[slow]" has lost its race'),
      expect.stringContaining('the undo of "hold" is running'),
    ]);
    expect((await run.status()).tasks).toMatchObject([{ state: "running", winner: "heard" }]);
    p.release("hold");
    await run.result();
    expect(states(await run.status("first"))).toEqual(["first[slow] stopped", "first[heard] done"]);
  });

  test("a list that was too large to store is not shown as undefined", slow, async () => {
    const run = await engine.start("large", undefined, { id: "large" });
    await run.result();
    expect(await run.status("read")).toMatchObject({ state: "done", outputInElements: true });
    const inputOf = async (label) =>
      (await client.readInputs(await client.findStep(await client.findRun("large"), label)))[0].value;
    expect(await inputOf("size")).toMatchObject({ isInParts: true });
    expect((await inputOf("size[1]")).decoded).toHaveLength(23_000_002);
  });

  test("the iterations that keep has deleted are not listed, and asking for one says why", slow, async () => {
    const run = await engine.start("kept");
    await run.result();
    await until("the deletion", async () => (await run.status("turns")).elements.length === 2);
    expect((await run.status()).tasks).toMatchObject([{ state: "done", iteration: 29 }]);
    await expect(run.status("turns[3]/turn")).rejects.toMatchObject({
      code: "NOT_FOUND",
      message: '"turns[3]" has been deleted, because the loop has keep: 2; the latest iteration is "turns[29]"',
    });
  });

  test("a doubt in a block, and one in its child, have labels that retry accepts", async () => {
    const run = await engine.start("pay", ["ann", "bob"], { id: "pay" });
    await expect.poll(async () => (await run.status()).unsettled.length, { timeout: 30_000 }).toBe(2);
    const { unsettled } = await run.status();
    expect(unsettled).toMatchObject([
      { run: "pay", task: "people[1:bob]/charge" },
      { run: "pay~people~0~mail", task: "post" },
    ]);
    await expect.poll(async () => (await run.status()).tasks[0].parts).toEqual({ total: 2, "in-doubt": 2 });
    expect(await reasons("pay", "people[bob]")).toEqual([expect.stringContaining("--assume 'people[1:bob]/charge'")]);
    expect((await run.status("people[ann]/mail")).child).toBe("pay~people~0~mail");
    for (const { task } of unsettled) await run.retry({ assume: { task, value: "ok" } });
    expect(await run.result()).toEqual(["ok", "sent"]);
  });
});

test("flyball run shows how far its blocks have come, and the message that it waits for", async () => {
  const running = project(blockFlows).spawn(["run", "flow.ts", "--workflow", "many", "--input", "2", "--id", "r"]);
  await running.says("items: 2 waiting of 2");
  await running.says("flyball send r go --key 0");
  expect(running.stderr).not.toContain("--key 1");
});
