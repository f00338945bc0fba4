import { expect, test } from "vitest";
import { describeStores } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { until } from "../support/until.ts";
import { startUi, tour } from "./support.ts";

async function setUp(source: string, store?: string) {
  const app = project(source, { store });
  const [node, ui] = await Promise.all([app.node(), startUi(app)]);
  return { app, node, ui };
}

const awaitsSignal = (ui, id: string) =>
  until("the signal", async () => (await ui.read(`/runs/${id}`)).waitingFor.some(({ kind }) => kind === "signal"));

describeStores("the API", (store) => {
  test("lists, retries and cancels the runs that match a filter", async () => {
    const { app, ui } = await setUp(tour, store());
    const engine = await app.connect();
    const input = { words: ["a"], fail: true };
    await engine.start("tour", input, { id: "x", tenant: "acme", tags: { city: "Paris, Texas", size: 2 } });
    await engine.start("tour", input, { id: "y", tenant: "other", tags: { size: 2 } });
    const ids = async (query) => (await ui.read(`/runs?${query}`)).runs.map(({ id }) => id);
    await until("the signals", async () => (await ids("waitingFor=approval")).length === 2);
    expect((await ui.read("/runs?tag=city=Paris, Texas&tag=size=2")).runs).toMatchObject([
      { id: "x", tenant: "acme", tags: { city: "Paris, Texas", size: "2" } },
    ]);
    expect(await ids("tenant=acme&since=1h")).toEqual(["x~twice~0", "x"]);
    await ui.post("/runs/x/signals/approval", { by: "ann" });
    await ui.reaches("x", "failed");

    const filter = { waitingFor: "approval", tags: { size: 2 } };
    expect((await ui.post("/bulk/cancel", { filter, dryRun: true })).body).toMatchObject({ cancelled: 1 });
    for (const wider of [{ tennant: "a" }, { tenant: null }, { tenant: "" }, { tags: {} }, { tags: [] }, undefined])
      expect((await ui.post("/bulk/cancel", { filter: wider })).status).toBe(400);
    expect(await ids("state=running")).toEqual(["y"]);
    expect((await ui.post("/bulk/cancel", { filter })).body).toMatchObject({ matched: 1, cancelled: 1, skipped: 0 });
    await ui.reaches("y", "cancelled");
    app.release("mended");
    const retried = await ui.post("/bulk/retry", { filter: { error: "cannot finish", endedSince: "1h" } });
    expect(retried.body).toEqual({ matched: 1, retried: 1, undoOnly: 0, skipped: 0, skippedBecause: {} });
    await ui.reaches("x", "completed");

    expect((await ui.post("/runs/x/retry", { redo: ["twice[0]"] })).status).toBe(200);
    await ui.reaches("x", "completed");
    expect(await ids("prefix=x~")).toEqual(["x~twice~0~again1", "x~twice~0"]);
  });

  test("starts, shows, signals, retries and cancels runs", async () => {
    const { app, node, ui } = await setUp(tour, store());
    const input = { words: ["a", "bcd", "ef"], fail: true };
    const started = await ui.post("/runs", { workflow: "tour", input }, { "idempotency-key": "a/1" });
    expect(started).toMatchObject({ status: 201, body: { id: "a/1", state: "running" } });
    expect(started.headers.get("location")).toBe("/api/runs/a%2F1");
    expect((await ui.post("/runs", { workflow: "tour", input, id: "a/1" })).status).toBe(200);
    expect((await ui.post("/runs", { workflow: "tour", input: { words: [] }, id: "a/1" })).status).toBe(409);
    const run = "/runs/a%2F1";
    await awaitsSignal(ui, "a%2F1");
    expect((await ui.get(`${run}/result?wait=50ms`)).status).toBe(202);
    expect((await ui.post(`${run}/retry`)).status).toBe(409);

    const flaky = await ui.read(`${run}/tasks/flaky`);
    expect(flaky).toMatchObject({ state: "done", attempt: 2, node: expect.stringContaining(`:${node.pid}`) });
    expect(flaky.attempts).toMatchObject([{ attempt: 1, text: expect.stringContaining("TypeError: not yet") }]);
    expect(await ui.read(`${run}/tasks/size/values?element=1`)).toEqual({
      inputs: [
        { name: "element", from: "input.words[1]", value: { text: '"bcd"', cut: false } },
        { name: "flaky", from: "flaky", value: { text: '"1970-01-01T00:00:00.000Z"', cut: false } },
      ],
      output: { text: "3", cut: false },
    });
    expect(await ui.read(`${run}/tasks/size/output`)).toEqual([1, 3, 2]);
    expect((await ui.get(`${run}/tasks/size?element=3`)).status).toBe(404);
    expect((await ui.get(`${run}/tasks/sise`)).body.error.message).toContain('did you mean "size"?');
    const children = await ui.read(`${run}/tasks/twice/elements?limit=2`);
    expect(children).toMatchObject({ elements: [{ child: "a/1~twice~0" }, { child: "a/1~twice~1" }], next: 2 });
    expect((await ui.read(`${run}/tasks/size/elements?show=slowest`)).elements).toHaveLength(3);
    expect((await ui.read(`${run}/tasks/size/elements?show=failed`)).elements).toEqual([]);
    expect((await ui.read(`${run}/logs?task=size&element=2`)).lines).toMatchObject([
      { task: "size[2]", text: "saw ef" },
    ]);
    const latest = await ui.read(`${run}/logs?task=flaky&limit=2`);
    expect(latest.lines.map(({ source }) => source)).toEqual(["engine", "log"]);
    expect((await ui.read(`${run}/logs?task=flaky&before=${latest.next}`)).lines).toMatchObject([{ text: "try 1" }]);

    expect(await ui.post(`${run}/signals/approval`, { by: 7 })).toMatchObject({
      status: 400,
      body: { error: { field: "by" } },
    });
    expect((await ui.post(`${run}/signals/aproval`, {})).status).toBe(404);
    await ui.post(`${run}/signals/approval`, { by: "me" });
    const failure = await ui.get(`${run}/result?wait=true`);
    expect(failure).toMatchObject({
      status: 200,
      body: { state: "failed", error: { task: "finish", name: "RangeError" } },
    });
    const failed = await ui.read(run);
    expect(failed.criticalPath).toEqual(["flaky", "size", "twice", "approval", "finish"]);
    expect(failed.tasks.find(({ name }) => name === "hold").undo.state).toBe("done");
    expect((await ui.read("/runs?q=CANNOT+finish")).runs).toMatchObject([{ id: "a/1" }]);
    expect((await ui.read("/runs?q=a/1")).runs.map(({ id }) => id.length)).toEqual([3, 11, 11, 11]);
    const named = await ui.read("/runs?q=a/1&limit=1&before=&state=");
    expect(named.runs).toMatchObject([{ id: "a/1" }]);
    expect((await ui.read(`/runs?q=a/1&before=${named.next}`)).runs).toHaveLength(3);
    // Both words are in the stored error, but not in the text that users see, so the search must not find them.
    for (const q of ["attempt", "flow.ts"]) expect(await ui.read(`/runs?q=${q}`)).toEqual({ runs: [] });
    expect(await ui.read("/counts")).toMatchObject({ completed: 3, failed: 1, running: 0 });

    app.release("mended");
    await ui.post(`${run}/retry`);
    expect((await ui.read(`${run}/result?wait=1m`)).output).toEqual({ doubled: [2, 6, 4], by: "me" });
    expect((await ui.post(`${run}/cancel`)).status).toBe(409);
    expect(await ui.post("/workflows/double/runs?wait=1m", 21)).toMatchObject({ status: 200, body: { output: 42 } });

    const { workflows } = await ui.read("/workflows");
    expect(workflows).toMatchObject([
      { name: "double" },
      { name: "tour", nodes: 1, startable: true, tasks: 6, latest: [{ id: "a/1", state: "completed" }] },
    ]);
    expect((await ui.read(`/graphs/${workflows[1].graph}`)).steps[3]).toMatchObject({
      child: "double",
      each: true,
      sources: [2],
    });
    expect((await ui.read("/openapi.json")).components.schemas["input-tour"].required).toEqual(["words"]);
    expect((await ui.read("/cluster")).nodes).toMatchObject([{ state: "up", controller: true }]);
    expect((await ui.read("/cluster/decisions")).decisions.map(({ kind }) => kind)).toContain("start-navigator");
    await until("a sample", async () => (await ui.read("/cluster/history")).series.nodes?.includes(1));

    await node.kill();
    await ui.post("/runs", { workflow: "double", input: 1, id: "unserved" });
    await ui.post("/runs/unserved/cancel");
    await ui.reaches("unserved", "cancelled");
  });
});

