// Checks that each item has one result, in order, and counts once when a service uses all features of streams together:
// a JetStream source, a keyed scan, a filter, a window with closing items, and maps that are split across two nodes.
import { rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { jetstreamManager } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";
import { expect, onTestFinished, test } from "vitest";
import { follow, range } from "../streams/support.ts";
import { describeWith, postgres, postgresStore, slow } from "../support/needs.ts";
import { isAlive, project } from "../support/project.ts";
import { startNats } from "../support/servers.ts";
import { until } from "../support/until.ts";
import { statusWhen } from "./support.ts";

// The maps are the slow steps, so a plan splits them, and one node has too few slots for the objective. The second map
// also runs for closing items, and waits there while the test holds them.
const service = `import { jetstream } from "flyball/nats";
  const stream = { source: jetstream({ stream: "EVENTS" }), throughput: "3.5/s", latency: "600ms" };
  export default workflow("all", { stream }, (flow, event) => {
    const key = event.get("key");
    const add = (total, { event }) => ({ state: total + event.n, output: total + event.n });
    const kept = flow.filter("kept", flow.scan("total", { event }, 0, add, { key }), (total) => total % 7 !== 0);
    const parts = flow.map("parts", event.get("parts"), { kept }, (part, { kept }) => {
      spin(170);
      return { value: part * kept, pid: process.pid, node: process.ppid };
    });
    flow.task("places", { parts }, ({ parts }) => note("places", JSON.stringify(parts)));
    const fold = (sum, { parts }) => parts.reduce((sum, { value }) => sum + value, sum);
    const closed = flow.window("sums", { parts }, 0, fold, { key, time: event.get("at"), size: 8, idle: "1s" });
    const copies = flow.task("copies", { closed }, ({ closed }) =>
      closed.flatMap(({ key, start, value }) => [0, 1, 2, 3].map((copy) => ({ key, start, sum: value, copy }))));
    return flow.map("alert", copies, {}, async (alert, _, ctx) => {
      spin(100);
      note("alert", JSON.stringify(alert), ctx.idempotencyKey);
      if (ctx.runId.includes("closing") && released("hold")) {
        note("held");
        while (released("hold")) await sleep(10);
      }
      return alert;
    });
  });`;

/** Three keys are busy, and four are so rare that `idle` closes their windows. Some events are late. */
const eventOf = (n: number) => ({
  n,
  key: n % 5 === 4 ? `rare ${n % 4}` : "abc"[n % 3],
  at: n % 23 === 22 ? n - 20 : n,
  parts: [1, 2, 3, 4],
});

/** The results of the service from a plain loop, which takes only the places and keys of the closing items from `results`. */
function plainLoop(results) {
  const [totals, windows] = [{}, {}];
  const close = (key) => {
    const { start, sum } = windows[key];
    windows[key] = { start: start + 8 };
    return sum === undefined ? [] : range(4).map((copy) => ({ key, start, sum, copy }));
  };
  let n = -1;
  return results.map(({ closing }) => {
    if (closing) return { item: n, closing, output: close(closing.key) };
    const { key, at } = eventOf(++n);
    const total = (totals[key] = (totals[key] ?? 0) + n);
    const start = at - (at % 8);
    const late = total % 7 !== 0 ? [{ window: "sums", key, cutoff: windows[key]?.start }] : undefined;
    if (start < windows[key]?.start) return { item: n, output: [], late };
    const output = start > windows[key]?.start ? close(key) : [];
    if (start !== windows[key]?.start) windows[key] = { start };
    if (total % 7 !== 0) windows[key].sum = (windows[key].sum ?? 0) + 10 * total;
    return { item: n, output };
  });
}

/**
 * Publishes events, a few ahead of the results, and keeps trying while the server is down. Returns a function that
 * stops it and gives the number of events.
 */
async function startPublisher(port: number, lastItem: () => number) {
  const connection = await connect({ port, maxReconnectAttempts: -1, reconnectTimeWait: 50 });
  const manager = await jetstreamManager(connection);
  await manager.streams.add({ name: "EVENTS", subjects: ["events"] });
  const client = manager.jetstream();
  let [count, isStopped] = [0, false];
  const done = (async () => {
    while (!isStopped) {
      const isDue = count < lastItem() + 6;
      const publish = () => client.publish("events", JSON.stringify(eventOf(count)), { msgID: `${count}` });
      if (isDue && (await publish().catch(() => false))) count++;
      else await sleep(10);
    }
  })();
  onTestFinished(() => ((isStopped = true), connection.close()));
  return async () => ((isStopped = true), await done, count);
}

const alertsOf = (results) => results.flatMap(({ output = [] }) => output);

/** The service is planned again after each of five kills, which takes minutes on a crowded machine. */
const long = { ...slow, timeout: 300_000 };

describeWith({ ...postgres, "nats-server": "nats-server" }, "a service on two nodes", () => {
  test("gives a plain loop's results through kills of workers, nodes and NATS", long, async () => {
    const user = project(service, { store: postgresStore() });
    const nats = await startNats(["--jetstream", "--store_dir", user.path("jetstream")]);
    onTestFinished(nats.remove);
    const node = () => user.node(["flow.ts", "--slots", "2", "--nats", nats.url]);
    let results = [];
    const stopPublishing = await startPublisher(nats.port, () => results.at(-1)?.item ?? 0);
    let owner = await node();
    const engine = await user.connect();
    const ownedBy = ({ pid }) => statusWhen(engine, "all", "an owner", (status) => status.node?.endsWith(`:${pid}`));
    await ownedBy(owner);
    ({ results } = follow(engine.results("all")));
    let other = await node();

    const places = (from: number) =>
      user
        .journal("places")
        .slice(from)
        .map((line) => JSON.parse(line.slice("places".length)));
    const isSplit = (parts) => [owner, other].every(({ pid }) => parts.some(({ node }) => node === pid));
    const untilSplit = () => {
      const from = places(0).length;
      return until("an item whose parts run on both nodes", () => places(from).some(isSplit));
    };
    /** Kills while the plan spans both nodes, and a closing item is under way. */
    const killWhileClosing = async (kill) => {
      await untilSplit();
      const heldBefore = user.journal("held").length;
      const hold = user.release("hold");
      await user.noted("held", heldBefore + 1);
      await kill();
      rmSync(hold);
    };
    const killWorkerOf = ({ pid }) =>
      process.kill(
        places(0)
          .flat()
          .findLast((part) => part.node === pid && isAlive(part.pid)).pid,
        "SIGKILL",
      );

    await killWhileClosing(() => killWorkerOf(other));
    await killWhileClosing(() => killWorkerOf(owner));
    await killWhileClosing(() => other.kill());
    other = await node();
    await killWhileClosing(() => owner.kill());
    await ownedBy(other);
    [owner, other] = [other, await node()];
    await killWhileClosing(() => nats.remove());
    await nats.up();
    await untilSplit();

    const count = await stopPublishing();
    const closingAll = [...new Set(range(count).map((n) => eventOf(n).key))].map((key) => ({ closing: { key } }));
    await until("the last event's result", () => results.at(-1).item === count - 1);
    const alertCount = alertsOf(plainLoop([...results, ...closingAll])).length;
    await until("every window to close", () => alertsOf(results).length >= alertCount);
    expect(results).toEqual(plainLoop(results));
    // However often an alert ran, it had one idempotency key, which no other alert had.
    const keys = [...new Set(user.journal("alert"))].map((line) => line.split(" ").at(-1));
    expect([keys.length, new Set(keys).size]).toEqual([alertCount, alertCount]);
    expect((await engine.services.get("all")).problems).toBeUndefined();
  });
});
