// The signs of overload that a real worker gives to failed attempts, and the wait of an `http` task for its node. The
// test plays the node. The rules themselves are tested in test/policy/overload.test.ts.
import { once } from "node:events";
import { createServer } from "node:http";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { encodePart } from "../../dist/store/row-codec.js";
import { encode } from "../../dist/values/codec.js";
import { WorkerHandle } from "../../dist/worker/parent/worker-handle.js";
import { WorkerProcess } from "../../dist/worker/parent/worker-process.js";
import { encodeJobBody } from "../../dist/workflow/attempt.js";
import { signature } from "../../dist/workflow/graph.js";
import { describeWith } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { freePort } from "../support/servers.ts";
import { until } from "../support/until.ts";

/** Each function makes the requests of its input in turn, and replaces any failure with an error that says nothing. */
const source = `import { request } from "node:http"; import { text } from "node:stream/consumers";
  const clients = {
    fetch: async (method, url) => { const response = await fetch(url, { method }); await response.text(); return response.status; },
    node: (method, url) => new Promise((resolve, reject) =>
      request(url, { method }, (response) => text(response).then(() => resolve(response.statusCode), reject)).on("error", reject).end()),
  };
  const chain = async (client, requests) => {
    for (const [method, url] of requests) if (!(await clients[client](method, url).catch(() => 999) < 300)) throw new Error("no");
  };
  const call = http(({ input: [[method, url]] }) => ({ method, url }));
  const hoard = [];
  export default workflow("w", (flow, input) => {
    const add = (name, fn, options) => flow.task(name, { input }, fn, options);
    for (const client of ["fetch", "node"]) {
      add(client, ({ input }) => chain(client, input));
      add(client + "-timed", ({ input }) => chain(client, input).finally(() => note("ended", client)), { timeout: "500ms" });
      add(client + "-parallel", ({ input }) => Promise.all(input.map((requests) => chain(client, requests).finally(() => note("chain", client)))));
    }
    add("http", call);
    add("http-timed", call, { timeout: "500ms" });
    add("http-undo", call, { undo() {} });
    add("http-slow-to-describe", http(async ({ input: [[, url]] }) => (note("describes"), await gate("describe"), { url })));
    add("idempotent", ({ input }) => chain("fetch", input), { effect: "idempotent" });
    add("once", call, { effect: "at-most-once" });
    add("then-hangs", async ({ input }) => { await chain("fetch", input); await new Promise(() => {}); }, { timeout: "500ms" });
    add("goes-on", async ({ input: [first, ...rest] }) => { await chain("fetch", [first]).catch(() => {}); await chain("fetch", rest); }, { timeout: "500ms" });
    add("uncaught", () => new Promise(() => setTimeout(() => { throw new Error("connect ECONNREFUSED"); })));
    add("command", command(({ input }) => ({ argv: input })));
    add("command-to-file", command(({ input }) => ({ argv: input }), { stdout: "file" }));
    add("hoard", () => { for (;;) hoard.push(fs.openSync("/dev/null")); });
    add("free", () => hoard.splice(0).forEach((fd) => fs.closeSync(fd)));
  });`;

let p, setup, graph, removeProject, base, closedUrl, shared;
const workers = [];
/** The requests that the server has received, and the responses that it holds back. */
const received = [];
const held = [];
const server = createServer((request, response) => {
  received.push(`${request.method} ${request.url}`);
  const what = request.url.split("/")[1];
  if (what === "reset") request.socket.resetAndDestroy();
  else if (what === "cut")
    response.writeHead(200, { "content-length": 9 }).write("half", () => request.socket.destroy());
  else if (what === "hold") held.push(response);
  else response.writeHead(Number(what), { "retry-after": "2", location: "/503", "content-type": "text/plain" }).end();
});

beforeAll(async () => {
  await once(server.listen(0, "127.0.0.1"), "listening");
  base = `http://127.0.0.1:${server.address().port}`;
  closedUrl = `http://127.0.0.1:${await freePort()}`;
  p = project(source, { atEnd: (remove) => (removeProject = remove) });
  setup = { files: [p.path("flow.ts")], filesDir: p.dir, ancestorFiles: [] };
  shared = await startWorker();
});
afterAll(async () => {
  for (const worker of workers) worker.kill();
  server.closeAllConnections();
  server.close();
  await removeProject();
});

async function startWorker() {
  const worker = new WorkerProcess(setup);
  workers.push(worker);
  [{ graph }] = (await worker.ready).graphs;
  const usage = [];
  const handle = new WorkerHandle(worker, {
    onEnd: (task, result) => task.resolve(result),
    onCall: (task, call, allow) => task.onCall(call, allow),
    onUsage: (reported) => usage.push(...reported),
    onLine() {},
    onChange() {},
  });
  /** Resolves with the attempt's result. By default its call is allowed at once. */
  const run = (name, input = [], onCall = (_, allow) => allow()) =>
    new Promise((resolve) => {
      const step = graph.steps.find((other) => other.name === name);
      const body = encodeJobBody({ runId: name, attempt: 1 }, [encode(input)]);
      const { timeoutMs } = step;
      const task = { signature: signature(graph, step), part: encodePart(undefined), body, timeoutMs, resolve, onCall };
      handle.start([[task, false]]);
    });
  return { worker, handle, usage, run };
}

