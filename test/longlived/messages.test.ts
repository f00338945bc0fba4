// Messages, and signals inside blocks, on real nodes. sending.test.ts checks what a sender is told.
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { describeStores, slow } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { until } from "../support/until.ts";

const flows = `import { z } from "zod";
const text = z.string().refine((text) => text !== "bad").transform((text) => text.slice(0, 20));
/** Lists the values of \`next\` until one is "end". It leaves out null, which stands for a timeout. */
const collect = (flow, next) => flow.loop("turns", [], (flow, list) =>
  flow.task("add", { list, value: next(flow) }, ({ list, value }) => {
    if (value === "fail" && !released("mended")) throw new Error("not mended");
    note("took", value);
    return value === null ? list : [...list, value];
  }), { until: (list) => list.at(-1) === "end" });

export const plain = workflow("plain", (flow) => collect(flow, (flow) => flow.receive("m")));
export const checked = workflow("checked", (flow) => collect(flow, (flow) => flow.receive("m", { schema: text })));
export const hasty = workflow("hasty", (flow) =>
  collect(flow, (flow) => flow.receive("m", { schema: text, timeout: 15, fallback: () => null })));
export const racing = workflow("racing", (flow) => collect(flow, (flow) => flow.race("first", {
  heard: (flow) => flow.receive("m"),
  checked: (flow) => flow.receive("also", { message: "m", schema: text }),
  quiet: (flow) => (flow.sleep("nap", 15), null),
}).get("value")));
export const keyed = workflow("keyed", (flow, keys) => flow.each("keys", keys, (flow, key) =>
  collect(flow, (flow) => flow.receive("m", { key }))));

export const deadline = workflow("deadline", (flow) => {
  const first = flow.receive("first", { message: "m", timeout: "3s", fallback: () => "timed out" });
  return [first, flow.receive("second", { message: "m", after: [first] })];
});
export const signals = workflow("signals", (flow, input) => {
  const answer = flow.branch("route", input, {
    ask: (flow) => flow.race("first", {
      yes: (flow) => flow.signal("yes", { schema: text }),
      no: (flow) => flow.signal("no"),
    }),
    hurry: (flow) => [flow.signal("quick", { timeout: 1, fallback: () => "timed out" }), flow.signal("slow")],
  });
  return [answer, flow.signal("end", { after: [answer] })];
});`;

const isAt = async (run, task: string, state = "waiting") =>
  (await run.status()).tasks.some((other) => other.name === task && other.state === state);
const sendAll = (run, values: unknown[], options = {}) => Promise.all(values.map((v) => run.send("m", v, options)));

