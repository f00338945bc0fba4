import { excerpt, InputError } from "../values/errors.ts";
import { checkName, suggest } from "../values/names.ts";
import type { Schema } from "../values/schema.ts";
import { expected, parseBytes, parseDuration, parseRate } from "../values/units.ts";
import type { Limit, Retries, Step } from "./graph.ts";
import { defaultBackOff } from "../policy/retry.ts";

/** Options as they arrive: from JavaScript, they may be anything. */
export type Given = Record<string, unknown>;

export function checkKeys(options: unknown, known: readonly string[], where: string): Given {
  if (options === null || typeof options !== "object" || Array.isArray(options)) {
    throw expected(`${where}: the options`, "an object", options);
  }
  const unknown = Object.keys(options).find((key) => !known.includes(key));
  if (unknown !== undefined)
    throw new InputError(`${where}: there is no option "${excerpt(unknown)}"; ${suggest(unknown, known)}`);
  return options as Given;
}

export function oneOf<const T extends string>(value: unknown, choices: readonly T[], what: string): T {
  if (choices.includes(value as T)) return value as T;
  throw expected(what, `one of ${choices.map((choice) => `"${choice}"`).join(", ")}`, value);
}

export function wholeNumber(value: unknown, least: number, what: string): number {
  if (Number.isSafeInteger(value) && (value as number) >= least) return value as number;
  throw expected(what, `a whole number from ${least}`, value);
}

export function positive(value: unknown, what: string): number {
  if (typeof value === "number" && value > 0 && Number.isFinite(value)) return value;
  throw expected(what, "a number above 0", value);
}

export function checkSchema(value: unknown, what: string): Schema | undefined {
  if (value === undefined || typeof (value as Partial<Schema> | null)?.["~standard"]?.validate === "function") {
    return value as Schema | undefined;
  }
  throw expected(what, "a Standard Schema, such as one of Zod's", value);
}

export function optional<T>(value: unknown, read: (value: unknown) => T): T | undefined {
  return value === undefined ? undefined : read(value);
}

function readRetries(value: unknown, what: string): Retries {
  if (typeof value !== "object") return { count: wholeNumber(value, 0, what), ...defaultBackOff };
  const { count, delay, factor, maxDelay } = checkKeys(value, ["count", "delay", "factor", "maxDelay"], what);
  const delayMs = parseDuration(delay ?? defaultBackOff.delayMs, `${what}.delay`);
  return {
    count: wholeNumber(count, 0, `${what}.count`),
    delayMs,
    factor: positive(factor ?? defaultBackOff.factor, `${what}.factor`),
    delayMsMax: parseDuration(maxDelay ?? Math.max(delayMs, defaultBackOff.delayMsMax), `${what}.maxDelay`),
  };
}

function readLimit(value: unknown, what: string): Limit {
  const { name, concurrency, rate, key, cost } = checkKeys(value, ["name", "concurrency", "rate", "key", "cost"], what);
  if (concurrency === undefined && rate === undefined)
    throw new InputError(`${what} needs a concurrency, a rate or both`);
  return {
    name: checkName(name, `${what}.name`),
    concurrency: optional(concurrency, (count) => wholeNumber(count, 1, `${what}.concurrency`)),
    perSecond: optional(rate, (text) => parseRate(text, `${what}.rate`)),
    key: typeof key === "function" ? undefined : optional(key, (text) => checkName(text, `${what}.key`)),
    cost: typeof cost === "function" ? undefined : optional(cost, (amount) => positive(amount, `${what}.cost`)),
    computed: typeof key === "function" || typeof cost === "function" || undefined,
  };
}

function readResources(value: unknown, what: string): Step["resources"] {
  const { cpus, memory } = checkKeys(value, ["cpus", "memory"], what);
  return {
    cpus: optional(cpus, (count) => positive(count, `${what}.cpus`)),
    memoryBytes: optional(memory, (size) => parseBytes(size, `${what}.memory`)),
  };
}

function hasFunction(value: unknown, what: string): true | undefined {
  if (value !== undefined && typeof value !== "function") throw expected(what, "a function", value);
  return value === undefined ? undefined : true;
}

/** The options that all verbs spell alike, as they are stored in the graph. */
export function readOptions(given: Given, where: string): Partial<Step> & Pick<Step, "effect"> {
  const effects = ["none", "idempotent", "at-least-once", "at-most-once"] as const;
  const timeoutMs = optional(given.timeout, (value) => parseDuration(value, `${where}: timeout`));
  if (timeoutMs === 0) throw expected(`${where}: timeout`, "longer than 0", given.timeout);
  return {
    effect: oneOf(given.effect ?? "at-least-once", effects, `${where}: effect`),
    timeoutMs,
    retries: optional(given.retries, (value) => readRetries(value, `${where}: retries`)),
    batch: optional(given.batch, (value) => wholeNumber(value, 1, `${where}: batch`)),
    limit: optional(given.limit, (value) => readLimit(value, `${where}: limit`)),
    resources: optional(given.resources, (value) => readResources(value, `${where}: resources`)),
    on: optional(given.on, (value) => [value].flat().map((label) => checkName(label, `${where}: a label in "on"`))),
    when: hasFunction(given.when, `${where}: when`),
    fallback: hasFunction(given.fallback, `${where}: fallback`),
    undo: hasFunction(given.undo, `${where}: undo`),
  };
}
