import { execFile } from "node:child_process";
import { once } from "node:events";
import { realpathSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { promisify } from "node:util";
import Sqlite from "better-sqlite3";
import { expect, onTestFinished, test } from "vitest";
import { describeWith, postgres, postgresStore } from "../support/needs.ts";
import { jsonLines, project, root } from "../support/project.ts";
import { freePort } from "../support/servers.ts";
import { until } from "../support/until.ts";
import { startUi } from "./support.ts";

const caller = { traceId: "4bf92f3577b34da6a3ce929d0e0e4736", spanId: "00f067aa0ba902b7" };
const traceparent = `00-${caller.traceId}-${caller.spanId}-01`;

/** Takes OTLP over HTTP, and keeps each span and log record with its attributes as plain fields. */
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
  test("continues the caller's, and is whole across nodes although one is killed", async () => {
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
    const args = ["flow.ts", "--traces", collector.url, "--logs", collector.url];
    const [first, ui] = await Promise.all([app.node(args), startUi(app)]);
    await ui.post(
      "/runs",
      { workflow: "parent", input: [1, 2], id: "unsampled" },
      { traceparent: traceparent.replace(/1$/, "0") },
    );
    await ui.post("/runs", { workflow: "parent", input: [1, 2], id: "r" }, { traceparent });
    await app.noted("cut", 2);
    const second = await app.node(args);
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
  });
});

test("a node serves metrics and its health, and each line that it writes is JSON", async () => {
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
  const lock = new Sqlite(app.store).exec("BEGIN IMMEDIATE");
  await healthIs(503);
  expect(await scrape()).toContain("flyball_node_healthy 0");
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
  await app.cli(["run", "flow.ts", "--input", '"bad"'], { env: { TRACEPARENT: traceparent, FLYBALL_TRACES: url } });
  expect(spans).toMatchObject([
    { name: "run simple", traceId: caller.traceId, parentSpanId: caller.spanId, status: { code: 2 } },
    { name: "greet", status: { code: 2, message: "no greeting" } },
  ]);
  await expect(app.open({ telemetry: { traces: "localhost:4318" } })).rejects.toThrow(
    "open: telemetry.traces must be the URL",
  );
  await expect(app.open({ telemetry: { metrics: 70_000 } })).rejects.toThrow("must be a port");
});

test("the library loads no telemetry unasked, and continues the application's active span", async () => {
  const app = project(simple);
  const { url, spans } = await startCollector();
  symlinkSync(realpathSync(join(root, "node_modules/@opentelemetry")), app.path("node_modules/@opentelemetry"));
  const script = app.write(
    "main.mjs",
    `import { createRequire } from "node:module";
    import { open } from "flyball";
    const runOnce = async (telemetry) => {
      const engine = await open({ workflows: ["flow.ts"], telemetry });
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
