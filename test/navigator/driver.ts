// Drives the navigator's step with the commands of a transcript, and describes the changes that it wants stored.
// A task is written as users see it, such as `resize[1]`, with `undo:` before an undo and `RUN/` before a child's task.
import { z } from "zod";
import { workflow } from "../../src/workflow/workflow.ts";
import { encodeMessage } from "../../src/runs/navigator/messages.ts";
import { newRun } from "../../src/store/records.ts";
import { encodeAddress } from "../../src/store/row-codec.ts";
import { MemoryEngine } from "../../src/testing/memory-engine.ts";
import { decode, encode, encodeList } from "../../src/values/codec.ts";
import { addressLabel, taskAddress } from "../../src/workflow/address.ts";
import { decodeJobBody, encodeOutcomeBody, timeoutOutcome } from "../../src/workflow/attempt.ts";
import { definitionOf, withDescendants } from "../../src/workflow/definition.ts";

const fn = () => {};
const task = (flow, name, need, options) => flow.task(name, need ? { need } : {}, fn, options);
const child = workflow("child", (flow, input) => task(flow, "work", input, { undo: fn }));

const months = (flow, undo) =>
  flow.loop("months", 0, (flow, month) => task(flow, "mail", task(flow, "charge", month, { undo: fn })), { undo });

/** No function here is ever called: the transcript says how each attempt ends. */
const bodies = {
  chain: (flow, input) => {
    const a = task(flow, "a", input);
    return { b: task(flow, "b", a.get("x")), c: task(flow, "c", null, { after: [a] }) };
  },
  map: (flow, input) => flow.map("m", input, {}, fn),
  batch: (flow, input) => flow.map("m", input, {}, fn, { batch: 2 }),
  flaky: (flow) => task(flow, "a", null, { retries: { count: 2, delay: "1s" }, fallback: fn }),
  single: (flow) => task(flow, "a"),
  limit: (flow, input) => [
    task(flow, "fixed", null, { limit: { name: "db", concurrency: 4, cost: 2 } }),
    flow.map("keyed", input, {}, fn, { when: fn, limit: { name: "api", rate: "10/s", key: fn } }),
  ],
  waits: (flow, input) =>
    flow.signal("ok", { after: [flow.sleep("nap", input)], schema: z.string(), timeout: "1h", fallback: fn }),
  deadline: (flow) => flow.signal("ok", { timeout: "1h" }),
  parent: (flow, input) => task(flow, "last", flow.call("kid", child, input)),
  beside: (flow, input) => [flow.call("kid", child, input), task(flow, "other")],
  refund: (flow, input) => task(flow, "last", flow.call("kid", child, input, { undo: fn })),
  each: (flow, input) => flow.call("kids", child, input, { each: true, when: fn, fallback: fn }),
  saga: (flow) => task(flow, "ship", task(flow, "charge", task(flow, "hold", null, { undo: fn }), { undo: fn })),
  once: (flow) => task(flow, "mail", task(flow, "charge", null, { effect: "at-most-once", retries: 3 })),
  chancy: (flow) =>
    task(flow, "ship", task(flow, "charge", null, { undo: fn, effect: "at-most-once" }), {
      after: [task(flow, "hold", null, { undo: fn })],
    }),
  rows: (flow, input) =>
    task(
      flow,
      "last",
      flow.each("rows", input, (flow, row) => task(flow, "save", row, { undo: fn })),
    ),
  rescue: (flow, input) => {
    const body = (flow, order) => task(flow, "ship", null, { after: [task(flow, "hold", order, { undo: fn })] });
    return task(flow, "last", task(flow, "sum", flow.each("orders", input, body, { fallback: fn })));
  },
  nested: (flow, input) => {
    const body = (flow) => flow.race("first", { x: (flow) => task(flow, "hold", null, { undo: fn }) });
    return task(flow, "last", flow.each("orders", input, body, { fallback: fn }));
  },
  locked: (flow, input) => {
    const lock = task(flow, "lock", null, { undo: fn });
    return flow.each("rows", input, (flow, row) => task(flow, "save", row), { after: [lock] });
  },
  pages: (flow) => flow.loop("pages", 0, (flow, page) => task(flow, "fetch", page), { until: fn, every: "1s" }),
  all: (flow) => months(flow, "all"),
  iteration: (flow) => months(flow, "iteration"),
  branch: (flow, input) => flow.branch("pick", input, { a: (flow) => task(flow, "first"), true: () => "yes" }),
  race: (flow) =>
    task(
      flow,
      "last",
      flow.race("first", {
        x: (flow) => task(flow, "x2", task(flow, "x1", null, { undo: fn })),
        y: (flow) => task(flow, "y1", null, { undo: fn }),
      }),
    ),
  reply: (flow) =>
    task(
      flow,
      "last",
      flow.race("first", {
        heard: (flow) => flow.receive("reply", { after: [task(flow, "ask", null, { undo: fn })] }),
        late: (flow) => flow.sleep("nap", "1h"),
      }),
    ),
  chat: (flow) =>
    flow.loop("turns", 0, (flow) => flow.receive("text", { schema: z.string(), timeout: "1h", fallback: fn })),
  approvals: (flow, input) => flow.each("items", input, (flow, item) => flow.receive("ok", { key: item })),
};

