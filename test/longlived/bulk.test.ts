// Listing runs by a filter, and retrying and cancelling all that match, in the library and on the command line.
import { expect, test } from "vitest";
import { retryAll } from "../../src/client/bulk.ts";
import { jsonOf, outputOf } from "../cli/in-process.ts";
import { describeStores, slow } from "../support/needs.ts";
import { jsonLines, project } from "../support/project.ts";
import { until } from "../support/until.ts";

const flows = `
import { Fatal } from "flyball";
export const order = workflow("order", (flow, input) => flow.task("charge", { input }, ({ input }) => {
  note("charge", input);
  if (!released("fixed") || input === "bad") throw new Fatal(input === "bad" ? "Card declined" : "the gateway is down");
  return input;
}));
export const basket = workflow("basket", (flow, input) => flow.call("orders", order, input, { each: true }));
export const wire = workflow("wire", (flow) => flow.task("send", {}, () => (note("send"), new Promise(() => {})), {
  effect: "at-most-once", timeout: "20ms", undo: () => {},
}));
export const approve = workflow("approve", (flow, input) => flow.signal("approval", { after: [input] }));
export const chat = workflow("chat", (flow, input) => flow.each("users", input, (flow) =>
  flow.loop("turns", 0, (flow) => flow.receive("next", { message: "approval" }), { until: (text) => text === "bye" })));
export const manager = workflow("manager", (flow, input) => flow.call("ask", approve, input));
`;

async function ids(engine, filter) {
  const found = [];
  for await (const { id } of engine.runs(filter)) found.push(id);
  return found;
}

const ended = (runs) => Promise.allSettled(runs.map((run) => run.result()));
const reaches = (engine, filter, count) => until("the runs", async () => (await ids(engine, filter)).length === count);

