import type { StandardSchemaV1 } from "@standard-schema/spec";
import { expected, parseDuration, type Duration } from "../values/units.ts";
import { checkKeys, checkSchema, oneOf } from "./options.ts";

// Marks are registered symbols because a workflow file may import another copy of the package than the engine's.
const actionMark = Symbol.for("flyball.action");
const overloadedMark = Symbol.for("flyball.overloaded");

export interface CommandSpec {
  /** A program and its arguments, or a list of those, piped. No shell sees it. */
  argv: readonly string[] | readonly (readonly string[])[];
  stdin?: string | Uint8Array;
  cwd?: string;
  /** Added to the engine's environment. */
  env?: Record<string, string | undefined>;
}

export interface HttpSpec {
  url: string | URL;
  method?: string;
  headers?: Record<string, string>;
  json?: unknown;
  body?: string | Uint8Array;
}

interface StdoutValues {
  text: string;
  bytes: Buffer;
  json: unknown;
  file: string;
}

export type Stdout = keyof StdoutValues;

/** What `command` and `http` hand to the engine in place of a plain function. */
export type Action =
  | { via: "command"; describe: (...args: unknown[]) => CommandSpec | Promise<CommandSpec>; stdout: Stdout }
  | { via: "http"; describe: (...args: unknown[]) => HttpSpec | Promise<HttpSpec>; schema?: StandardSchemaV1 };

function wrap(action: Action): () => never {
  if (typeof action.describe !== "function")
    throw expected(`the first argument of ${action.via}`, "a function", action.describe);
  const notCallable = (): never => {
    throw new Error(`${action.via}(…) is run by the engine: pass it to flow.task or flow.map instead of calling it`);
  };
  return Object.assign(notCallable, { [actionMark]: action });
}

export function actionOf(fn: unknown): Action | undefined {
  return (fn as { [actionMark]?: Action })[actionMark];
}

/** A task that runs a program. Its value is the program's output; any exit code but 0 fails it. */
export function command<A extends unknown[], S extends Stdout = "text">(
  describe: (...args: A) => CommandSpec | Promise<CommandSpec>,
  options: { stdout?: S } = {},
): (...args: A) => Promise<StdoutValues[NoInfer<S>]> {
  checkKeys(options, ["stdout"], "command");
  const stdout = oneOf(options.stdout ?? "text", ["text", "bytes", "json", "file"], "command: stdout");
  return wrap({ via: "command", describe: describe as () => CommandSpec, stdout });
}

/** A task that makes a request. Its value is the body, parsed if it is JSON; a status outside 2xx fails it. */
export function http<A extends unknown[], S extends StandardSchemaV1 = StandardSchemaV1>(
  describe: (...args: A) => HttpSpec | Promise<HttpSpec>,
  options: { schema?: S } = {},
): (...args: A) => Promise<StandardSchemaV1.InferOutput<NoInfer<S>>> {
  checkKeys(options, ["schema"], "http");
  return wrap({
    via: "http",
    describe: describe as () => HttpSpec,
    schema: checkSchema(options.schema, "http: schema"),
  });
}

/** Thrown by a task to say that what it calls is over capacity: fewer are admitted, and no retry is spent. */
export class Overloaded extends Error {
  override name = "Overloaded";
  readonly retryAfterMs: number | undefined;
  readonly [overloadedMark] = true;

  constructor(message = "the service is overloaded", options: { retryAfter?: Duration; cause?: unknown } = {}) {
    super(message, options);
    this.retryAfterMs = options.retryAfter === undefined ? undefined : parseDuration(options.retryAfter, "retryAfter");
  }
}

export function isOverloaded(error: unknown): error is Overloaded {
  return error instanceof Error && overloadedMark in error;
}
