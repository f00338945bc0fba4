import { z } from "zod";
import { currentGraphs } from "../controller/deploys.ts";
import { SHARED_POOL } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { digest } from "../values/names.ts";
import { formatBytes } from "../values/units.ts";
import { INPUT } from "../workflow/graph.ts";
import { eventLimits, defaultPaths } from "./events.ts";
import { bodyBytesMax } from "./params.ts";
import type { Route } from "./route.ts";
import { callWorkflow } from "./routes/actions.ts";

const ApiProblem = z
  .object({
    error: z.object({ message: z.string(), field: z.string().optional().describe("The part of the request at fault") }),
  })
  .meta({ id: "Problem" });

const schemaRef = (id: string): string => `#/components/schemas/${id}`;

function toJsonSchema(schema: z.ZodType): Record<string, unknown> {
  const id = z.globalRegistry.get(schema)?.id;
  if (id) return { $ref: schemaRef(id) };
  const { $schema: _, ...jsonSchema } = z.toJSONSchema(schema, { io: "input" });
  return jsonSchema;
}

function jsonContent(schema: object): object {
  return { content: { "application/json": { schema } } };
}

function describeOperation(route: Route): Record<string, unknown> {
  const pathParams = [...route.path.matchAll(/\{(\w+)\}/g)].map(([, name]) => name);
  const statuses = {
    200: "Done",
    400: "The request is malformed",
    401: "The token is missing or wrong",
    ...((pathParams.length > 0 || route.body) && { 404: "What it names does not exist" }),
    ...(route.body && { 413: `The body is larger than ${formatBytes(bodyBytesMax)}` }),
    503: "The store does not answer",
    ...route.statuses,
  };
  return {
    operationId: route.name,
    summary: route.summary,
    parameters: [
      ...pathParams.map((name) => ({ name, in: "path", required: true, schema: { type: "string" } })),
      ...Object.entries(route.query?.shape ?? {}).map(([name, shape]) => {
        const { description, ...schema } = toJsonSchema(shape as z.ZodType);
        return { name, in: "query", description, schema };
      }),
      ...Object.entries(route.headers ?? {}).map(([name, description]) => ({
        name,
        in: "header",
        description,
        schema: { type: "string" },
      })),
    ],
    requestBody: route.body && {
      required: !route.body.safeParse(undefined).success,
      ...jsonContent(toJsonSchema(route.body)),
    },
    responses: Object.fromEntries(
      Object.entries(statuses).map(([status, description]) => [
        status,
        { description, ...jsonContent(toJsonSchema(Number(status) < 400 ? route.response : ApiProblem)) },
      ]),
    ),
  };
}

const watchOperation = {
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
  responses: {
    200: { description: "Events", content: { "text/event-stream": { schema: { type: "string" } } } },
    400: { description: "A path cannot be watched", ...jsonContent(toJsonSchema(ApiProblem)) },
    401: { description: "The token is missing or wrong", ...jsonContent(toJsonSchema(ApiProblem)) },
    429: { description: "Too many event streams are open", ...jsonContent(toJsonSchema(ApiProblem)) },
  },
};

/** The OpenAPI document. Each deployed workflow is an operation of its own, with its input's schema. */
export async function buildOpenApi(routes: readonly Route[], store: Store, version: string): Promise<object> {
  const paths: Record<string, Record<string, object>> = { "/api/events": { get: watchOperation } };
  for (const route of routes) (paths[`/api${route.path}`] ??= {})[route.method] = describeOperation(route);
  const registered = z.toJSONSchema(z.globalRegistry, { io: "input", uri: schemaRef }).schemas;
  const schemas = Object.fromEntries(
    Object.entries(registered).map(([id, { $schema: _, $id: __, ...schema }]) => [id, schema as object]),
  );

  for (const [name, { graph }] of await currentGraphs(store, await store.cluster.view(SHARED_POOL))) {
    const slug = /^[a-z][\w-]*$/i.test(name) ? name : digest(name).slice(0, 8);
    const { $schema: _, ...input } = graph.steps[INPUT]!.schema ?? {};
    // Its references are to places within itself.
    const rebased = JSON.stringify(input).replaceAll('"$ref":"#', `"$ref":"${schemaRef(`input-${slug}`)}`);
    schemas[`input-${slug}`] = JSON.parse(rebased) as object;
    const path = `/workflows/${encodeURIComponent(name)}/runs`;
    const post = describeOperation({
      ...callWorkflow,
      path,
      name: `call-${slug}`,
      summary: `Start a run of "${name}"`,
    });
    paths[`/api${path}`] = { post: { ...post, requestBody: jsonContent({ $ref: schemaRef(`input-${slug}`) }) } };
  }
  return {
    openapi: "3.1.0",
    info: { title: "Flyball", version },
    security: [{ token: [] }],
    paths,
    components: { securitySchemes: { token: { type: "http", scheme: "bearer" } }, schemas },
  };
}
