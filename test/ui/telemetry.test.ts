import { execFile } from "node:child_process";
import { once } from "node:events";
import { realpathSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { unsentSpans } from "../../src/telemetry/spans.ts";
import { blockFlows } from "../support/block-flows.ts";
import { describeStores, describeWith, postgres, postgresStore, slow } from "../support/needs.ts";
import { jsonLines, project, root } from "../support/project.ts";
import { freePort, isListening } from "../support/servers.ts";
import { connectSqlite } from "../support/sqlite.ts";
import { until } from "../support/until.ts";
import { startUi } from "./support.ts";

const caller = { traceId: "4bf92f3577b34da6a3ce929d0e0e4736", spanId: "00f067aa0ba902b7" };
const traceparent = `00-${caller.traceId}-${caller.spanId}-01`;

/** Starts an OTLP collector over HTTP. It keeps each span and log record, with the attributes as plain fields. */
async function startCollector() {
  const [spans, logs] = [[], []];
  const flat = (item) => ({
    ...item,
    ...Object.fromEntries(item.attributes.map(({ key, value }) => [key, Object.values(value)[0]])),
  });
  const server = createServer(async (request, response) => {
    const { resourceSpans = [], resourceLogs = [] } = await json(request);
    if (request.url === "/v1/traces") spans.push(...resourceSpans.flatMap((one) => one.scopeSpans[0].spans).map(flat));
    if (request.url === "/v1/logs") logs.push(...resourceLogs.flatMap((one) => one.scopeLogs[0].logRecords).map(flat));
    response.end("{}");
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, spans, logs };
}

const simple = `export default workflow("simple", (flow, input) =>
  flow.task("greet", { input }, ({ input }, ctx) => {
    ctx.log("hello");
    console.log("printed");
    if (input === "bad") throw new Error("no greeting");
  }));`;

describeWith(postgres, "a trace", () => {
  test(
    "continues the caller's trace, grows as tasks end, and has each span once although a node is killed",
    slow,
    async () => {
      const app = project(
        `const child = workflow("child", (flow) => flow.task("inner", {}, () => 1));
      export default workflow("parent", (flow, input) => {
        const first = flow.map("first", input, {}, (n) => n);
        const cut = flow.task("cut", { first }, async (_, ctx) => { note("cut"); if (ctx.attempt === 1) await gate("never"); });
        return flow.call("call", child, cut);
      });`,
        { store: postgresStore() },
      );
      const collector = await startCollector();
      const args = ["flow.ts", "--slots", "1", "--traces", collector.url, "--logs", collector.url];
      const [first, ui] = await Promise.all([app.node(args, { env: { OTEL_BSP_SCHEDULE_DELAY: "50" } }), startUi(app)]);
      await ui.post(
        "/runs",
        { workflow: "parent", input: [1, 2], id: "unsampled" },
        { traceparent: traceparent.replace(/1$/, "0") },
      );
      await ui.post("/runs", { workflow: "parent", input: [1, 2], id: "r" }, { traceparent });
      await app.noted("cut", 2);
      const second = await app.node(args);
      await until("the spans of the map", () => collector.spans.length === 3);
      const { store } = await app.connect();
      const [{ key }] = await store.runs.get(["r"]);
      const lastEnd = Math.max(...collector.spans.map(({ endTimeUnixNano }) => Math.round(endTimeUnixNano / 1e6)));
      await until(
        "the store to record that they were sent",
        async () => (await store.traceMarks.get([key])).get(key)?.sentUntil > lastEnd,
      );
      await first.kill();
      await Promise.all([ui.reaches("r", "completed"), ui.reaches("unsampled", "completed")]);
      await until("the healing's record", () => collector.logs.some(({ kind }) => kind === "heal"));
      await second.kill("SIGTERM");

      const { spans, logs } = collector;
      const names = new Map([[caller.spanId, "caller"], ...spans.map(({ spanId, name }) => [spanId, name])]);
      expect(spans.map(({ name, parentSpanId }) => `${names.get(parentSpanId)} > ${name}`).sort()).toEqual([
        "call > run child",
        "caller > run parent",
        "first > first",
        "first > first",
        "run child > inner",
        "run parent > call",
        "run parent > cut",
        "run parent > first",
      ]);
      expect(new Set(spans.map(({ traceId }) => traceId))).toEqual(new Set([caller.traceId]));
      expect(spans.find(({ name }) => name === "run parent")["flyball.critical_path"].values).toEqual(
        ["first", "cut", "call"].map((stringValue) => ({ stringValue })),
      );
      expect((await ui.read("/runs/r~call")).traceId).toBe(caller.traceId);
      const spanOf = (task: string) => spans.find((span) => span["flyball.task"] === task);
      expect(spanOf("first[0]")["flyball.node"]).toContain(`:${first.pid}`);
      expect(spanOf("cut")).toMatchObject({
        "flyball.node": expect.stringContaining(`:${second.pid}`),
        "flyball.attempt": 2,
        events: [{ name: "failed attempt" }],
      });
      expect(BigInt(spanOf("cut").startTimeUnixNano)).toBeGreaterThanOrEqual(BigInt(spanOf("first").endTimeUnixNano));
      expect(logs.find(({ runId, source }) => runId === "r" && source === "engine")).toMatchObject({
        traceId: caller.traceId,
        severityText: "warn",
        task: "cut",
      });
    },
  );
});

test("a node serves metrics and its health, and each line that it writes is JSON", slow, async () => {
  const app = project(simple);
  const [port, nobody] = [await freePort(), await freePort()];
  const env = { FLYBALL_LOGS: "json", OTEL_EXPORTER_OTLP_TIMEOUT: "100" };
  const node = await app.node(
    ["flow.ts", "--slots", "3", "--metrics", `${port}`, "--traces", `http://127.0.0.1:${nobody}`],
    { env },
  );
  const engine = await app.connect();
  await Promise.allSettled(
    (await engine.startMany("simple", ["a", "b", "bad"], { id: "g" })).map((run) => run.result()),
  );

  const wanted = [
    'flyball_runs_total{workflow="simple",state="completed"} 2',
    'flyball_runs_total{workflow="simple",state="failed"} 1',
    'flyball_runs_total{workflow="simple",state="cancelled"} 0',
    'flyball_tasks_total{workflow="simple",task="greet",state="done"} 2',
    'flyball_failed_attempts_total{workflow="simple",task="greet"} 1',
    'flyball_task_duration_seconds_count{workflow="simple",task="greet"} 3',
    'flyball_space_size{space="waiting"} 0',
    "flyball_cluster_slots 3",
  ];
  const scrape = async () => (await (await fetch(`http://127.0.0.1:${port}/metrics`)).text()).split("\n");
  await expect.poll(scrape, { timeout: 30_000 }).toEqual(expect.arrayContaining(wanted));
  expect(await scrape()).toContainEqual(expect.stringMatching(/^flyball_cluster_slots_wanted \d+$/));
  const health = await fetch(`http://127.0.0.1:${port}/healthz`);
  expect([health.status, await health.json()]).toMatchObject([
    200,
    { status: "ok", slots: 3, slotsWanted: expect.any(Number) },
  ]);

  const healthIs = (status: number) => until(`${status}`, async () => (await fetch(health.url)).status === status);
  const lock = connectSqlite(app.store);
  lock.exec("BEGIN IMMEDIATE");
  // Meanwhile, a run in another project ends before its exporter times out, and must still warn about the collector.
  const [brief] = await Promise.all([
    project(simple).cli(["run", "flow.ts", "--slots", "1", "--traces", `http://127.0.0.1:${nobody}`]),
    healthIs(503),
  ]);
  expect(brief.stderr).toContain("is the collector up?");
  const cutOff = await scrape();
  expect(cutOff).toContain("flyball_node_healthy 0");
  expect(cutOff.filter((line) => /^flyball_(cluster|space)_/.test(line))).toEqual([]);
  lock.close();
  await healthIs(200);

  await node.says("some traces are dropped");
  const records = jsonLines((await node.kill("SIGTERM")).stderr);
  expect(records.filter(({ runId }) => runId === "g/2").sort((a, b) => a.source.localeCompare(b.source))).toMatchObject(
    [
      { source: "engine", level: "warn" },
      { source: "log", message: "hello", task: "greet", attempt: 1, traceId: expect.stringMatching(/^[\da-f]{32}$/) },
      { source: "run", level: "error", error: "Error: no greeting" },
      { source: "stdout", message: "printed" },
    ],
  );
  expect(records.filter(({ message }) => message === "printed")).toHaveLength(3);
  expect(records).toContainEqual(expect.objectContaining({ source: "controller", kind: "start-navigator" }));
});

test("flyball run continues TRACEPARENT and marks a failure, and a bad setting is refused", async () => {
  const app = project(simple);
  const { url, spans } = await startCollector();
  await app.cli(["run", "flow.ts", "--slots", "1", "--input", '"bad"'], {
    env: { TRACEPARENT: traceparent, FLYBALL_TRACES: url },
  });
  expect(spans).toMatchObject([
    { name: "run simple", traceId: caller.traceId, parentSpanId: caller.spanId, status: { code: 2 } },
    { name: "greet", status: { code: 2, message: "no greeting" } },
  ]);
  await expect(app.open({ telemetry: { traces: "localhost:4318" } })).rejects.toThrow(
    "open: telemetry.traces must be the URL",
  );
  await expect(app.open({ telemetry: { metrics: 70_000 } })).rejects.toThrow("must be a port");
  // The address of NATS is checked after the metrics port has been opened.
  const metrics = await freePort();
  await expect(app.open({ telemetry: { metrics }, nats: "http://127.0.0.1" })).rejects.toThrow("NATS");
  expect(await isListening(metrics)).toBe(false);
});

test("a trace is sent in several exports, and a retry adds only what is new", () => {
  const step = (name, verb, ...after) => ({
    name,
    verb,
    after,
    needs: [],
    list: verb === "map" ? { step: 0 } : undefined,
  });
  const graph = { steps: [step("(input)", "input"), step("a", "task"), step("m", "map", 1)] };
  const row = (step, part, state, at) => ({ step, part, state, at, ms: 1, attempt: 1, node: null, count: null });
  let mark;
  const sent = [];
  const send = (now, endedAt, ...rows) => {
    const record = { id: "r", workflow: "w", createdAt: 0, endedAt, stopReason: {} };
    const run = { traceId: "t", record, graph, rows: [row(0, -1, "done", 0), ...rows], failedAttempts: [] };
    const { spans, hasMore: more, ...rest } = unsentSpans(run, mark, now, new Map());
    mark = rest.mark;
    sent.push(...spans);
    return [...spans.map(({ name, attributes }) => attributes["flyball.task"] ?? name), ...(more ? ["…"] : [])];
  };
  const begun = [row(1, -1, "done", 10), row(2, -1, "waiting", 10), row(2, 0, "done", 5000)];
  expect(send(5100, null, ...begun)).toEqual(["a", "…"]);
  expect(send(9000, null, ...begun)).toEqual(["m[0]"]);
  // This row's time is much earlier than the time at which its commit became visible.
  expect(send(9500, 5500, ...begun, row(2, 1, "failed", 5500))).toEqual(["run w", "m", "m[1]"]);
  const mended = [begun[0], row(2, -1, "done", 20_000), begun[2], row(2, 1, "done", 20_000)];
  expect(send(20_000, 20_000, ...mended)).toEqual(["run w", "m", "m[1]"]);
  const ids = sent.map(({ id }) => id);
  expect(new Set(ids).size).toBe(8);
  expect(sent.map(({ parentId }) => ids.indexOf(parentId))).toEqual([2, 3, -1, 2, 3, -1, 5, 6]);
});

test("the library loads no telemetry unless it is turned on, and continues the application's active span", async () => {
  const app = project(simple);
  const { url, spans } = await startCollector();
  symlinkSync(realpathSync(join(root, "node_modules/@opentelemetry")), app.path("node_modules/@opentelemetry"));
  const script = app.write(
    "main.mjs",
    `import { createRequire } from "node:module";
    import { open } from "flyball";
    const runOnce = async (telemetry) => {
      const engine = await open({ workflows: ["flow.ts"], slots: 1, telemetry });
      await (await engine.start("simple", "a")).result();
      await engine.close();
      console.log(Object.keys(createRequire(import.meta.url).cache).some((path) => path.includes("@opentelemetry")));
    };
    await runOnce(undefined);
    const { context, trace, ROOT_CONTEXT } = await import("@opentelemetry/api");
    const active = trace.setSpanContext(ROOT_CONTEXT, { ...${JSON.stringify(caller)}, traceFlags: 1 });
    context.setGlobalContextManager({ active: () => active, with: (_, fn, self, ...args) => fn.apply(self, args) });
    await runOnce({ traces: "${url}" });`,
  );
  expect((await promisify(execFile)(process.execPath, [script], { cwd: app.dir })).stdout).toBe("false\ntrue\n");
  expect(spans).toMatchObject([
    { name: "run simple", traceId: caller.traceId, parentSpanId: caller.spanId },
    { name: "greet" },
  ]);
});

describeStores("the trace of blocks", (store) => {
  test("nests each task in its element or iteration, and log records have the same labels", async () => {
    const app = project(
      `${blockFlows}
      export default workflow("top", (flow) => flow.loop("rounds", 0, (flow, n) => {
        const rows = flow.each("rows", flow.task("list", {}, () => ["a", "b"]), (flow, row) =>
          flow.call("mail", letter, flow.task("save", { row }, ({ row }, ctx) => (ctx.log("saved"), row))), { key: (row) => row });
        return flow.task("next", { n, rows }, ({ n }) => n + 1);
      }, { until: async (n) => n === 2 }));`.replace('"300ms"', '"1m"'),
      { store: store() },
    );
    const { url, spans, logs } = await startCollector();
    expect((await app.cli(["run", "flow.ts", "--traces", url, "--logs", url])).code).toBe(0);
    const byId = new Map(spans.map((span) => [span.spanId, span]));
    expect(byId.size).toBe(spans.length);
    const chain = (span) => (span ? [...chain(byId.get(span.parentSpanId)), span["flyball.task"] ?? span.name] : []);
    const posts = spans.filter(({ name }) => name === "post").map((span) => chain(span).join(" > "));
    expect(posts.sort()).toEqual(
      [0, 1].flatMap((n) =>
        [`rounds[${n}]/rows[0:a]`, `rounds[${n}]/rows[1:b]`].map(
          (row) => `run top > rounds > rounds[${n}] > rounds[${n}]/rows > ${row} > ${row}/mail > run letter > post`,
        ),
      ),
    );
    expect(spans.filter(({ name }) => name.includes("("))).toEqual([]);
    expect(logs.map((line) => Object.values(line))).toContainEqual(
      expect.arrayContaining(["rounds[1]/rows[1:b]/save"]),
    );
  });
});
