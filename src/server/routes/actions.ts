import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import * as actions from "../../client/cancel.ts";
import { findRun } from "../../client/find-runs.ts";
import { retryRun } from "../../client/retry.ts";
import { sendSignal } from "../../client/signal.ts";
import { findWorkflow } from "../../client/find-workflow.ts";
import { readOutput } from "../../client/engine.ts";
import { findCodeChange } from "../../client/code-change.ts";
import { prevalidateWithTimeout } from "../../client/prevalidate.ts";
import { newId } from "../../client/run-starter.ts";
import { isFinished, newRun, SHARED_POOL } from "../../store/records.ts";
import { validTraceparent } from "../../telemetry/traceparent.ts";
import { encode } from "../../values/codec.ts";
import { checkId } from "../../values/names.ts";
import { INPUT } from "../../workflow/graph.ts";
import { textParam, waitParam } from "../params.ts";
import { ApiError, rethrowAs } from "../api-error.ts";
import { route, type RouteRequest } from "../route.ts";
import { ApiRunResult, ApiRunSummary } from "../../client/schemas/runs.ts";
import { presentRun, requestedRun } from "./lookup.ts";

/** A cancel is stored at once. Its answer waits this long for the run to hear of it. */
const cancelWaitMs = 2000;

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

async function waitForResult(
  request: RouteRequest<unknown, unknown>,
  id: string,
  waitMs: number | undefined,
): Promise<ApiRunResult> {
  const { client, store } = request;
  if (waitMs && !request.signal.aborted) {
    const waiting = new AbortController();
    const end = (): void => waiting.abort();
    const timer = setTimeout(end, waitMs);
    request.signal.addEventListener("abort", end);
    // Whatever ended the wait, the answer is the run as it now stands.
    await request
      .pauseTimeout(() => client.waiter.wait(id, waiting.signal).catch(() => {}))
      .finally(() => clearTimeout(timer));
  }
  const record = await findRun(store, id).catch(rethrowAs(404));
  if (!isFinished(record.state)) request.setStatus(202);
  return {
    ...presentRun(record),
    output: record.state === "completed" ? ((await readOutput(store, record)) ?? null) : undefined,
  };
}

async function chooseRunId(request: RouteRequest<unknown, unknown>, bodyId: string | undefined): Promise<string> {
  const key = request.header("idempotency-key")?.replace(/^"(.*)"$/s, "$1");
  const field = key === undefined ? "id" : "Idempotency-Key";
  // Clients differ in how they encode a header, so one key would become several ids.
  if (key && /[^ -~]/.test(key))
    throw new ApiError(400, "the Idempotency-Key must be ASCII; give any other id in the body", field);
  if (key !== undefined && bodyId !== undefined && key !== bodyId)
    throw new ApiError(400, "the id and the Idempotency-Key differ; give one of them", "id");
  const id = key ?? bodyId ?? newId();
  if (id === "." || id === "..") throw new ApiError(400, `no URL could name a run with the id "${id}"`, field);
  return Promise.resolve(id).then(checkId).catch(rethrowAs(400, field));
}

/** `field` is where the request holds the input. */
async function start(
  request: RouteRequest<unknown, unknown>,
  options: { workflow: string; input?: unknown; id?: string; wait?: number },
  field: string | undefined,
): Promise<ApiRunResult> {
  const id = await chooseRunId(request, options.id);
  const workflow = await findWorkflow(request.store, options.workflow).catch(rethrowAs(404, field && "workflow"));
  const { schema } = workflow.graph.steps[INPUT]!;
  const check = (): Buffer => {
    if (schema) prevalidateWithTimeout(schema, options.input, "the input");
    return encode(options.input, "the input");
  };
  const run = newRun(id, SHARED_POOL, workflow, await Promise.resolve().then(check).catch(rethrowAs(400, field)));
  run.trace = validTraceparent(request.header("traceparent"));
  const existing = await request.client.starter.start(run).catch(rethrowAs(409));

  request.setStatus(200, { location: `/api/runs/${encodeURIComponent(id)}` });
  const result = await waitForResult(request, id, options.wait);
  if (options.wait === undefined) request.setStatus(existing ? 200 : 201);
  return result;
}

