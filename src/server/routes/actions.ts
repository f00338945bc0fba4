import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import * as actions from "../../client/actions.ts";
import { retry as retryRun } from "../../client/retry.ts";
import { signal as sendSignal } from "../../client/signal.ts";
import { findWorkflow } from "../../client/catalog.ts";
import { outputOf } from "../../client/client.ts";
import { codeChangeOf } from "../../client/code-change.ts";
import { precheckInTime } from "../../client/precheck.ts";
import { newId } from "../../client/starter.ts";
import { isFinished, newRun, SHARED_POOL } from "../../store/records.ts";
import { validTraceparent } from "../../telemetry/caller.ts";
import { encode } from "../../values/codec.ts";
import { checkId } from "../../values/names.ts";
import { INPUT } from "../../workflow/graph.ts";
import { text, wait } from "../params.ts";
import { Refusal, refuse } from "../refusal.ts";
import { route, type Ask } from "../route.ts";
import { RunResult, RunSummary } from "../shapes/runs.ts";
import { presentRun, runOf } from "./lookup.ts";

/** A cancel is stored at once. Its answer waits this long for the run to hear of it. */
const cancelMs = 2000;

const startHeaders = {
  "Idempotency-Key": "The run's id. The same key again gives the same run, and with another input 409",
  traceparent: "A W3C trace context, which the run's trace continues",
};
const startStatuses = {
  200: "The run was there before, or has finished within the wait: `state` says how",
  201: "The run is stored",
  202: "The wait is over and the run goes on",
  409: "The id is taken by a run with another input",
};

async function resultOf(ask: Ask<unknown, unknown>, id: string, waitMs: number | undefined): Promise<RunResult> {
  const { client, store } = ask;
  if (waitMs && !ask.signal.aborted) {
    const over = new AbortController();
    const end = (): void => over.abort();
    const timer = setTimeout(end, waitMs);
    ask.signal.addEventListener("abort", end);
    // Whatever ended the wait, the answer is the run as it now stands.
    await ask.aside(() => client.waiter.wait(id, over.signal).catch(() => {})).finally(() => clearTimeout(timer));
  }
  const record = await actions.findRun(store, id).catch(refuse(404));
  if (!isFinished(record.state)) ask.reply(202);
  return {
    ...presentRun(record),
    output: record.state === "completed" ? ((await outputOf(store, record)) ?? null) : undefined,
  };
}

async function idOf(ask: Ask<unknown, unknown>, inBody: string | undefined): Promise<string> {
  const key = ask.header("idempotency-key")?.replace(/^"(.*)"$/s, "$1");
  const field = key === undefined ? "id" : "Idempotency-Key";
  // Clients differ in how they encode a header, so one key would become several ids.
  if (key && /[^ -~]/.test(key))
    throw new Refusal(400, "the Idempotency-Key must be ASCII; give any other id in the body", field);
  if (key !== undefined && inBody !== undefined && key !== inBody)
    throw new Refusal(400, "the id and the Idempotency-Key differ; give one of them", "id");
  const id = key ?? inBody ?? newId();
  if (id === "." || id === "..") throw new Refusal(400, `no URL could name a run with the id "${id}"`, field);
  return Promise.resolve(id).then(checkId).catch(refuse(400, field));
}

/** `field` is where the request holds the input. */
async function start(
  ask: Ask<unknown, unknown>,
  wanted: { workflow: string; input?: unknown; id?: string; wait?: number },
  field: string | undefined,
): Promise<RunResult> {
  const id = await idOf(ask, wanted.id);
  const workflow = await findWorkflow(ask.store, wanted.workflow).catch(refuse(404, field && "workflow"));
  const { schema } = workflow.graph.steps[INPUT]!;
  const check = (): Buffer => {
    if (schema) precheckInTime(schema, wanted.input, "the input");
    return encode(wanted.input, "the input");
  };
  const run = newRun(id, SHARED_POOL, workflow, await Promise.resolve().then(check).catch(refuse(400, field)));
  run.trace = validTraceparent(ask.header("traceparent"));
  const earlier = await ask.client.starter.start(run).catch(refuse(409));

  ask.reply(200, { location: `/api/runs/${encodeURIComponent(id)}` });
  const result = await resultOf(ask, id, wanted.wait);
  if (wanted.wait === undefined) ask.reply(earlier ? 200 : 201);
  return result;
}