const parse = (json) => (json === undefined ? undefined : JSON.parse(json));
const show = (encoded) => JSON.stringify(decode(encoded));
const error = (message) => ({ name: "Error", message });

/** The outcome that each of these commands gives to a task, from the words after the task's name. */
const outcomes = {
  done: () => ({ kind: "done" }),
  // These two also bring the answer of a loop's `until`.
  last: () => ({ kind: "done", until: true }),
  more: () => ({ kind: "done", until: false }),
  skip: () => ({ kind: "skipped" }),
  precheck: ([key = "", cost = 1]) => ({ kind: "precheck", key, cost: Number(cost) }),
  throw: (words) => ({ kind: "failed", error: error(words.join(" ")) }),
  refuse: (words) => ({ kind: "failed", final: true, error: { name: "InputError", message: words.join(" ") } }),
  timeout: () => timeoutOutcome(1000),
  "excused-throw": (words) => ({ ...outcomes.throw(words), excused: true, overload: { kind: "busy" } }),
  "excused-timeout": () => ({ ...outcomes.timeout(), excused: true, overload: { kind: "timeout" } }),
  overload: ([ms]) => ({ kind: "overloaded", error: error("busy"), retryAfterMs: Number(ms) }),
  crash: ([blame]) => ({ kind: "crashed", error: { name: "Crash", message: "the process exited" }, blame }),
  lose: () => ({ kind: "lost", reason: "its node was lost" }),
};

