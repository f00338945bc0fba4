// Edits to the description of a schema (its JSON Schema), which zod.ts and valibot.ts share. An edit is made only where
// the library's description would refuse a value that the library's validation accepts. Other edits are avoided,
// because a changed description changes the graph's hash.
import type { JsonSchema, TextCheck } from "./json-schema.ts";

const bounds = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minItems", "maxItems"];

/** Removes the bounds. Use this where the schema changes a number or a list before it tests them. */
export function dropBounds(schema: JsonSchema): void {
  for (const keyword of bounds) delete schema[keyword];
}

/**
 * Replaces a description with one that accepts any value, and names the wanted type in "x-kind". `rest` has the
 * keywords to keep.
 */
export function setKind(schema: JsonSchema, kind: string, rest: JsonSchema = {}): void {
  for (const keyword of Object.keys(schema)) delete schema[keyword];
  Object.assign(schema, { "x-kind": kind }, rest);
}

/**
 * Makes a description accept any value. Use this where the schema replaces bad values, as Zod's `catch` does. The
 * original type is kept as one alternative, because the CSV reader converts cells to that type.
 */
export function allowAnything(schema: JsonSchema): void {
  setKind(schema, "catch", { anyOf: [{ ...schema }, { "x-kind": "catch" }] });
}

/** Turns a regex into a check. The flags `d` and `g` are dropped, since they do not affect whether a text matches. */
export function patternCheck({ source, flags }: RegExp, format?: string): TextCheck {
  return { pattern: source, flags: flags.replace(/[dg]/g, "") || undefined, format };
}

/**
 * Each check either tests a text or, if it has `change`, changes the text. Returns whether the checks need Flyball's
 * own keyword "x-checks". JSON Schema cannot express a regex flag such as `i`, or a test that follows a change such as
 * `trim`.
 */
export function needsChecks(checks: readonly TextCheck[]): boolean {
  const firstChange = checks.findIndex(({ change }) => change);
  if (firstChange >= 0 && checks.slice(firstChange).some(({ change }) => !change)) return true;
  return checks.some(({ flags }) => flags && flags !== "u");
}

/** Stores the checks under "x-checks", which Flyball then reads in place of the standard keywords for text. */
export function setChecks(schema: JsonSchema, checks: TextCheck[]): void {
  schema["x-checks"] = checks;
  // The libraries use `allOf` on text only to hold several patterns.
  delete schema.allOf;
}
