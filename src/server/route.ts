// The shape of a route. The files in routes/ declare them, api.ts serves them, and openapi.ts documents them.
import type { z } from "zod";
import type { Client } from "../client/client.ts";
import type { PauseTimeout } from "./store-timeout.ts";

/** A request that has passed its route's schemas. */
export interface RouteRequest<Query = unknown, Body = unknown> {
  client: Client;
  /** The value of a `{name}` in the path. */
  param: (name: string) => string;
  header: (name: string) => string | undefined;
  query: Query;
  body: Body;
  /** Aborted if the sender goes away. */
  signal: AbortSignal;
  /** A request fails if the store is too slow. This stops that clock while the handler waits for something else. */
  pauseTimeout: PauseTimeout;
  /** Sets a status other than 200, and headers. */
  setStatus: (status: 200 | 201 | 202, headers?: Record<string, string>) => void;
}

/** One operation of the API. */
export interface Route<Query = unknown, Body = unknown, Result = unknown> {
  name: string;
  method: "get" | "post" | "put" | "delete";
  path: string;
  summary: string;
  query?: z.ZodType<Query> & { shape: z.ZodRawShape };
  /** The optional headers that the handler reads, with their meanings. */
  headers?: Record<string, string>;
  body?: z.ZodType<Body>;
  response: z.ZodType<Result>;
  /** The statuses that are special to this operation, with their meanings. */
  statuses?: Record<number, string>;
  handle(request: RouteRequest<Query, Body>): Promise<NoInfer<Result>>;
}

/** Checks the handler against the schemas, and then forgets their types so that routes fit into one list. */
export function route<Query, Body, Result>(definition: Route<Query, Body, Result>): Route {
  return definition;
}
