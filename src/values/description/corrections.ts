// Edits to a description that the adapters for Zod and Valibot share. Each edit is made only where the library's own
// description would refuse a value that its code accepts, because a changed description changes the graph's hash.
import type { JsonSchema, TextCheck } from "./json-schema.ts";

const bounds = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minItems", "maxItems"];

/** Use this where the code changes a number or a list before it tests the bounds. */
export function dropBounds(schema: JsonSchema): void {
  for (const keyword of bounds) delete schema[keyword];
}

/**
 * Replaces the description of a schema that takes values of any type. `rest` has the keywords that are still useful.
 */
export function setKind(schema: JsonSchema, kind: string, rest: JsonSchema = {}): void {
  for (const keyword of Object.keys(schema)) delete schema[keyword];
  Object.assign(schema, { "x-kind": kind }, rest);
}

/**
 * Use this where the code has a fallback for every bad value. The schema's own type is kept, since CSV cells are read
 * by it.
 */
export function allowAnything(schema: JsonSchema): void {
  setKind(schema, "catch", { anyOf: [{ ...schema }, { "x-kind": "catch" }] });
}

export function patternCheck({ source, flags }: RegExp, format?: string): TextCheck {
  return { pattern: source, flags: flags.replace(/[dg]/g, "") || undefined, format };
}

/**
 * Whether the checks need "x-checks", because JSON Schema cannot express a test after a change or a flag such as `i`.
 */
export function needsChecks(checks: readonly TextCheck[]): boolean {
  const firstChange = checks.findIndex(({ change }) => change);
  if (firstChange >= 0 && checks.slice(firstChange).some(({ change }) => !change)) return true;
  return checks.some(({ flags }) => flags && flags !== "u");
}

export function setChecks(schema: JsonSchema, checks: TextCheck[]): void {
  schema["x-checks"] = checks;
  // The libraries use `allOf` on text only to hold several patterns.
  delete schema.allOf;
}