const startRun = route({
  name: "startRun",
  method: "post",
  path: "/runs",
  summary: "Start a run, and wait for it if asked",
  headers: startHeaders,
  query: z.strictObject({ wait: waitParam }),
  body: z.strictObject({
    workflow: textParam,
    input: z.unknown().optional(),
    id: z.string().optional().describe("The same as the header Idempotency-Key"),
    wait: waitParam,
  }),
  response: ApiRunResult,
  statuses: startStatuses,
  handle: (request) => start(request, { ...request.body, wait: request.body.wait ?? request.query.wait }, "input"),
});

export const callWorkflow = route({
  name: "callWorkflow",
  method: "post",
  path: "/workflows/{name}/runs",
  summary: "Start a run with the body as its input, and wait for it if asked",
  headers: startHeaders,
  query: z.strictObject({ wait: waitParam }),
  body: z.unknown(),
  response: ApiRunResult,
  statuses: startStatuses,
  handle: (request) =>
    start(request, { workflow: request.param("name"), input: request.body, wait: request.query.wait }, undefined),
});

const result = route({
  name: "getResult",
  method: "get",
  path: "/runs/{id}/result",
  summary: "Get a run's state and its whole output, and wait for them if asked",
  query: z.strictObject({ wait: waitParam }),
  response: ApiRunResult,
  statuses: { 200: "The run has finished: `state` says how", 202: "The run goes on" },
  handle: async (request) => waitForResult(request, (await requestedRun(request)).id, request.query.wait),
});

const cancel = route({
  name: "cancelRun",
  method: "post",
  path: "/runs/{id}/cancel",
  summary: "Stop a run and undo what can be undone",
  response: ApiRunSummary,
  statuses: { 409: "It has completed or failed" },
  async handle(request) {
    const record = await requestedRun(request);
    await actions.cancelRun(request.store, record).catch(rethrowAs(409));
    await Promise.race([actions.waitForCancel(request.store, [record]), sleep(cancelWaitMs)]);
    return presentRun(await requestedRun(request));
  },
});

const taskSelector = z.union([textParam, z.literal(true)]).optional();

const retry = route({
  name: "retryRun",
  method: "post",
  path: "/runs/{id}/retry",
  summary: "Go on with a run that failed or was cancelled, or settle a doubt or an owed undo",
  body: z
    .strictObject({
      assume: z
        .strictObject({ task: textParam, value: z.unknown().optional() })
        .optional()
        .describe("This task did have its effect, with this result. Given again, it corrects the result"),
      repeat: taskSelector.describe("Run this task, whose outcome is unknown, again. `true` means all such tasks"),
      dismiss: taskSelector.describe("This task had no effect, or was undone by hand. `true` means all such tasks"),
    })
    .optional(),
  response: ApiRunSummary.extend({
    notice: z.string().optional().describe("Says so if the run goes on under other code than it began with"),
  }),
  statuses: { 409: "It is running or has completed, it needs a decision, or the task needs none" },
  async handle(request) {
    await retryRun(request.store, await requestedRun(request), request.body).catch(rethrowAs(409));
    const record = await requestedRun(request);
    return { ...presentRun(record), notice: await findCodeChange(request.store, record) };
  },
});

const signal = route({
  name: "signalRun",
  method: "post",
  path: "/runs/{id}/signals/{name}",
  summary: "Send the body as the value of a signal",
  body: z.unknown(),
  response: ApiRunSummary,
  statuses: { 409: "The run has ended, or the signal has come with another value or timed out" },
  async handle(request) {
    const record = await requestedRun(request);
    const name = request.param("name");
    const isKnown = (await request.store.runs.graph(record.graph)).steps.some(
      (step) => step.verb === "signal" && step.name === name,
    );
    await sendSignal(request.store, record, name, request.body).catch(rethrowAs(isKnown ? 409 : 404));
    return presentRun(record);
  },
});

export const actionRoutes = [startRun, callWorkflow, result, cancel, retry, signal];