describeStores("many runs", (store) => {
  test("an outage is repaired for the runs that match, and for no others", async () => {
    const p = project(flows, { store: store() });
    await p.node();
    const engine = await p.connect();
    const start = (id, tenant, tags, input = id) => engine.start("order", input, { id, tenant, tags });
    const runs = [
      await start("a", "acme", { region: "eu", account: 17 }),
      await start("b", "acme", { region: "us, west" }),
      await start("c", 7, { region: "eu" }),
      await start("d", "acme", { region: "eu" }, "bad"),
    ];
    await ended(runs);
    const { value: newest } = await engine.runs().next();
    expect(newest).toEqual(await runs[3].status());
    expect(newest).toMatchObject({ tenant: "acme", tags: { region: "eu" }, tasks: [{ state: "failed" }] });
    expect(await ids(engine, { tags: { region: "eu" } })).toEqual(["d", "c", "a"]);
    expect(await ids(engine, { tags: { region: "eu", account: 17 }, state: ["failed", "running"] })).toEqual(["a"]);
    expect(await ids(engine, { tenant: 7, state: undefined })).toEqual(["c"]);
    expect(await ids(engine, { error: "DECLINED", endedSince: "1h", since: "2020-01-01" })).toEqual(["d"]);
    // A line that a view prints matches, whole or in part, but its wording alone does not.
    const [, whyLine] = (await outputOf(p, ["why", "d"])).split("\n");
    const [cell] = /charge: .*/.exec(await outputOf(p, ["runs", "--prefix", "d"]));
    for (const error of [whyLine, whyLine.slice(2, -2), cell, "charge: Card", "Fatal: Card"])
      expect(await ids(engine, { error }), error).toEqual(["d"]);
    for (const error of ["failed", "send: Card", "Card: charge"]) expect(await ids(engine, { error })).toEqual([]);
    // The stack names the workflow's file, but only the message, the name and the task count.
    expect(await ids(engine, { error: "flow.ts" })).toEqual([]);
    expect(await ids(engine, { endedUntil: "1h" })).toEqual([]);
    expect(await outputOf(p, ["runs", "--tag", "region=us, west"])).toMatch(
      /^b +order +failed +acme +region=us, west /m,
    );
    const listed = jsonLines(await outputOf(p, ["runs", "--tenant", "acme", "--limit", "2", "--json"]));
    expect(listed.map(({ id }) => id)).toEqual(["d", "b"]);

    p.release("fixed");
    const flags = ["retry", "--tenant", "acme", "--tag", "region=eu"];
    expect(await outputOf(p, [...flags, "--dry-run"])).toBe("Would retry 2 runs.\n");
    expect(await ids(engine, { state: "failed" })).toHaveLength(4);
    expect(await jsonOf(p, flags)).toEqual({ matched: 2, retried: 2, undoOnly: 0, skipped: 0, skippedBecause: {} });
    await ended(runs);
    expect(await ids(engine, { state: "failed" })).toEqual(["d", "c", "b"]);
    expect(await engine.retryAll({ error: "gateway" })).toMatchObject({ matched: 2, retried: 2 });
    await ended(runs);
    expect(await engine.retryAll({ error: "gateway" })).toMatchObject({ matched: 0, retried: 0 });
    expect(p.journal("charge").sort().join().replaceAll("charge ", "")).toBe("a,a,b,b,bad,bad,c,c");
  });

  test(
    "a run that has failed again since it was selected is not retried twice, and an interrupted retry goes on",
    slow,
    async () => {
      const p = project(flows, { store: store() });
      const engine = await p.open();
      const runs = await engine.startMany("order", Array(1100).keys());
      await ended(runs);
      const stop = new AbortController();
      const interrupted = retryAll(engine.store, {}, { signal: stop.signal, onStored: () => stop.abort() });
      await expect(interrupted).rejects.toMatchObject({ name: "AbortError" });
      await ended(runs);
      expect(p.journal("charge")).toHaveLength(1100 + 1000);

      // While the first page is retried, someone else retries the last run, which fails again.
      let other;
      const onStored = () => (other ??= runs[1099].retry().then(() => ended(runs)));
      expect(await retryAll(engine.store, {}, { onStored })).toMatchObject({
        matched: 1100,
        retried: 1099,
        skippedBecause: { changed: 1 },
      });
      await ended(runs);
      expect(p.journal("charge")).toHaveLength(1100 + 1000 + 1100);
    },
  );

  test("children are retried through their roots, doubts stay, and cancelled runs are retried only if asked", async () => {
    const p = project(flows, { store: store() });
    const engine = await p.open();
    const basket = await engine.start("basket", ["x", "y"], { id: "basket" });
    const [doubtful, owing] = await engine.startMany("wire", [1, 2]);
    const approval = await engine.start("approve", 1);
    await Promise.all([ended([basket]), reaches(engine, { state: "in-doubt" }, 2), approval.cancel()]);
    await owing.cancel();
    p.release("fixed");

    expect(await engine.retryAll({ workflow: "order" })).toMatchObject({ matched: 1, retried: 1 });
    expect(await basket.result()).toEqual(["x", "y"]);
    expect(await engine.retryAll({})).toMatchObject({ matched: 1, skipped: 1, skippedBecause: { needsDecision: 1 } });
    expect(await engine.retryAll({ state: "cancelled" })).toMatchObject({ matched: 2, retried: 2 });
    await Promise.all([reaches(engine, { waitingFor: "approval" }, 1), reaches(engine, { state: "in-doubt" }, 2)]);

    expect(await engine.cancelAll({ workflow: "wire" })).toMatchObject({ matched: 2, cancelled: 2 });
    await ended([doubtful]);
    expect((await doubtful.status()).unsettled).toMatchObject([{ task: "send" }]);
    expect(p.journal("send")).toHaveLength(2);
  });

  test("a run whose unique key another run holds is skipped", async () => {
    const engine = await project(flows, { store: store() }).open();
    const [first, free] = [
      await engine.start("approve", 1, { unique: "a" }),
      await engine.start("approve", 1, { unique: "b" }),
    ];
    await engine.cancelAll({});
    await ended([first, free]);
    await engine.start("approve", 2, { unique: "a" });
    const counts = await engine.retryAll({ state: "cancelled" });
    expect(counts).toMatchObject({ matched: 2, retried: 1, skipped: 1, skippedBecause: { conflict: 1 } });
    expect([(await first.status()).state, (await free.status()).state]).toEqual(["cancelled", "running"]);
  });

  test("runs are found and cancelled by what they wait for, also in blocks and children and with no node", async () => {
    const p = project(flows, { store: store() });
    const engine = await p.open();
    const approved = await engine.start("approve", 1, { id: "approved" });
    await engine.start("approve", 1, { id: "plain" });
    const chat = await engine.start("chat", ["ann"], { id: "chat" });
    const over = await engine.start("chat", ["bob"], { id: "over" });
    await engine.start("manager", 1, { id: "manager" });
    await reaches(engine, { waitingFor: "approval" }, 5);
    await Promise.all([approved.signal("approval"), chat.send("approval", "hello"), over.send("approval", "bye")]);
    await ended([approved, over]);
    await reaches(engine, { waitingFor: "approval" }, 3);
    expect(await ids(engine, { waitingFor: "approval" })).toEqual(["manager~ask", "chat", "plain"]);
    expect(await ids(engine, { waitingFor: "next" })).toEqual([]);
    expect(await ids(engine, { waitingFor: "approval", state: "completed" })).toEqual([]);
    await engine.close();

    const client = await p.connect();
    expect(await client.cancelAll({ waitingFor: "approval" }, { dryRun: true })).toMatchObject({ cancelled: 3 });
    expect(await outputOf(p, ["cancel", "--waiting-for", "approval"])).toBe("Cancelled 3 runs.\n");
    expect(await ids(client, { state: "cancelled" })).toEqual(["manager~ask", "manager", "chat", "plain"]);
    expect(await client.cancelAll({})).toEqual({ matched: 0, cancelled: 0, skipped: 0, skippedBecause: {} });
  });
});