/** Turns "POST 200, GET closed" into a task's input. */
const requestsOf = (text) =>
  text.split(", ").map((one) => {
    const [method, path] = one.split(" ");
    return [method, path === "closed" ? closedUrl : `${base}/${path}`];
  });

function describeSign({ outcome: { kind, overload } }) {
  if (kind !== "failed") return kind;
  if (!overload) return "no sign";
  const wait = overload.retryAfterMs ? ` after ${overload.retryAfterMs}` : "";
  return `${overload.kind}, ${overload.mayRepeat ? "repeat" : "no repeat"}${wait}`;
}

describe.each(["http", "fetch", "node"])("the sign of a task that uses %s", (name) => {
  test.each([
    ["GET 503", "busy, repeat after 2000"],
    ["POST 503", "busy, repeat after 2000"],
    ["GET 404", "no sign"],
    ["GET 500", "unrecognized, repeat"],
    ["POST 500", "unrecognized, no repeat"],
    ["GET 502", "dropped, repeat"],
    ["POST 504", "dropped, no repeat"],
    ["GET reset", "dropped, repeat"],
    ["POST reset", "dropped, no repeat"],
    ["GET cut", "dropped, repeat"],
    ["PUT cut", "dropped, no repeat"],
    ["POST closed", "refused, repeat"],
  ])("is right after %s", async (requests, sign) => {
    expect(describeSign(await shared.run(name, requestsOf(requests)))).toBe(sign);
  });
});

test.each([
  ["fetch", "GET 429", "busy, repeat after 2000"],
  ["fetch", "POST 200, GET 503", "busy, no repeat after 2000"],
  ["node", "POST 200, GET closed", "refused, no repeat"],
  ["node", "GET 200, POST 503", "busy, repeat after 2000"],
  ["fetch", "POST 303", "busy, no repeat after 2000"],
  ["http", "POST 303", "busy, no repeat after 2000"],
  ["http", "POST 307", "busy, repeat after 2000"],
  ["http", "GET 302", "busy, repeat after 2000"],
  ["http", "GET 429", "overloaded"],
  ["idempotent", "POST 200, POST reset", "dropped, repeat"],
  ["once", "GET 503", "busy, no repeat after 2000"],
  ["uncaught", "GET 200", "no sign"],
])("the sign of the task %s is right after %s", async (name, requests, sign) => {
  const { run } = name === "uncaught" ? await startWorker() : shared;
  expect(describeSign(await run(name, requestsOf(requests)))).toBe(sign);
});

test.each(["fetch", "node"])("tasks that share kept-alive connections of %s each get their own sign", async (name) => {
  const cases = { "GET 200, GET 503": "busy, repeat after 2000", "POST 200, GET 503": "busy, no repeat after 2000" };
  const all = Array.from({ length: 20 }, () => Object.entries(cases)).flat();
  for (let round = 0; round < 2; round++) {
    const results = await Promise.all(all.map(([requests]) => shared.run(name, requestsOf(requests))));
    expect(results.map(describeSign)).toEqual(all.map(([, sign]) => sign));
  }
});

test("a timeout allows a repeat only if a read was unanswered and nothing was written", async () => {
  const { run } = await startWorker();
  const cases = [
    ["http-timed", "GET hold", "timeout, repeat"],
    ["http-timed", "POST hold", "timeout, no repeat"],
    ["fetch-timed", "GET hold, POST 200/after-timeout", "timeout, repeat"],
    ["node-timed", "GET hold, POST 200/after-timeout", "timeout, repeat"],
    ["fetch-timed", "POST hold", "timeout, no repeat"],
    ["node-timed", "POST 200, GET hold", "timeout, no repeat"],
    ["goes-on", "GET hold, GET hold", "timeout, no repeat"],
    ["goes-on", "GET hold, POST 200", "timeout, no repeat"],
    ["then-hangs", "GET 200", "timeout, no repeat"],
  ];
  const results = await Promise.all(cases.map(([name, requests]) => run(name, requestsOf(requests))));
  expect(results.map(describeSign)).toEqual(cases.map(([, , sign]) => sign));
  // These functions ignore their signal. The two that may be repeated have been cut off, so they can no longer write.
  expect(p.journal("ended").sort()).toEqual(["ended fetch", "ended node"]);
  expect(received).not.toContain("POST /200/after-timeout");
});

test.each(["fetch", "node"])(
  "the other reads of a %s function that will be repeated lead to no write",
  async (name) => {
    const chains = ["GET 200, GET 503", "GET hold, POST 200/left-over"].map(requestsOf);
    expect(describeSign(await shared.run(`${name}-parallel`, chains))).toBe("busy, repeat after 2000");
    for (const response of held.splice(0)) response.end();
    await p.noted(`chain ${name}`, 2);
    expect(received).not.toContain("POST /200/left-over");
  },
);