async function refusesBadRequests(ui) {
  const cases = [
    ["/runs", "{", undefined, "not valid JSON"],
    ["/runs", new Uint8Array([0x22, 0xff, 0x22]), undefined, "not UTF-8"],
    ["/runs", [], undefined, "expected object"],
    ["/runs", {}, "workflow", "expected string"],
    ["/runs", { workflow: "tour", inptu: {} }, "inptu", 'did you mean "input"?'],
    ["/runs", { workflow: "tour", file: "flow.ts" }, "file", "takes no"],
    ["/runs", { workflow: "tour", input: {} }, "input.words", "required"],
    ["/runs", { workflow: "tour", input: { words: ["a", 1] } }, "input.words[1]", "string"],
    ["/runs", { workflow: "double", input: 1, id: "a~b" }, "id", "~"],
    ["/runs", { workflow: "double", input: 1, wait: "soon" }, "wait", "duration"],
    ["/runs", { workflow: "double", input: 1, wait: "1h" }, "wait", "at most"],
    ["/workflows/double/runs", "12345678901234567891", undefined, "lose digits"],
    ["/workflows/tour/runs", `{"words":[],"deep":${"[".repeat(20_000)}${"]".repeat(20_000)}}`, undefined, "deep"],
    ["/runs?state=done", undefined, "state", "completed"],
    ["/runs?limit=5000", undefined, "limit", "1000"],
    ["/runs?since=yesterday", undefined, "since", "a time such as"],
    ["/runs?q=%00", undefined, "q", "control"],
    ["/runs?stat=failed", undefined, "stat", 'did you mean "state"?'],
    ["/runs/r?wait=1s", undefined, "wait", "takes no"],
    ["/runs/r/logs?element=1", undefined, "task", "`element` needs `task`"],
    ["/runs", { workflow: "double", input: 1, id: ".." }, "id", "no URL"],
    ["/runs/%00", undefined, undefined, "control"],
    ["/events?watch=/index.html", undefined, "watch", "/api/"],
  ];
  for (const [path, body, field, words] of cases) {
    const { status, body: answer } = await (body === undefined ? ui.get(path) : ui.post(path, body));
    expect([path, status, answer.error.field]).toEqual([path, 400, field]);
    expect(answer.error.message).toContain(words);
  }
  expect(await ui.post("/runs", { workflow: "./flow.ts" })).toMatchObject({
    status: 404,
    body: { error: { field: "workflow" } },
  });
  expect(await ui.post("/workflows/double/runs", 1, { "idempotency-key": "schlüssel" })).toMatchObject({
    status: 400,
    body: { error: { field: "Idempotency-Key" } },
  });
  expect((await ui.get("/runs?since=2030-01-31T12:00:00+02:00")).status).toBe(200);
  expect((await ui.post("/counts")).status).toBe(405);
  expect((await ui.get("/nothing")).status).toBe(404);
  expect((await ui.read("/runs")).runs).toEqual([]);
}

