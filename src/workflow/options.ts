// Checks the options that users pass, and turns a step's options into the fields of the graph. The builder uses it, and
// so does other code that takes an object of options. The parameters `what` and `where` name the option and its owner
// in error messages.
import { types } from "node:util";
import { excerpt, InputError } from "../values/errors.ts";
import { checkName, suggestName } from "../values/names.ts";
import type { Schema } from "../values/schema.ts";
import { badValue, parseBytes, parseDuration, parseRate } from "../values/units.ts";
import { readCacheOptions } from "./cache.ts";
import { defaultBackOff, type StepLimit, type Retries, type Step } from "./graph.ts";
import { StepHandle } from "./handle.ts";

/** Options before they are checked. JavaScript may pass anything. */
export type RawOptions = Record<string, unknown>;

export function checkKeys(options: unknown, known: readonly string[], where: string): RawOptions {
  if (options === null || typeof options !== "object" || Array.isArray(options)) {
    throw badValue(`${where}: the options`, "an object", options);
  }
  const unknown = Object.keys(options).find((key) => !known.includes(key));
  if (unknown !== undefined)
    throw new InputError(`${where}: there is no option "${excerpt(unknown)}"; ${suggestName(unknown, known)}`);
  return options as RawOptions;
}

export function checkOneOf<const T extends string>(value: unknown, choices: readonly T[], what: string): T {
  if (choices.includes(value as T)) return value as T;
  throw badValue(what, `one of ${choices.map((choice) => `"${choice}"`).join(", ")}`, value);
}

export function checkInteger(value: unknown, min: number, what: string): number {
  if (Number.isSafeInteger(value) && (value as number) >= min) return value as number;
  throw badValue(what, `a whole number from ${min}`, value);
}

export function checkPositive(value: unknown, what: string): number {
  if (typeof value === "number" && value > 0 && Number.isFinite(value)) return value;
  throw badValue(what, "a number above 0", value);
}

export function checkSchema(value: unknown, what: string): Schema | undefined {
  if (value === undefined || typeof (value as Partial<Schema> | null)?.["~standard"]?.validate === "function") {
    return value as Schema | undefined;
  }
  throw badValue(what, "a Standard Schema, such as one of Zod's", value);
}

/** Reads an option with `read`, unless the option was left out. */
export function optional<T>(value: unknown, read: (value: unknown) => T): T | undefined {
  return value === undefined ? undefined : read(value);
}

function readRetries(value: unknown, what: string): Retries {
  if (typeof value !== "object") return { count: checkInteger(value, 0, what), ...defaultBackOff };
  const known = ["count", "when", "delay", "factor", "maxDelay"];
  const { count, when, delay, factor, maxDelay } = checkKeys(value, known, what);
  if (types.isAsyncFunction(when)) throw new InputError(`${what}.when must return a boolean, so it cannot be async`);
  const delayMs = parseDuration(delay ?? defaultBackOff.delayMs, `${what}.delay`);
  return {
    count: checkInteger(count, 0, `${what}.count`),
    delayMs,
    factor: checkPositive(factor ?? defaultBackOff.factor, `${what}.factor`),
    delayMsMax: parseDuration(maxDelay ?? Math.max(delayMs, defaultBackOff.delayMsMax), `${what}.maxDelay`),
    ...(checkFunction(when, `${what}.when`) && { when: true }),
  };
}

function readLimit(value: unknown, what: string): StepLimit {
  const { name, concurrency, rate, key, cost } = checkKeys(value, ["name", "concurrency", "rate", "key", "cost"], what);
  if (concurrency === undefined && rate === undefined)
    throw new InputError(`${what} needs a concurrency, a rate or both`);
  return {
    name: checkName(name, `${what}.name`),
    concurrency: optional(concurrency, (count) => checkInteger(count, 1, `${what}.concurrency`)),
    perSecond: optional(rate, (text) => parseRate(text, `${what}.rate`)),
    // The graph cannot store a function. If the key or the cost is a function, the graph only gets the flag `computed`.
    key: typeof key === "function" ? undefined : optional(key, (text) => checkName(text, `${what}.key`)),
    cost: typeof cost === "function" ? undefined : optional(cost, (amount) => checkPositive(amount, `${what}.cost`)),
    computed: typeof key === "function" || typeof cost === "function" || undefined,
  };
}

function readResources(value: unknown, what: string): Step["resources"] {
  const { cpus, memory, gpu } = checkKeys(value, ["cpus", "memory", "gpu"], what);
  return {
    cpus: optional(cpus, (count) => checkPositive(count, `${what}.cpus`)),
    memoryBytes: optional(memory, (size) => parseBytes(size, `${what}.memory`)),
    gpu: optional(gpu, (share) => checkGpuShare(share, `${what}.gpu`)),
  };
}

export function checkGpuShare(value: unknown, what: string): number {
  if (typeof value === "number" && value > 0 && value <= 1) return value;
  throw badValue(what, "a share of one GPU, above 0 and up to 1", value);
}

/** Reads the option `on`, which lists the labels (tags such as "gpu") that a node must have. */
export function readLabels(on: unknown, where: string): string[] | undefined {
  return optional(on, (value) => [value].flat().map((label) => checkName(label, `${where}: a label in "on"`)));
}

/** Returns true if a function was given. The graph stores only that flag. */
export function checkFunction(value: unknown, what: string): true | undefined {
  if (value !== undefined && typeof value !== "function") throw badValue(what, "a function", value);
  return value === undefined ? undefined : true;
}

/** Reads a duration that is stored in the graph. `advice` says what to do if it is known only at run time. */
export function readFixedDuration(value: unknown, what: string, advice: string): number {
  if (value instanceof StepHandle)
    throw new InputError(`${what} takes no handle, only a fixed duration such as "30s". ${advice}`);
  return parseDuration(value, what);
}

/** Reads the options that several kinds of step share, in the form in which the graph stores them. */
export function readOptions(given: RawOptions, where: string): Partial<Step> & Pick<Step, "effect"> {
  const effects = ["none", "idempotent", "at-least-once", "at-most-once"] as const;
  const timeoutMs = optional(given.timeout, (value) =>
    readFixedDuration(
      value,
      `${where}: timeout`,
      "For a computed deadline, put the step in a flow.race against flow.sleep, which takes a handle",
    ),
  );
  if (timeoutMs === 0) throw badValue(`${where}: timeout`, "longer than 0", given.timeout);
  return {
    effect: checkOneOf(given.effect ?? "at-least-once", effects, `${where}: effect`),
    timeoutMs,
    retries: optional(given.retries, (value) => readRetries(value, `${where}: retries`)),
    batch: optional(given.batch, (value) => checkInteger(value, 1, `${where}: batch`)),
    limit: optional(given.limit, (value) => readLimit(value, `${where}: limit`)),
    resources: optional(given.resources, (value) => readResources(value, `${where}: resources`)),
    on: readLabels(given.on, where),
    cache: readCacheOptions(given, where),
    when: checkFunction(given.when, `${where}: when`),
    fallback: checkFunction(given.fallback, `${where}: fallback`),
    undo: checkFunction(given.undo, `${where}: undo`),
  };
}