test.each(["fetch", "node"])("the node hears of a write with %s before it is answered", async (name) => {
  const { run, usage } = await startWorker();
  await run(name, requestsOf("GET 200"));
  expect(usage.filter(({ writesTo }) => writesTo)).toEqual([]);
  // The next task finds the first one's connection idle.
  usage.length = 0;
  void run(name, requestsOf("POST hold"));
  const report = await until("the report", () => usage.find(({ writesTo }) => writesTo));
  expect(report).toMatchObject({ writesTo: base, opensConnections: true, endedCount: 0 });
});

describeWith({ curl: "curl" }, "the sign of a command", () => {
  test.each([
    ["closed", "refused, repeat"],
    ["503", "busy, repeat"],
    ["reset", "dropped, no repeat"],
    ["404", "no sign"],
  ])("is right when curl meets %s", async (path, sign) => {
    const [[, url]] = requestsOf(`GET ${path}`);
    expect(describeSign(await shared.run("command", ["curl", "-fsS", "--noproxy", "*", url]))).toBe(sign);
  });
});

describeWith({ prlimit: "util-linux" }, "a worker", () => {
  test("stops a command whose output cannot be written to its file, and does not let it be repeated", async () => {
    const { run, worker } = await startWorker();
    await shared.run("command", ["prlimit", "--fsize=100000", `--pid=${worker.pid}`]);
    const { outcome } = await run("command-to-file", ["yes"]);
    expect(outcome).toMatchObject({
      unknown: true,
      error: { fields: { code: "EFBIG" } },
      overload: { mayRepeat: false },
    });
  });

  test("that has run out of file descriptors reports its tasks as refused, and works again once they are free", async () => {
    const { run, worker } = await startWorker();
    await shared.run("command", ["prlimit", "--nofile=200", `--pid=${worker.pid}`]);
    const tasks = [
      ...["http", "fetch", "node"].map((name) => [name, requestsOf("POST 200")]),
      ...["command", "command-to-file"].map((name) => [name, ["true"]]),
    ];
    for (const [name, input] of [["hoard"], ...tasks])
      expect(describeSign(await run(name, input)), name).toBe("refused, repeat");
    await run("free");
    for (const [name, input] of tasks) expect(describeSign(await run(name, input)), name).toBe("done");
  });
});

describe("an http task that waits to be allowed", () => {
  /** Starts the task, and resolves once it has announced its call. */
  const announce = ({ run }, name, requests) =>
    new Promise((resolve) => {
      const ended = run(name, requestsOf(requests), (call, allow) => resolve({ call, allow, ended }));
    });

  test("sends nothing meanwhile, and the wait counts neither as its time nor towards its timeout", async () => {
    const [read, write] = await Promise.all([
      announce(shared, "http-timed", "GET 200/allowed"),
      announce(shared, "http-timed", "POST hold/allowed"),
    ]);
    expect([read.call, write.call]).toEqual([
      [base, true],
      [base, false],
    ]);
    await new Promise((resolve) => setTimeout(resolve, 600));
    expect(received.filter((line) => line.endsWith("/allowed"))).toEqual([]);
    const allowedAt = performance.now();
    for (const { allow } of [read, write]) allow();
    const { outcome, ms } = await read.ended;
    expect(outcome.kind).toBe("done");
    expect(performance.now() - allowedAt + 300).toBeGreaterThan(ms);
    expect(describeSign(await write.ended)).toBe("timeout, no repeat");
  });

  test.each([
    ["a failing run", "http", {}],
    ["a cancel", "once", { reason: "cancelled" }],
    ["a cancel that waits for undos", "http-undo", { reason: "cancelled", undoWaitMs: 60_000 }],
  ])("is given back for %s", async (_, name, options) => {
    const { allow, ended } = await announce(shared, name, "POST 200/recalled");
    shared.handle.recall(() => true, options);
    allow();
    expect((await ended).outcome).toEqual({ kind: "returned" });
    await shared.run("http", requestsOf("GET 200"));
    expect(received).not.toContain("POST /200/recalled");
  });

  test("is given back if it was recalled while it built its request", async () => {
    const ended = shared.run("http-slow-to-describe", requestsOf("GET 200"));
    await p.noted("describes");
    shared.handle.recall(() => true);
    // The worker has read the recall by the time that it has run a later task.
    await shared.run("free");
    p.release("describe");
    expect((await ended).outcome).toEqual({ kind: "returned" });
  });

  test("has not begun if its worker dies, unlike one that was allowed", async () => {
    const own = await startWorker();
    const [waiting, allowed] = await Promise.all([1, 2].map(() => announce(own, "once", "POST hold/killed")));
    allowed.allow();
    await until("the request", () => received.includes("POST /hold/killed"));
    own.worker.kill();
    expect([(await waiting.ended).outcome.kind, (await allowed.ended).outcome.kind]).toEqual(["returned", "crashed"]);
  });
});
