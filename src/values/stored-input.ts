// Decides what may be stored of an input as it was given. Fields that the schema strips, such as a password in a form,
// must not stay in the store. These rules are used when a run or a stream item is stored, when a schedule is defined,
// and when a worker checks an input.
import { isDeepStrictEqual } from "node:util";
import { decode, encode, type Encoded } from "./codec.ts";
import type { JsonSchema } from "./description/json-schema.ts";
import { stripUnknownFields } from "./description/strip.ts";
import { isFile } from "./file.ts";
import { fingerprint } from "./fingerprint.ts";
import type { Schema } from "./schema.ts";

export interface StoredInput {
  /** The schema's output. It is absent until a worker has checked the input. */
  input?: Encoded;
  /**
   * The input as it was given. It is kept until it has been checked, and after that only if the schema changed it
   * without dropping a field.
   */
  given?: Encoded;
  /**
   * A salted hash of the input as it was given, by which a repeated start is recognized. It is present if fields were
   * left out of `given` or `given` may be erased later.
   */
  fingerprint?: string;
}

/** `checked` is the schema's output for `given`, if the caller had the workflow's code and could run the schema. */
export function storedInput(schema: JsonSchema | undefined, given: Encoded, checked: Encoded | undefined): StoredInput {
  if (!schema || checked?.equals(given)) return { input: given };
  const value = decode(given);
  if (!hasFields(value)) return { input: checked, given };
  if (checked && losesFields(value, decode(checked))) return { input: checked, fingerprint: fingerprint(value) };
  if (checked) return { input: checked, given };
  const stripped = stripUnknownFields(schema, value);
  return { given: stripped === value ? given : encode(stripped), fingerprint: fingerprint(value) };
}

export function hasFields(value: unknown): value is object {
  if (typeof value !== "object" || value === null) return false;
  return !(value instanceof Date || value instanceof ArrayBuffer || ArrayBuffer.isView(value) || isFile(value));
}

/** Whether `given` has a field, at any depth, that the schema's output lacks. */
export function losesFields(given: unknown, checked: unknown): boolean {
  if (!hasFields(given)) return false;
  if (given instanceof Map || given instanceof Set) return !isDeepStrictEqual(given, checked);
  for (const key in given) {
    const field: unknown = given[key as keyof object];
    if (field !== undefined && (!has(checked, key) || losesFields(field, checked[key]))) return true;
  }
  return false;
}

function has(value: unknown, key: string): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && Object.hasOwn(value, key);
}

/** `given` with only the fields that `checked` has too. */
function keepFields(given: unknown, checked: unknown): unknown {
  if (!losesFields(given, checked)) return given;
  const kept = Object.entries(given as object).flatMap(([key, field]) =>
    has(checked, key) ? [[key, keepFields(field, checked[key])] as const] : [],
  );
  return Array.isArray(given) ? kept.map(([, field]) => field) : Object.fromEntries(kept);
}

/**
 * Strips an input that is stored once and checked again for each run, as a schedule's is. It first removes the fields
 * that the schema's description (its JSON Schema) does not list. It then removes the fields that the schema drops when
 * it runs, provided that its output stays the same without them.
 */
export function withoutStrippedFields(schema: Schema, description: JsonSchema, given: unknown): unknown {
  const value = stripUnknownFields(description, given);
  const outputFor = (input: unknown): unknown => {
    const result = schema["~standard"].validate(input);
    if (result instanceof Promise) result.catch(() => {});
    else if (!result.issues) return result.value;
    throw new Error("the schema gave no output");
  };
  try {
    const output = outputFor(value);
    const reduced = keepFields(value, output);
    return reduced === value || isDeepStrictEqual(outputFor(reduced), output) ? reduced : value;
  } catch {
    // An input that does not fit is reported when the workflow is loaded.
    return value;
  }
}