export function createDriver() {
  let engine, root;
  let lines = [];
  /** The jobs that a node has claimed, which a cancel cannot take back. */
  let claimed = [];

  const nameOf = (run, row) => {
    const address = run.addressOf(row);
    const prefix = (run === root ? "" : `${run.id}/`) + (address.kind === "work" ? "" : `${address.kind}:`);
    // A part of a branch or a race stands for one of its bodies.
    const { list, bodies } = run.stepOf(address.step);
    const body = bodies && !list && address.part !== undefined ? `:${run.stepOf(bodies[address.part]).case}` : "";
    // The steps that the builder adds have a space in their names, which would split a command's words.
    return prefix + addressLabel(run.compiled.graph, address).replace(" (", "(") + body;
  };

  function describe(
    run,
    { tasks, runs, jobs, events, children, postedEvents, stopRequests, timersToDrop, takenMessages, logs },
  ) {
    const add = (...words) => lines.push(words.filter(Boolean).join(" "));
    for (const line of logs) add(`log ${nameOf(run, line)}: ${line.text}`);
    for (const row of tasks) add("store", nameOf(run, row), row.state, row.value && show(row.value));
    for (const job of jobs) {
      const { spec, args } = decodeJobBody(job.body);
      const {
        runId: _id,
        runKey: _key,
        salt: _salt,
        error,
        precheck: _precheck,
        within: _within,
        scope: _scope,
        indexes: _indexes,
        nextState,
        ...fields
      } = spec;
      const { weight, capacity, gapMs } = job.limit ?? {};
      add(
        `queue ${nameOf(run, job)}(${args.map(show).join(", ")})`,
        ...Object.entries(fields).map(([name, value]) => (value === true ? name : `${name}=${value}`)),
        nextState && "asks until",
        error && `error=${error.name}`,
        job.limit && (gapMs ? `limit: one each ${gapMs} ms` : `limit: ${weight} of ${capacity}`),
      );
    }
    for (const event of events) add(`event ${event.type} for ${nameOf(run, event)} in ${event.delayMs} ms`);
    for (const { id, input } of children) add(`start ${id}(${show(input)})`);
    for (const { runId, type } of postedEvents) add(`event ${type} for run ${runId}`);
    for (const { abort, scope } of stopRequests)
      add(abort ? "abort" : "stop", `the jobs of ${run.id}`, scope && `in scope ${scope}`);
    for (const { step } of timersToDrop) add(`drop the timer of ${nameOf(run, { step, part: -1 })}`);
    for (const { id } of takenMessages) add(`take message ${id}`);
    for (const { id, state, output, stopReason, inDoubt, owesUndo } of runs) {
      const reason = stopReason.error && `(${stopReason.error.task}: ${stopReason.error.message})`;
      add("run", id, state, output && show(output), reason, inDoubt && "inDoubt", owesUndo && "owesUndo");
    }
  }

  function takeJob(name) {
    const job = [...claimed, ...engine.jobs].find((job) => nameOf(engine.runOf(job.run), job) === name);
    if (!job) throw new Error(`${name} has no job`);
    [claimed, engine.jobs] = [claimed, engine.jobs].map((jobs) => jobs.filter((other) => other !== job));
    return job;
  }

  const commands = {
    run([name, input]) {
      const definition = definitionOf(workflow(name, bodies[name]));
      const graphs = new Map(withDescendants([definition]).map(({ hash, graph }) => [hash, graph]));
      engine = new MemoryEngine(0, (hash) => graphs.get(hash), describe);
      claimed = [];
      root = engine.start(newRun("r", 0, definition, encode(parse(input))));
    },
    claim: (names) => names.forEach((name) => (claimed = [takeJob(name), ...claimed])),
    wait: ([ms]) => (engine.now += Number(ms)),
    cancel: () => engine.post({ run: root.key, type: "cancel" }),
    signal([name, value]) {
      const step = root.compiled.graph.steps.findIndex((step) => step.name === name);
      const body = encodeMessage("signal", { checked: !root.stepOf(step).schema }, encode(parse(value)));
      engine.post({ ...encodeAddress(taskAddress(root.key, step, undefined, "given")), type: "signal", body });
    },
    /** `send NAME VALUE [KEY]`. */
    send: ([name, value, key = null]) => engine.send(root, { name, key, value: encode(parse(value)) }),
    /** `retry`, or `retry DECISION TASK [VALUE]`. */
    retry([decision, name, value]) {
      const tasks = [...root.root.allTasksOf("work"), ...root.root.allTasksOf("undo")].flatMap((address) => {
        const [row, { attempt, round }] = [encodeAddress(address), root.taskOf(address)];
        return nameOf(root, row) === name ? [[row.step, row.part, attempt, round]] : [];
      });
      const body = encodeMessage("retry", { decision, tasks }, encode(parse(value)));
      engine.post({ run: root.key, type: "retry", body });
    },
  };

  function endAttempt(command, [name, ...words]) {
    const job = takeJob(name);
    const run = engine.runOf(job.run);
    const given = ["done", "last", "more"].includes(command) ? parse(words[0]) : undefined;
    // A worker encodes the result of a part with `batch` one element at a time.
    const value = run.stepOf(run.addressOf(job).step).batch
      ? encodeList(given.map((one) => encode(one)))
      : encode(given);
    const body = encodeOutcomeBody(job.body, { outcome: outcomes[command](words), value, ms: 1 });
    engine.post({ run: job.run, step: job.step, part: job.part, type: "outcome", body });
  }

  return ([command, ...words]) => {
    lines = [];
    if (command in outcomes) endAttempt(command, words);
    else commands[command](words);
    while (engine.deliverNext(false));
    return lines;
  };
}