const startRun = route({
  name: "startRun",
  method: "post",
  path: "/runs",
  summary: "Start a run, and wait for it if asked",
  headers: startHeaders,
  query: z.strictObject({ wait }),
  body: z.strictObject({
    workflow: text,
    input: z.unknown().optional(),
    id: z.string().optional().describe("The same as the header Idempotency-Key"),
    wait,
  }),
  answer: RunResult,
  statuses: startStatuses,
  handle: (ask) => start(ask, { ...ask.body, wait: ask.body.wait ?? ask.query.wait }, "input"),
});

export const callWorkflow = route({
  name: "callWorkflow",
  method: "post",
  path: "/workflows/{name}/runs",
  summary: "Start a run with the body as its input, and wait for it if asked",
  headers: startHeaders,
  query: z.strictObject({ wait }),
  body: z.unknown(),
  answer: RunResult,
  statuses: startStatuses,
  handle: (ask) => start(ask, { workflow: ask.param("name"), input: ask.body, wait: ask.query.wait }, undefined),
});

const result = route({
  name: "getResult",
  method: "get",
  path: "/runs/{id}/result",
  summary: "Get a run's state and its whole output, and wait for them if asked",
  query: z.strictObject({ wait }),
  answer: RunResult,
  statuses: { 200: "The run has finished: `state` says how", 202: "The run goes on" },
  handle: async (ask) => resultOf(ask, (await runOf(ask)).id, ask.query.wait),
});

const cancel = route({
  name: "cancelRun",
  method: "post",
  path: "/runs/{id}/cancel",
  summary: "Stop a run and undo what can be undone",
  answer: RunSummary,
  statuses: { 409: "It has completed or failed" },
  async handle(ask) {
    const record = await runOf(ask);
    await actions.cancel(ask.store, record).catch(refuse(409));
    await Promise.race([actions.seeCancelled(ask.store, [record]), sleep(cancelMs)]);
    return presentRun(await runOf(ask));
  },
});

const tasksNamed = z.union([text, z.literal(true)]).optional();

const retry = route({
  name: "retryRun",
  method: "post",
  path: "/runs/{id}/retry",
  summary: "Go on with a run that failed or was cancelled, or settle a doubt or an owed undo",
  body: z
    .strictObject({
      assume: z
        .strictObject({ task: text, value: z.unknown().optional() })
        .optional()
        .describe("This task did have its effect, with this result. Given again, it corrects the result"),
      repeat: tasksNamed.describe("Run this task, whose outcome is unknown, again. `true` means all such tasks"),
      dismiss: tasksNamed.describe("This task had no effect, or was undone by hand. `true` means all such tasks"),
    })
    .optional(),
  answer: RunSummary.extend({
    notice: z.string().optional().describe("Says so if the run goes on under other code than it began with"),
  }),
  statuses: { 409: "It is running or has completed, it needs a decision, or the task needs none" },
  async handle(ask) {
    await retryRun(ask.store, await runOf(ask), ask.body).catch(refuse(409));
    const record = await runOf(ask);
    return { ...presentRun(record), notice: await codeChangeOf(ask.store, record) };
  },
});

const signal = route({
  name: "signalRun",
  method: "post",
  path: "/runs/{id}/signals/{name}",
  summary: "Send the body as the value of a signal",
  body: z.unknown(),
  answer: RunSummary,
  statuses: { 409: "The run has ended, or the signal has come with another value or timed out" },
  async handle(ask) {
    const record = await runOf(ask);
    const name = ask.param("name");
    const known = (await ask.store.runs.graph(record.graph)).steps.some(
      (step) => step.verb === "signal" && step.name === name,
    );
    await sendSignal(ask.store, record, name, ask.body).catch(refuse(known ? 409 : 404));
    return presentRun(record);
  },
});

export const actionRoutes = [startRun, callWorkflow, result, cancel, retry, signal];