test("a bad request gets 400, any path can be watched, large values are sent only on request, and a doubt is settled", async () => {
  const { app, ui } = await setUp(`${tour}
    export const big = workflow("big", (flow, input) => flow.map("echo", input, {}, (texts) => texts, { batch: 2 }));
    export const once = workflow("once", (flow) => flow.task("charge", {}, () => process.exit(1), { effect: "at-most-once" }));
    export const slow = workflow("slow", (flow) => flow.task("wait", {}, () => gate("go")));`);
  await refusesBadRequests(ui);

  const stop = new AbortController();
  const response = await fetch(`${ui.url}/api/events?watch=/api/runs/s/result`, {
    headers: ui.headers,
    signal: stop.signal,
  });
  expect(response.headers.get("content-type")).toBe("text/event-stream");
  let text = "";
  const reading = (async () => {
    for await (const piece of response.body.pipeThrough(new TextDecoderStream())) text += piece;
  })().catch(() => {});
  const statuses = () => [...text.matchAll(/^data: (\{"path".*)\n/gm)].map(([, json]) => JSON.parse(json).status);
  await until("the first event", () => statuses().length === 1);
  await ui.post("/runs", { workflow: "slow", id: "s" });
  await until("the second", () => statuses().length === 2);
  app.release("go");
  await until("the third", () => statuses().length === 3);
  expect(statuses()).toEqual([404, 202, 200]);
  stop.abort();
  await reading;

  const input = ["x", "y", "z"].map((letter) => letter.repeat(50_000));
  expect((await ui.post("/runs", { workflow: "big", id: "b", input, wait: true })).body.output).toEqual(input);
  expect(await ui.read("/runs/b")).toMatchObject({ omitted: ["input", "output"] });
  expect(await ui.read("/runs/b/input")).toEqual(input);
  const { inputs, output } = await ui.read("/runs/b/tasks/echo/values?element=2");
  expect([inputs[0].value.text.slice(0, 7), output.cut, output.text.length]).toEqual(['[\n  "zz', true, 20_000]);

  await ui.post("/runs", { workflow: "once", id: "o" });
  await ui.reaches("o", "in-doubt");
  await ui.post("/runs/o/retry", { assume: { task: "charge", value: "paid" } });
  expect((await ui.read("/runs/o/result?wait")).output).toBe("paid");
});
