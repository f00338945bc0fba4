// Which errors use a task's retries: `Fatal`, `retries.when`, and the 4xx answers to `http`.
import { createServer } from "node:http";
import { once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { Fatal as OtherFatal } from "../../dist/index.js";
import { Fatal, http, Overloaded, workflow } from "../../src/index.ts";
import { testRun } from "../../src/testing/index.ts";
import { slow } from "../support/needs.ts";
import { jsonLines, project } from "../support/project.ts";

/** Runs a task that always throws. */
async function throwing(thrown, options) {
  const seen = { attempts: 0, reasons: [] };
  const fail = () => {
    seen.attempts++;
    throw thrown;
  };
  const flow = workflow("w", (flow) => flow.task("t", {}, fail, options));
  const observe = ({ noRetry }) => noRetry && seen.reasons.push(noRetry);
  const result = await testRun(flow, undefined, { observe }).catch((error) => error.message);
  return { ...seen, result };
}

/** A server that answers with the status in the path, and counts the requests. */
async function statusServer() {
  const counts = {};
  const server = createServer(({ url }, response) => {
    const status = url.slice(1);
    counts[status] = (counts[status] ?? 0) + 1;
    response.writeHead(Number(status)).end();
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return { counts, url: `http://127.0.0.1:${(server.address() as { port: number }).port}/` };
}

test("Fatal uses no retry, also as a subclass or from another installation, and the fallback applies", async () => {
  class Declined extends Fatal {}
  const retries = { count: 3, when: () => true };
  const reasons = ["the error is fatal"];
  const note = "Fatal: no (not retried, because the error is fatal)";
  for (const error of [new Fatal("no"), new Declined("no"), new OtherFatal("no")]) {
    const result = `task "t" failed on attempt 1: ${note}`;
    expect(await throwing(error, { retries })).toEqual({ attempts: 1, reasons, result });
  }
  const fallback = (error) => error.name;
  expect(await throwing(new Fatal("no"), { retries, fallback })).toMatchObject({
    attempts: 1,
    reasons,
    result: "Fatal",
  });
  expect((await throwing(new Fatal("no"), {})).result).toBe('task "t" failed on attempt 1: Fatal: no');
  expect((await throwing(new Error("a", { cause: new Fatal("no") }), { retries })).attempts).toBe(4);
});

test("retries.when gets the thrown error, and anything but a yes ends the attempts", async () => {
  const error = new RangeError("no");
  const ask = (when, thrown: unknown = error) => throwing(thrown, { retries: { count: 2, when } });
  const stopped = (text) => ({ attempts: 1, result: expect.stringContaining(`no (not retried, because ${text}`) });
  expect((await ask((given) => given === error)).attempts).toBe(3);
  expect((await ask((given) => given.message === "text", "text")).attempts).toBe(3);
  expect(await ask(() => false)).toMatchObject(stopped("retries.when returned false"));
  expect(await ask(() => false, new Overloaded("no"))).toMatchObject(stopped("retries.when returned false"));
  expect(await ask((given) => given.response.status)).toMatchObject(stopped("retries.when threw TypeError"));
  expect(await ask(() => Promise.reject(error))).toMatchObject(stopped("retries.when returned a promise"));
  await expect(ask(async () => true)).rejects.toThrow("retries.when must return a boolean, so it cannot be async");
  await expect(ask(true)).rejects.toThrow("retries.when must be a function");
});

test("retries.when is asked about a timeout, and not about the error that the abort causes", async () => {
  const asked = [];
  const hang = (_, { signal }) => once(signal, "abort").then(() => Promise.reject(new Error("aborted")));
  const retries = { count: 5, when: ({ name }) => asked.push(name) < 2 };
  const flow = workflow("w", (flow) => flow.task("t", {}, hang, { timeout: 5, retries }));
  await expect(testRun(flow)).rejects.toThrow(/attempt 2: TimeoutError.*retries.when returned false/);
  expect(asked).toEqual(["TimeoutError", "TimeoutError"]);
});

test("in a map with batch, an element whose `when` is fatal falls back alone and at once", async () => {
  const when = (_, element) => element !== 2 || Promise.reject(new Fatal("no"));
  const options = { batch: 3, retries: 3, when, fallback: () => "fallback" };
  const flow = workflow("w", (flow, input) =>
    flow.map("t", input as never, {}, (some: unknown[], _, { attempt }) => some.map(() => attempt), options),
  );
  expect(await testRun(flow, [1, 2, 3])).toEqual([1, "fallback", 1]);
});

test("a fatal undo is not called again, even if another undo of its batch could be retried", async () => {
  const undone = [];
  const undo = (element) => {
    undone.push(element);
    throw element === 1 ? new Fatal("gone") : new Error("busy");
  };
  const flow = workflow("w", (flow, input) => {
    const all = flow.map("t", input as never, {}, (some: unknown[]) => some, { batch: 2, retries: 3, undo });
    return flow.task("fail", { all }, () => Promise.reject(new Error("stop")));
  });
  await expect(testRun(flow, [1, 2])).rejects.toThrow(/undo of.*gone \(not retried, because the error is fatal\)/);
  expect(undone).toEqual([2, 1]);
});

test("http retries a 4xx only if the server asks for that, or retries.when allows it", async () => {
  const { counts, url } = await statusServer();
  const get = http((status) => ({ url: url + String(status) }));
  const run = (statuses, when?) => {
    const options = { retries: { count: 2, when }, fallback: (error) => error.status };
    return testRun(
      workflow("w", (flow, input) => flow.map("t", input as never, {}, get, options)),
      statuses,
    );
  };
  expect(await run([400, 404, 499, 408, 425, 500])).toEqual([400, 404, 499, 408, 425, 500]);
  await run([409, 410, 429, 503], (error) => error.status === 409);
  expect(counts).toEqual({ 400: 1, 404: 1, 499: 1, 408: 3, 425: 3, 500: 3, 409: 3, 410: 1, 429: 1, 503: 1 });
});

test("no such failure is repeated for free, although it looks like an overload", async () => {
  const { counts, url } = await statusServer();
  const user = project(`import { Fatal } from "flyball";
    export default workflow("w", (flow, input) => {
      const options = { effect: "none", fallback: (error) => error.name };
      const fatal = flow.map("fatal", input, {}, async () => {
        note("fatal");
        await sleep(20);
        throw Object.assign(new Fatal("ECONNREFUSED"), { status: 503 });
      }, { ...options, retries: 3 });
      const declined = flow.map("declined", input, {}, http(() => ({ url: "${url}503" })),
        { ...options, retries: { count: 3, when: () => false } });
      return [fatal.get(0), declined.get(0)];
    });`);
  const engine = await user.open();
  const input = Array.from({ length: 40 }, () => 0);
  expect(await (await engine.start("w", input)).result()).toEqual(["Fatal", "HttpError"]);
  for await (const result of engine.stream("w", [input]))
    expect(result).toMatchObject({ output: ["Fatal", "HttpError"] });
  expect([user.journal("fatal").length, counts[503]]).toEqual([80, 80]);
});

test.each(["run", "stream"])("a %s asks retries.when about a timeout that killed the worker", slow, async (kind) => {
  const user = project(`export default workflow("w", (flow) => flow.task("t", {}, (_, ctx) => {
      note("attempt", ctx.attempt);
      for (;;);
    }, { timeout: "100ms", limit: { name: "one", concurrency: 1 }, retries: { count: 5, delay: 0, when: ({ name }) => name === "TimeoutError" &&
      !fs.readFileSync(here + "/journal", "utf8").includes("attempt 2") } }));`);
  const { stdout } = await user.cli(
    [kind, "flow.ts", "--id", "a", ...(kind === "run" ? ["--json"] : ["--inputs", "-"])],
    { stdin: "1\n" },
  );
  const noRetry = "retries.when returned false";
  expect(jsonLines(stdout)[0].error).toMatchObject({ name: "TimeoutError", attempt: 2, noRetry });
  expect(user.journal()).toEqual(["attempt 1", "attempt 2"]);
  for (const command of kind === "run" ? ["logs", "show", "why"] : ["logs"])
    expect((await user.cli([command, "a"])).stdout).toContain(`(not retried, because ${noRetry})`);
});
