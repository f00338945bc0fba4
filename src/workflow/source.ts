// The types of a stream's source, and the workflow option `stream`, which makes a workflow a service. A service is a
// stream that `flyball node` runs by itself, under the workflow's name. workflow.ts reads the option with this file.
import { badValue, parseDuration, parseRate, type Duration } from "../values/units.ts";
import type { ServiceSettings } from "./graph.ts";
import { checkKeys, optional } from "./options.ts";

/** The name under which a source's lines are in its stream's log. */
export const sourceTaskName = "(source)";

/** One input of a stream. `position` is any storable value from which the source can continue after this input. */
export interface SourceItem<T = unknown, P = unknown> {
  value: T;
  position: P;
}

/** An input that could not be read, such as a damaged message. Its item fails with `error`, and the stream goes on. */
export interface SourceFailure<P = unknown> {
  error: unknown;
  position: P;
}

/** This is a registered symbol, because a workflow file may import another installation of Flyball than the engine does. */
export const nodeNatsUrl = Symbol.for("flyball.nodeNatsUrl");

export interface SourceContext {
  /** For `jetstream`. It is a function, so that a source which logs its context does not log a password. */
  readonly [nodeNatsUrl]?: () => string | undefined;
  /** Aborts when the stream no longer reads the source. A source that waits must then return or throw. */
  readonly signal: AbortSignal;
  /** Takes what `console.log` takes, and stores the line with the stream. */
  readonly log: (...parts: unknown[]) => void;
  /**
   * Says that inputs after the last one yielded are lost, for example because they expired. `missing` is their number,
   * if it is known. The stream goes on, and the gap is listed as needing a person. A gap that is reported again after a
   * restart, at the same position, counts once.
   */
  readonly reportGap: (message: string, details?: { missing?: number }) => void;
  /**
   * Says whether the source has yielded all that exists so far. Call it with `false` before connecting, and while the
   * connection is down. A source that never calls it counts as caught up once it has yielded nothing for a moment.
   */
  readonly setCaughtUp: (isCaughtUp: boolean) => void;
}

/**
 * Yields the inputs that come after the position `after`, which is undefined the first time. It is called again, with
 * the position of a later input, after it has thrown and after the stream has moved to another process.
 */
export type Source<T = unknown, P = unknown> = (
  after: P | undefined,
  ctx: SourceContext,
) => SourceItems<T, P> | PromiseLike<SourceItems<T, P>>;

type SourceItems<T, P> =
  AsyncIterable<SourceItem<T, P> | SourceFailure<P>> | Iterable<SourceItem<T, P> | SourceFailure<P>>;

// The position's type cannot be inferred from a function that also takes a position, so an untyped `after` is `any`.
// eslint-disable-next-line @typescript-eslint/no-explicit-any
export type AnySource<T = unknown> = Source<T, any>;

export interface ServiceOption<T = unknown> {
  source: AnySource<T>;
  /** The most time that 95% of items may take, from entering the pipeline until their result is stored. */
  latency?: Duration;
  /** The lowest acceptable rate, such as "30/s". */
  throughput?: string;
  /** For a source that cannot wait: when the stream is behind, waiting items are dropped. */
  live?: boolean;
  /** Results, logs and files are deleted when they are this old. Default: they are kept. */
  retain?: Duration;
}

/**
 * Returns the latency in seconds and the throughput in items a second. `name` returns an option's name as the user
 * wrote it, for error messages.
 */
export function readObjective(
  given: { throughput?: unknown; latency?: unknown },
  name: (key: string) => string,
): ServiceSettings["objective"] {
  const latency = optional(given.latency, (value) => parseDuration(value, name("latency")) / 1000);
  if (latency === 0) throw badValue(name("latency"), "longer than 0", given.latency);
  const throughput = optional(given.throughput, (value) => parseRate(value, name("throughput")));
  if (throughput !== undefined && (throughput < 1e-9 || throughput > 1e9))
    throw badValue(name("throughput"), "between once in 30 years and a billion a second", given.throughput);
  return { throughput, latency };
}

/** Reads the options that `engine.stream` and a service share. */
export function readStreamSettings(given: Record<string, unknown>, name: (key: string) => string): ServiceSettings {
  const { live = false } = given;
  if (typeof live !== "boolean") throw badValue(name("live"), "true or false", live);
  const retainMs = optional(given.retain, (value) => parseDuration(value, name("retain")));
  return { objective: readObjective(given, name), live, retainMs };
}

export function readServiceOption(option: unknown, what: string): { source: Source; settings: ServiceSettings } {
  const given = checkKeys(option, ["source", "latency", "throughput", "live", "retain"], what);
  if (typeof given.source !== "function")
    throw badValue(`${what}.source`, "a function that yields { value, position }", given.source);
  return { source: given.source as Source, settings: readStreamSettings(given, (key) => `${what}.${key}`) };
}
