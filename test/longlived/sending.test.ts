// What a sender of messages is told, and what is stored. No node serves these runs, so their messages stay waiting.
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { MailboxFullError, workflow } from "../../dist/index.js";
import { decode } from "../../dist/values/codec.js";
import { InputError } from "../../dist/values/errors.js";
import { describeStores, describeWith, postgres, postgresStore, slow } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { startProxy } from "../support/proxy.ts";
import { startUi } from "../ui/support.ts";

const say = z.object({ text: z.string().refine((text) => text !== "rude"), times: z.number().default(1) });
const chat = workflow("chat", (flow) => [
  flow.receive("say", { schema: say }),
  flow.receive("note"),
  flow.receive("count", { message: "answer", key: "7", schema: z.number() }),
  flow.receive("word", { message: "answer", key: "word", schema: z.string() }),
]);

async function startChat(store: string | undefined) {
  const p = project(undefined, { store });
  const engine = await p.connect();
  const run = await engine.start(chat, undefined, { id: "r" });
  const waiting = async () => {
    const rows = await engine.store.sql.query("SELECT * FROM flyball.messages WHERE step IS NULL ORDER BY id");
    return rows.map(({ name, key, value }) => [name, key, decode(value)]);
  };
  return { p, engine, run, waiting };
}

