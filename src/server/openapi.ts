// Builds the OpenAPI document that the server gives at /api/openapi.json. This file turns each route into an operation,
// and zod-openapi turns the Zod schemas into parameters and components.
import { z } from "zod";
import { createDocument, type CreateDocumentOptions } from "zod-openapi";
import type { ZodOpenApiOperationObject as Operation, ZodOpenApiSchemaObject as Schema } from "zod-openapi";
import type { Client } from "../client/client.ts";
import { ApiEvent } from "../client/schemas/runs.ts";
import { digest } from "../values/names.ts";
import { formatBytes } from "../values/units.ts";
import { INPUT } from "../workflow/graph.ts";
import { eventLimits, defaultPaths } from "./events.ts";
import { bodyBytesMax } from "./params.ts";
import type { Route } from "./route.ts";
import { runEventsHeaders, runEventsQuery } from "./run-events.ts";
import { resultsHeaders, resultsQuery } from "./stream-events.ts";
import { callWorkflow } from "./routes/actions.ts";

const ApiProblem = z
  .object({
    error: z.object({
      code: z.string().describe("A stable name for the kind of error"),
      message: z.string(),
      field: z.string().optional().describe("The part of the request at fault"),
    }),
  })
  .meta({ id: "Problem" });
const unauthorized = "The token is missing or wrong";

function jsonContent(schema: Schema): NonNullable<Operation["requestBody"]> {
  return { content: { "application/json": { schema } } };
}

/** A later release may add fields to a response, so no response schema forbids unknown fields. */
const allowNewFields: CreateDocumentOptions["override"] = ({ jsonSchema, io }) => {
  if (io === "output" && jsonSchema.additionalProperties === false) delete jsonSchema.additionalProperties;
};

/** Describes each status. From 400 on, the body is an `ApiProblem`. */
function describeResponses(statuses: Partial<Record<number, string>>, response?: Schema): Operation["responses"] {
  const entries = Object.entries(statuses).map(([status, description]) => [
    status,
    { description, ...jsonContent(Number(status) < 400 ? response! : ApiProblem) },
  ]);
  return Object.fromEntries(entries) as Operation["responses"];
}

function describeOperation({ name, summary, path, query, headers = {}, body, response, statuses }: Route): Operation {
  const pathParams = [...path.matchAll(/\{(\w+)\}/g)].map(([, param]) => [param!, z.string()] as const);
  const header = Object.entries(headers).map(([key, text]) => [key, z.string().optional().describe(text)] as const);
  const commonStatuses = {
    200: "Done",
    400: "The request is malformed",
    401: unauthorized,
    ...((pathParams.length > 0 || body) && { 404: "What it names does not exist" }),
    ...(body && { 413: `The body is larger than ${formatBytes(bodyBytesMax)}` }),
    503: "The store does not answer",
  };
  return {
    operationId: name,
    summary,
    requestParams: {
      path: z.object(Object.fromEntries(pathParams)),
      query: z.object(query?.shape),
      header: z.object(Object.fromEntries(header)),
    },
    requestBody: body && { required: !body.safeParse(undefined).success, ...jsonContent(body) },
    responses: describeResponses({ ...commonStatuses, ...statuses }, response),
  };
}

function streamResponses(statuses: Record<number, string>): Operation["responses"] {
  return {
    200: { description: "Events", content: { "text/event-stream": { schema: { type: "string" } } } },
    ...describeResponses({ ...statuses, 401: unauthorized, 429: "Too many event streams are open" }),
  };
}

/** The operations that stream their responses are not in the table of routes, so they are described by hand. */
const watchOperation: Operation = {
  operationId: "watch",
  summary: "Follow the answers to other paths as server-sent events",
  description:
    "Each unnamed event is JSON with the `path`, `status` and `body` of a GET, sent at once and whenever it changes. A `clock` event with `now` and `everyMs` follows them, and comes at least every 15 s.",
  parameters: [
    {
      name: "watch",
      in: "query",
      description: "A path with its query; may be repeated",
      schema: { type: "array", items: { type: "string" }, maxItems: eventLimits.paths, default: defaultPaths },
    },
  ],
  responses: streamResponses({ 400: "A path cannot be watched" }),
};

const runEventsOperation: Operation = {
  operationId: "followEvents",
  summary: "Follow what a run's tasks emit, as server-sent events",
  description:
    "Each unnamed event has an `id`, and its data is an `Event` as JSON. An event named `end` comes last, once the run has ended and all its events are sent. If the connection breaks before that, ask again with the last id.",
  requestParams: { path: z.object({ id: z.string() }), query: runEventsQuery, header: runEventsHeaders },
  responses: streamResponses({
    400: "The request is malformed",
    404: "There is no such run",
    503: "The store does not answer",
  }),
};

const streamEventsOperation: Operation = {
  operationId: "followResults",
  summary: "Follow a stream's results, as server-sent events",
  description:
    "Each unnamed event has its item as its `id`, and its data is a `StreamResult` as JSON. An event named `end` comes once the stream has ended, and one named `error` if the next results are deleted before they are sent.",
  requestParams: { path: z.object({ id: z.string() }), query: resultsQuery, header: resultsHeaders },
  responses: streamResponses({
    400: "The request is malformed",
    404: "There is no such stream, or `retain` has deleted the results",
    503: "The store does not answer",
  }),
};

/** Each deployed workflow also gets an operation of its own, with the schema of its input. */
export async function buildOpenApi(routes: readonly Route[], client: Client, version: string): Promise<object> {
  const paths: Record<string, Record<string, Operation>> = {
    "/api/events": { get: watchOperation },
    "/api/runs/{id}/events": { get: runEventsOperation },
    "/api/streams/{id}/events": { get: streamEventsOperation },
  };
  for (const route of routes) (paths[`/api${route.path}`] ??= {})[route.method] = describeOperation(route);
  const schemas: Record<string, Schema> = { Event: ApiEvent };
  for (const [name, { graph }] of await client.readCurrentGraphs()) {
    const slug = /^[a-z][\w-]*$/i.test(name) ? name : digest(name).slice(0, 8);
    const { $schema: _, ...input } = graph.steps[INPUT]!.schema ?? {};
    // The schema's references point into the schema itself, so they must follow it to its place in the document.
    const $ref = `#/components/schemas/input-${slug}`;
    schemas[`input-${slug}`] = JSON.parse(JSON.stringify(input).replaceAll('"$ref":"#', `"$ref":"${$ref}`)) as Schema;
    const path = `/workflows/${encodeURIComponent(name)}/runs`;
    const summary = `Start a run of "${name}"`;
    // `callWorkflow` is the general route that starts a run with the request's body as its input.
    const post = describeOperation({ ...callWorkflow, path, name: `call-${slug}`, summary });
    paths[`/api${path}`] = { post: { ...post, requestBody: jsonContent({ $ref }) } };
  }
  const info = { title: "Flyball", version };
  const components = { securitySchemes: { token: { type: "http", scheme: "bearer" } }, schemas } as const;
  const security = [{ token: [] }];
  return createDocument({ openapi: "3.1.0", info, security, paths, components }, { override: allowNewFields });
}
