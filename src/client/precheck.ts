import { check } from "../values/check.ts";
import { issuesError, type Issue, type JsonSchema } from "../values/schema.ts";

/**
 * Refuses a value that its stored description rules out, for a sender that does not have the schema's code. What it
 * lets through is checked again by a node that has.
 */
export async function precheck(schema: JsonSchema, value: unknown, what: string): Promise<void> {
  // JSON Schema has no word on dates, maps and the like. No value at all counts as null.
  if (value !== undefined && !check(value, what)) return;
  const { Validator } = await import("@cfworker/json-schema");
  let errors;
  try {
    ({ errors } = new Validator(withoutPatterns(schema), "2020-12", false).validate(value ?? null));
  } catch {
    return;
  }
  // A schema may take undefined, as one with a default does, and still not take null.
  if (value === undefined && !schema.required?.length) return;
  const leaves = errors.filter(
    ({ keyword }) => !["properties", "items", "prefixItems", "$ref", "false"].includes(keyword),
  );
  const issues = leaves.map(({ instanceLocation, error }): Issue => {
    const path = instanceLocation.split("/").slice(1).map(keyOf);
    return { path, message: error.replace(/^Instance /, "").replace(/\.$/, "") };
  });
  if (errors.length > 0) throw issuesError(what, issues);
}

/** A step of a JSON Pointer. */
function keyOf(step: string): string | number {
  return /^\d+$/.test(step) ? Number(step) : decodeURIComponent(step).replaceAll("~1", "/").replaceAll("~0", "~");
}

/** The description of a pattern or a format loses flags and leniencies, and would refuse values that the code takes. */
function withoutPatterns(schema: JsonSchema): object {
  const drop = (key: string, value: unknown): unknown =>
    (key === "pattern" || key === "format") && typeof value === "string" ? undefined : value;
  return JSON.parse(JSON.stringify(schema, drop)) as object;
}
