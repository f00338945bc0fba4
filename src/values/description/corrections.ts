// Edits to a description that the adapters for Zod and Valibot share. Each edit is made only where the library's own
// description would refuse a value that its code accepts, because a changed description changes the graph's hash.
import type { JsonSchema, TextCheck } from "./json-schema.ts";

const bounds = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minItems", "maxItems"];

/** For a schema that changes a number or a list before it tests the bounds. */
export function dropBounds(schema: JsonSchema): void {
  for (const keyword of bounds) delete schema[keyword];
}

/** For a schema that takes values of any type. `rest` is what is still worth knowing about it. */
export function replaceWithKind(schema: JsonSchema, kind: string, rest: JsonSchema = {}): void {
  for (const keyword of Object.keys(schema)) delete schema[keyword];
  Object.assign(schema, { "x-kind": kind }, rest);
}

/** For a schema that has a fallback for every bad value. Its own kind stays known, since CSV cells are read by it. */
export function allowAnything(schema: JsonSchema): void {
  replaceWithKind(schema, "catch", { anyOf: [{ ...schema }, { "x-kind": "catch" }] });
}

export function patternCheck({ source, flags }: RegExp, format?: string): TextCheck {
  return { pattern: source, flags: flags.replace(/[dg]/g, "") || undefined, format };
}

/** Whether the steps hold what JSON Schema cannot say: a test that follows a change, or a flag such as `i`. */
export function needsCheckList(checks: readonly TextCheck[]): boolean {
  const firstChange = checks.findIndex(({ change }) => change);
  if (firstChange >= 0 && checks.slice(firstChange).some(({ change }) => !change)) return true;
  return checks.some(({ flags }) => flags && flags !== "u");
}

export function setCheckList(schema: JsonSchema, checks: TextCheck[]): void {
  schema["x-checks"] = checks;
  // The libraries use `allOf` on text only to hold several patterns.
  delete schema.allOf;
}