describeStores("messages", (store) => {
  test("a message that fails its schema in a worker is dropped, and those that wait outlast a failure", async () => {
    const p = project(flows, { store: store() });
    const engine = await p.open({ slots: 1 });
    const run = await engine.start("checked", undefined, { id: "r" });
    await engine.close();
    const sender = (await p.connect()).run("checked", "r");
    await sendAll(sender, ["a", "bad", "b".repeat(100_000), "fail", "c"]);

    const next = (await p.open({ slots: 1 })).run("checked", run.id);
    await expect(next.result()).rejects.toThrow('task "turns[2]/add" failed');
    await expect(sender.send("m", "x")).rejects.toThrow("the run r has failed, so it takes no message");
    p.release("mended");
    await next.retry();
    await sender.send("m", "end");
    expect(await next.result()).toEqual(["a", "b".repeat(20), "fail", "c", "end"]);
    expect((await p.cli(["logs", "r"])).stdout).toMatch(/dropped.*does not fit its schema/);
  });

  test("a signal inside a branch or a race is taken, and is refused once its body is left out", async () => {
    const engine = await project(flows, { store: store() }).open({ slots: 1 });
    const asked = await engine.start("signals", "ask");
    await asked.signal("yes", "please");
    await until("the race", () => isAt(asked, "end"));
    await asked.signal("yes", "please");
    await expect(asked.signal("yes", "other")).rejects.toThrow("has been received already");
    await expect(asked.signal("no")).rejects.toThrow('is not waited for: another body has won the race "first"');
    await expect(asked.signal("slow")).rejects.toThrow('is not waited for: the branch "route" has taken another case');
    await asked.signal("end", 1);
    expect(await asked.result()).toEqual([{ name: "yes", value: "please" }, 1]);

    const hurried = await engine.start("signals", "hurry");
    const [{ key }] = await engine.store.runs.get([hurried.id]);
    const fallbacks = "SELECT step FROM flyball.tasks WHERE run = $1 AND state = 'fallback'";
    await until("the timeout", async () => (await engine.store.sql.query(fallbacks, key)).length > 0);
    await expect(hurried.signal("quick")).rejects.toThrow("has timed out");
    await expect(hurried.signal("no")).rejects.toThrow('the branch "route" has taken another case');
    await Promise.all([hurried.signal("slow", 1), hurried.signal("end", 2)]);
    expect(await hurried.result()).toEqual([["timed out", 1], 2]);
  });

  test("with no node up, a message before the deadline wins, and a later one is kept", slow, async () => {
    const p = project(flows, { store: store() });
    const engine = await p.open({ slots: 1 });
    const runs = await engine.startMany("deadline", [0, 1]);
    for (const run of runs) await until("the wait", () => isAt(run, "first"));
    await engine.close();
    const client = await p.connect();
    const [early, late] = runs.map(({ id }) => client.run("deadline", id));
    await early.send("m", "early");
    await sleep(3100);
    await Promise.all([early.send("m", "late"), late.send("m", "late")]);
    await p.open({ slots: 1 });
    expect([await early.result(), await late.result()]).toEqual([
      ["early", "late"],
      ["timed out", "late"],
    ]);
  });

  test("messages of several senders are taken exactly once and in order, through SIGKILLs", slow, async () => {
    const p = project(flows, { store: store() });
    let node = await p.node(["flow.ts", "--slots", "1"]);
    const engines = await Promise.all([p.connect(), p.connect(), p.connect()]);
    const names = ["plain", "checked", "hasty", "racing", "keyed"];
    const keys = [0, 1, 2];
    for (const name of names) await engines[0].start(name, keys, { id: name });

    // Each sender's messages have the sender's number as their key. A second engine sends some of them again.
    let isSending = true;
    const sendMany = async (name: string, sender: number): Promise<string[]> => {
      const sent = [];
      for (; isSending; await sleep(Math.random() * 120)) {
        const value = `${sender}:${sent.length}`;
        const senders = sent.length % 4 === 0 ? [sender, (sender + 1) % 3] : [sender];
        const send = (at: number) => engines[at].run(name, name).send("m", value, { key: sender, id: value });
        expect((await Promise.all(senders.map(send))).filter(({ isNew }) => isNew)).toHaveLength(1);
        sent.push(value);
      }
      return sent;
    };
    const sending = Promise.all(names.map((name) => Promise.all(keys.map((sender) => sendMany(name, sender)))));
    for (let kills = 0; kills < Number(process.env.MESSAGE_KILLS ?? 2); kills++) {
      await p.noted("took", p.journal("took").length + 100);
      await node.kill();
      node = await p.node(["flow.ts", "--slots", "1"]);
    }
    isSending = false;

    for (const [index, sent] of (await sending).entries()) {
      const run = engines[0].run(names[index], names[index]);
      if (run.id === "keyed") {
        for (const key of keys) await run.send("m", "end", { key });
        expect(await run.result()).toEqual(sent.map((values) => [...values, "end"]));
        continue;
      }
      const stored = await engines[0].store.sql.query(
        "SELECT sender_id FROM flyball.messages WHERE run = (SELECT key FROM flyball.runs WHERE id = $1) ORDER BY id",
        run.id,
      );
      await run.send("m", "end");
      const taken = await run.result();
      expect(taken, run.id).toEqual([...stored.map((row) => row.sender_id), "end"]);
      expect(keys.map((key) => taken.filter((value) => value.startsWith(`${key}:`)))).toEqual(sent);
    }
  });
});
