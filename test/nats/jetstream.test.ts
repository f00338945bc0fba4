import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { jetstreamManager } from "@nats-io/jetstream";
import { connect, headers, nanos } from "@nats-io/transport-node";
import { expect, onTestFinished, test, vi } from "vitest";
import { jetstream } from "../../dist/nats/index.js";
import { outputs, statusWhen, take } from "../services/support.ts";
import { range, runningSums } from "../streams/support.ts";
import { describeWith, slow } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { startNats } from "../support/servers.ts";
import { until } from "../support/until.ts";

/** A server with a password, and the stream "S" of the subjects `s.*`. */
async function server(config = {}) {
  const folder = mkdtempSync(join(tmpdir(), "flyball-nats-"));
  const nats = await startNats(["--jetstream", "--store_dir", folder, "--user", "me", "--pass", "s3cret"]);
  const login = { port: nats.port, user: "me", pass: "s3cret", maxReconnectAttempts: -1, reconnectTimeWait: 50 };
  const connection = await connect(login);
  onTestFinished(async () => {
    await connection.close();
    await nats.remove();
    rmSync(folder, { recursive: true });
  });
  const manager = await jetstreamManager(connection);
  const create = () => manager.streams.add({ name: "S", subjects: ["s.*"], ...config });
  await create();
  const send = (subject, data, options) => manager.jetstream().publish(subject, data, options);
  return {
    ...nats,
    url: nats.url.replace("//", "//me:s3cret@"),
    streams: manager.streams,
    create,
    send,
    publish: async (subject, ...values) => {
      for (const value of values) await send(subject, JSON.stringify(value));
    },
    consumers: () => manager.consumers.list("S").next(),
    reconnected: () =>
      until("the connection", () =>
        connection.flush().then(
          () => true,
          () => false,
        ),
      ),
  };
}

/** Calls a source as a stream would, and collects what it yields and reports. */
function read(source, after?) {
  const stopped = new AbortController();
  const seen = { items: [], gaps: [], isCaughtUp: undefined, error: undefined };
  const ctx = {
    signal: stopped.signal,
    reportGap: (message, { missing }) => seen.gaps.push({ message, missing }),
    setCaughtUp: (isCaughtUp) => (seen.isCaughtUp = isCaughtUp),
  };
  const done = (async () => {
    for await (const item of source(after, ctx)) seen.items.push(item);
  })().catch((error) => (seen.error = error));
  const stop = async () => (stopped.abort(), await done, seen);
  onTestFinished(async () => void (await stop()));
  const wait = (what, condition) =>
    until(what, () => {
      if (seen.error) throw seen.error;
      return condition();
    });
  const untilItems = (count) => wait(`${count} items`, () => seen.items.length >= count && seen.isCaughtUp);
  return { seen, done, stop, wait, untilItems, finish: (count) => untilItems(count).then(stop) };
}

const valuesOf = ({ items }) => items.map(({ value }) => value);
const lastOf = ({ items }) => items.at(-1).position;
const needs = { "nats-server": "nats-server" };

describeWith(needs, "jetstream", () => {
  test("reads one subject in order, continues after a position, and leaves no consumer", async () => {
    const nats = await server();
    const source = jetstream({ stream: "S", subject: "s.a", servers: nats.url });
    await Promise.all(range(300).map((n) => nats.publish(n % 2 ? "s.b" : "s.a", n)));
    const first = read(source);
    await first.untilItems(150);
    await nats.publish("s.b", "other");
    await nats.publish("s.a", 300);
    const seen = await first.finish(151);
    expect([valuesOf(seen), seen.gaps]).toEqual([range(151).map((n) => 2 * n), []]);
    const second = await read(source, seen.items[148].position).finish(2);
    expect([valuesOf(second), second.gaps]).toEqual([[298, 300], []]);
    expect(await nats.consumers()).toEqual([]);
  });

  test("reports deleted and purged messages, and a stream that was made again", async () => {
    const nats = await server();
    const source = jetstream({ stream: "S", subject: "s.>", servers: nats.url });
    await nats.publish("s.a", 1, 2, 3, 4, 5, 6);
    await nats.streams.deleteMessage("S", 3);
    const all = await read(source).finish(5);
    expect([valuesOf(all), all.gaps]).toEqual([
      [1, 2, 4, 5, 6],
      [{ message: expect.stringContaining("number 3"), missing: 1 }],
    ]);

    await nats.publish("s.a", 7, 8);
    await nats.streams.purge("S");
    await nats.publish("s.a", 9);
    const purged = await read(source, lastOf(all)).finish(1);
    expect([valuesOf(purged), purged.gaps.map(({ missing }) => missing)]).toEqual([[9], [2]]);

    await nats.streams.delete("S");
    await nats.create();
    await nats.publish("s.a", ...range(12));
    const remade = await read(source, lastOf(purged)).finish(12);
    expect([valuesOf(remade), remade.gaps]).toEqual([range(12), [{ message: expect.stringContaining("made again") }]]);
  });

  test("decodes as it is told, and yields an error for a message that it cannot decode", async () => {
    const nats = await server();
    const tagged = headers();
    tagged.set("Tag", "x");
    await nats.send("s.a", '{"id":12345678901234567890}', { headers: tagged });
    await nats.send("s.a", "{");
    await nats.send("s.a", Uint8Array.of(255));
    const decoded = async (decode) =>
      (await read(jetstream({ stream: "S", servers: nats.url, decode })).finish(3)).items.map(
        ({ value, error }) => error?.message ?? value,
      );
    const notText = "message 3 on s.a is not valid UTF-8";
    expect(await decoded()).toEqual([
      { id: 12345678901234567890n },
      expect.stringContaining("2 on s.a is not valid JSON"),
      notText,
    ]);
    expect((await decoded("text")).slice(1)).toEqual(["{", notText]);
    expect((await decoded("bytes"))[2]).toEqual(Uint8Array.of(255));
    expect(await decoded(async ({ headers, sequence }) => headers.Tag ?? sequence)).toEqual([["x"], 2, 3]);
  });

  test("says what is wrong with its stream or its login, without the password", async () => {
    const nats = await server({ retention: "interest" });
    const errorOf = async (options) => (await read(jetstream(options)).done).message;
    expect(await errorOf({ stream: "T", servers: nats.url })).toBe(
      `cannot read the JetStream stream T at 127.0.0.1:${nats.port}: stream not found`,
    );
    expect(await errorOf({ stream: "S", servers: nats.url })).toContain('has the retention "interest"');
    expect(await errorOf({ stream: "S", servers: nats.url.replace("s3cret", "wr0ng") })).toMatch(
      /^cannot use(?!.*wr0ng)/,
    );
    expect(await errorOf({ stream: "S" })).toContain("give the node --nats URL");
  });
});

