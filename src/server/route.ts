import type { z } from "zod";
import type { ClientEngine } from "../client/engine.ts";
import type { Store } from "../store/store.ts";
import type { PauseTimeout } from "./store-timeout.ts";

/** A request that has passed its route's schemas. */
export interface RouteRequest<Query, Body> {
  client: ClientEngine;
  store: Store;
  /** The value of a `{name}` in the path. */
  param: (name: string) => string;
  header: (name: string) => string | undefined;
  query: Query;
  body: Body;
  /** Aborted if the sender goes away. */
  signal: AbortSignal;
  pauseTimeout: PauseTimeout;
  /** Sets a status other than 200, and headers. */
  setStatus: (status: 200 | 201 | 202, headers?: Record<string, string>) => void;
}

/** One operation. The checks of its requests, the OpenAPI document and the dashboard's types all come from this. */
export interface Route<Query = unknown, Body = unknown, Result = unknown> {
  name: string;
  method: "get" | "post";
  path: string;
  summary: string;
  query?: z.ZodType<Query> & { shape: z.ZodRawShape };
  /** The optional headers that it reads, with their meanings. */
  headers?: Record<string, string>;
  body?: z.ZodType<Body>;
  response: z.ZodType<Result>;
  /** The meanings of the statuses that are particular to it. */
  statuses?: Record<number, string>;
  handle(request: RouteRequest<Query, Body>): Promise<NoInfer<Result>>;
}

export function route<Query, Body, Result>(definition: Route<Query, Body, Result>): Route {
  return definition;
}