test("a filter that would match more than was meant is refused", async () => {
  const p = project(flows);
  const engine = await p.connect();
  const refusals = [
    [undefined, /the filter must be a plain object/],
    [new Map([["tenant", "acme"]]), /the filter must be a plain object/],
    [{ tennant: "acme" }, /no option "tennant"; did you mean "tenant"/],
    [{ workflow: undefined }, /workflow is undefined/],
    [{ tenant: null }, /tenant must be/],
    [{ tags: {} }, /tags is empty/],
    [{ tags: { account: undefined } }, /tags.account must be/],
    [{ error: "" }, /error must be text/],
    [{ prefix: "" }, /prefix must be text/],
    [{ state: [] }, /state must be/],
    [{ state: "completed" }, /cannot have the state "completed"/],
    [{ since: Date.now() }, /since must be a time/],
    [{ since: "2030-02-30" }, /since must be a time/],
    [{ until: new Date(NaN) }, /until must be a time/],
  ];
  for (const [filter, message] of refusals) {
    await expect(engine.retryAll(filter)).rejects.toThrow(message);
    await expect(engine.cancelAll(filter)).rejects.toThrow(message);
  }
  await expect(engine.cancelAll({}, { dryrun: true })).rejects.toThrow(/no option "dryrun"/);
  expect(() => engine.runs({ tenant: undefined })).toThrow(/tenant is undefined/);

  await expect(outputOf(p, ["cancel"])).rejects.toThrow(/say what to cancel/);
  await expect(outputOf(p, ["cancel", "--tenant", ""])).rejects.toThrow(/--tenant must be/);
  await expect(outputOf(p, ["cancel", "--tag", "account="])).rejects.toThrow(/--tag must be NAME=VALUE/);
  await expect(outputOf(p, ["cancel", "a", "--dry-run"])).rejects.toThrow(/--dry-run does not go with an id/);
  await expect(outputOf(p, ["retry", "--all", "--repeat"])).rejects.toThrow(/a decision needs the id of one run/);
});