describeStores("sending messages", (store) => {
  test("a bad message is refused, and changes nothing", async () => {
    const { engine, run, waiting } = await startChat(store());
    const byName = engine.run("chat", "r");
    const refusals = [
      [() => engine.run(chat, "nope").send("note"), "there is no run nope"],
      [() => run.send("sya"), '"chat" receives no message "sya"; did you mean "say"?'],
      [() => run.send("count", 1), "there are: say, note, answer"],
      [() => run.send(5), "the name of a message must be text"],
      [() => run.send("say", { text: "rude" }), 'the message "say" does not fit its schema: text:'],
      [() => byName.send("say", { text: 5 }), 'the message "say" does not fit its schema: text:'],
      [() => run.send("answer", "seven", { key: 7 }), 'the message "answer" does not fit its schema'],
      [() => run.send("note", () => {}), 'the message "note"'],
      [() => run.send("note", Buffer.alloc(2 ** 20)), 'the message "note" is larger than 1 MiB'],
      [() => run.send("note", 1, { keys: "a" }), 'did you mean "key"?'],
      ...["", "a\0", "x".repeat(201), NaN, null, {}].map((key) => [
        () => run.send("note", 1, { key }),
        "the key of a message must be",
      ]),
      ...["", "a~b", "x".repeat(201), 1].map((id) => [() => run.send("note", 1, { id }), "an id must be"]),
    ];
    for (const [send, message] of refusals) {
      const sent = send();
      await expect(sent).rejects.toThrow(message);
      await expect(sent).rejects.toThrow(InputError);
    }
    expect(await waiting()).toEqual([]);
  });

  test("messages are stored as they were sent and in the order of the calls, without stripped fields", async () => {
    const { engine, run, waiting } = await startChat(store());
    const value = { text: "hi", password: "secret" };
    const sends = [run.send("say", value), run.send("answer", 1, { key: 7 }), run.send("answer", "a", { key: "word" })];
    value.text = "changed";
    for (let index = 0; index < 20; index++) sends.push(engine.run("chat", "r").send("note", index));
    expect(await Promise.all(sends)).toEqual(Array(23).fill({ isNew: true }));
    expect(await waiting()).toEqual([
      ["say", null, { text: "hi" }],
      ["answer", "7", 1],
      ["answer", "word", "a"],
      ...Array.from({ length: 20 }, (_, index) => ["note", null, index]),
    ]);
  });

  test("the same id again is ignored, from any sender and also after the run has ended", async () => {
    const { p, run, waiting } = await startChat(store());
    const other = (await p.connect()).run("chat", "r");
    const sent = await Promise.all([run, other].map((sender) => sender.send("note", 1, { id: "a" })));
    expect(sent.map(({ isNew }) => isNew).sort()).toEqual([false, true]);
    await run.cancel();
    expect(await other.send("note", 2, { id: "a" })).toEqual({ isNew: false });
    await expect(run.send("note", 2, { id: "b" })).rejects.toThrow("the run r was cancelled, so it takes no message");
    expect(await waiting()).toEqual([["note", null, 1]]);
  });

  test("a mailbox is full at its count or its bytes, and has room again once messages are taken", async () => {
    const { engine, run } = await startChat(store());
    const write = (sql: string) => engine.store.sql.transact([[sql]]);
    const fill = (count: number, size: number) =>
      write(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ${count})
        INSERT INTO flyball.messages (run, name, at, size, mailbox_count, mailbox_bytes)
        SELECT key, 'note', 0, ${size}, i, i * ${size} FROM n, flyball.runs ORDER BY i`);
    const takeOldest = () =>
      write(
        "UPDATE flyball.messages SET step = 2 WHERE id = (SELECT min(id) FROM flyball.messages WHERE step IS NULL)",
      );

    await fill(9999, 1);
    await run.send("note", 1, { id: "last" });
    await expect(run.send("note", 2)).rejects.toThrow("the run r is full: at most 10,000 messages or 64 MiB may wait");
    expect(await run.send("note", 1, { id: "last" })).toEqual({ isNew: false });
    await takeOldest();
    await run.send("note", 2);
    await expect(run.send("note", 3)).rejects.toThrow(MailboxFullError);

    await write("UPDATE flyball.messages SET step = 2");
    await fill(63, 2 ** 20);
    const large = Buffer.alloc(600_000);
    await run.send("note", large);
    await expect(run.send("note", large)).rejects.toThrow(MailboxFullError);
    await run.send("note", "small");
    await takeOldest();
    expect(await run.send("note", large)).toEqual({ isNew: true });
  });
});

test("the command line and the API send messages", async () => {
  const { p, run, waiting } = await startChat(undefined);
  const send = ["send", "r", "answer", "3", "--key", "7", "--id", "a"];
  const [ui, first] = await Promise.all([startUi(p), p.json(send)]);
  expect(first).toMatchObject({ id: "r", message: "answer", isNew: true, next: expect.stringContaining("No node") });
  const [again, bad] = await Promise.all([p.cli(send), p.cli(["send", "r", "say", "--value", "{}"])]);
  expect(again).toMatchObject({ code: 0, stdout: 'Ignored: r has been sent the id "a" before.\n' });
  expect(bad).toMatchObject({ code: 2, stderr: expect.stringContaining("does not fit its schema") });

  const post = async (path: string, body?: unknown, headers = {}) => {
    const { status, body: answer } = await ui.post(`/runs/${path}`, body, headers);
    return [status, answer.isNew ?? answer.error.field];
  };
  expect(await post("r/messages/answer?key=word&id=b", '"x"')).toEqual([201, true]);
  expect(await post("r/messages/note", undefined, { "idempotency-key": "b" })).toEqual([200, false]);
  expect(await post("r/messages/note")).toEqual([201, true]);
  expect(await post("r/messages/say", { text: 5 })).toEqual([400, "text"]);
  expect(await post("r/messages/note?id=a~b")).toEqual([400, "id"]);
  expect(await post(`r/messages/note?key=${"x".repeat(201)}`)).toEqual([400, undefined]);
  expect(await post("r/messages/nope")).toEqual([404, undefined]);
  expect(await post("nope/messages/note")).toEqual([404, undefined]);
  expect(await waiting()).toEqual([
    ["answer", "7", 3],
    ["answer", "word", "x"],
    ["note", null, undefined],
  ]);

  const engine = await p.connect();
  await engine.store.sql.transact([[`UPDATE flyball.messages SET size = ${2 ** 26}, mailbox_bytes = ${2 ** 26}`]]);
  expect(await post("r/messages/note", 1)).toEqual([429, undefined]);
  await run.cancel();
  expect(await post("r/messages/note")).toEqual([409, undefined]);
});

describeWith(
  postgres,
  "sending messages through an outage",
  () => {
    test("a message whose commit loses its reply is stored once, and counts as new", async () => {
      const proxy = await startProxy(postgresStore());
      onTestFinished(() => proxy.close());
      const { run, waiting } = await startChat(proxy.url);
      let commits = 0;
      proxy.intercept = (text, bytes, link) => {
        if (text.includes("COMMIT") && link.sent.includes("sender_id") && commits++ % 2 === 0) link.loseReply();
        link.forward(bytes);
      };
      expect([await run.send("note", 1), await run.send("note", 2, { id: "a" })]).toEqual(
        Array(2).fill({ isNew: true }),
      );
      expect([commits, (await waiting()).map(([, , value]) => value)]).toEqual([4, [1, 2]]);
    });
  },
  slow,
);