describeWith(
  needs,
  "jetstream over time",
  () => {
    test("reports expired messages that nothing follows, but not those of other subjects that it saw pass", async () => {
      const nats = await server({ max_age: nanos(500), duplicate_window: nanos(100) });
      const options = { stream: "S", servers: nats.url };
      const [all, one] = [read(jetstream(options)), read(jetstream({ ...options, subject: "s.a" }))];
      await Promise.all([all.untilItems(0), one.untilItems(0)]);
      await nats.publish("s.a", 1);
      const position = lastOf(await all.finish(1));
      await one.untilItems(1);
      await nats.publish("s.b", 2, 3);
      await until("the messages to expire", async () => (await nats.streams.info("S")).state.messages === 0);

      const [exact, unsure] = [options, { ...options, subject: "s.a" }].map((given) =>
        read(jetstream(given), position),
      );
      for (const { wait, seen } of [exact, unsure]) await wait("the gap", () => seen.gaps.length > 0);
      await nats.publish("s.a", 4);
      expect((await exact.finish(1)).gaps).toEqual([
        { message: expect.stringContaining("numbers 2 to 3"), missing: 2 },
      ]);
      expect((await unsure.finish(1)).gaps).toEqual([
        { message: expect.stringContaining("may have had the subject s.a") },
      ]);
      expect((await one.finish(2)).gaps).toEqual([]);
    });

    test("reads only a little ahead, and notices a purge and the loss of its consumer while it is held up", async () => {
      const nats = await server();
      await Promise.all(range(500).map((n) => nats.publish("s.a", n)));
      const gaps = [];
      const ctx = {
        signal: new AbortController().signal,
        reportGap: (_, { missing }) => gaps.push(missing),
        setCaughtUp() {},
      };
      const items = jetstream({ stream: "S", servers: nats.url })(undefined, ctx);
      onTestFinished(async () => void (await items.return()));
      for (const n of range(5)) expect((await items.next()).value.value).toBe(n);
      const delivered = (await nats.consumers())[0].delivered.stream_seq;
      expect(delivered).toBeLessThanOrEqual(65);
      await nats.streams.purge("S", { seq: 401 });
      await vi.waitUntil(async () => (await nats.consumers()).length === 0, { timeout: 30_000, interval: 200 });
      const expected = [...range(delivered).slice(5), 400, 401];
      for (const n of expected) expect((await items.next()).value.value).toBe(n);
      expect(gaps).toEqual([400 - delivered]);
    });

    test("feeds a service through a bad message, a killed server, a killed node and a missing stream", async () => {
      const nats = await server();
      const user = project(`import { jetstream } from "flyball/nats";
        export default workflow("sums", { stream: { source: jetstream({ stream: "S", subject: "s.a" }) } }, (flow, n) =>
          flow.scan("sum", { n }, 0, (sum, { n }) => ({ state: sum + n, output: sum + n })));`);
      const first = await user.node(["flow.ts", "--nats", nats.url]);
      const engine = await user.connect();
      const waitsFor = (text) => statusWhen(engine, "sums", text, (status) => JSON.stringify(status).includes(text));
      await nats.publish("s.a", 0, 1, 2);
      await nats.publish("s.b", 100);
      await statusWhen(engine, "sums", "results", (status) => status?.items.committed === 3);

      await nats.remove();
      await waitsFor("its source failed");
      await nats.up();
      await nats.reconnected();
      await nats.publish("s.a", 3, 4);
      expect(await outputs(engine, "sums", 5)).toEqual(runningSums(5));

      await first.kill();
      await nats.publish("s.a", 5);
      const second = await user.node(["flow.ts", "--nats", nats.url]);
      expect(await outputs(engine, "sums", 6)).toEqual(runningSums(6));
      expect(first.stderr + second.stderr).not.toContain("has a gap");

      await nats.streams.delete("S");
      await waitsFor("stream not found");
      await nats.create();
      await nats.send("s.a", "{");
      await nats.publish("s.a", 6);
      const [bad, good] = (await take(engine.results("sums"), 8)).slice(6);
      expect([bad.error.message, good.output]).toEqual([
        expect.stringContaining("message 1 on s.a is not valid JSON"),
        21,
      ]);
      await waitsFor("deleted and made again");

      const folder = dirname(user.store);
      const stored = readdirSync(folder).filter((name) => name.startsWith("store.db"));
      const texts = [first.stderr, second.stderr, ...stored.map((name) => readFileSync(join(folder, name), "latin1"))];
      expect(texts.filter((text) => text.includes("s3cret"))).toEqual([]);
    });
  },
  slow,
);
