// Corrects the JSON Schema (the description) that Zod makes of a schema and of each schema nested in it. Zod often
// describes a value by what comes out of the schema, which would refuse values that the schema accepts as input.
// `describeSchema` passes these options to Zod. `setKind` makes a description accept any value and notes the wanted
// type. `setChecks` stores a list of tests and changes of text under Flyball's own keyword "x-checks".
import { allowAnything, dropBounds, needsChecks, patternCheck, setKind, setChecks } from "./corrections.ts";
import type { JsonSchema, TextCheck } from "./json-schema.ts";

/** The parts of Zod's definitions of schemas and checks that are read here. */
interface ZodDefinition {
  type: string;
  coerce?: boolean;
  discriminator?: string;
  /** The two sides of a pipe, which passes the output of one schema to another. */
  in?: ZodInstance;
  out?: ZodInstance;
  checks?: ZodInstance[];
  check?: string;
  format?: string;
  pattern?: RegExp;
  /** The index from which an `includes` check searches. */
  position?: number;
  minimum?: number;
  maximum?: number;
  length?: number;
  /** The function of an "overwrite" check, which is a check that changes the value, as `trim` does. */
  tx?: unknown;
}

interface ZodInstance {
  _zod: { def: ZodDefinition };
  meta?: () => JsonSchema | undefined;
}

/**
 * The keywords that belong at the root of the description are written to `rootKeywords`. "x-reshapes" there warns that
 * the schema may drop fields that the description lists.
 */
export function zodOptions(rootKeywords: JsonSchema): Record<string, unknown> {
  const override = ({ zodSchema, jsonSchema }: { zodSchema: ZodInstance; jsonSchema: JsonSchema }): void => {
    correct(zodSchema, jsonSchema);
    if (mayDropListedFields(zodSchema._zod.def, jsonSchema)) rootKeywords["x-reshapes"] = true;
  };
  return { unrepresentable: "any", override };
}

/**
 * Whether the schema may drop fields that its description lists. A pipe, a transform, a `catch` or a union without a
 * discriminator may do so, unless its description shows that it never gets an object.
 */
function mayDropListedFields({ type, discriminator }: ZodDefinition, jsonSchema: JsonSchema): boolean {
  if (!["pipe", "transform", "catch", "union"].includes(type) || discriminator) return false;
  const text = JSON.stringify(jsonSchema);
  return /"(object|\$ref|preprocess)"/.test(text) || !/"(type|x-kind)"/.test(text);
}

function correct(zodSchema: ZodInstance, jsonSchema: JsonSchema): void {
  const { def } = zodSchema._zod;
  if (def.coerce || def.type === "date" || def.type === "bigint") return setKind(jsonSchema, def.type);
  if (def.type === "catch") return allowAnything(jsonSchema);
  if (def.in?._zod.def.type === "transform") return setKind(jsonSchema, "preprocess");
  // Zod would merge the two sides into one object, which looks as if it stripped the fields that one side keeps because
  // it allows unknown fields.
  if (def.type === "intersection" && JSON.stringify(jsonSchema).includes('"additionalProperties":{}'))
    jsonSchema.additionalProperties = true;
  if (checksOf(def).some(({ check }) => check === "overwrite")) dropBounds(jsonSchema);

  const checks = textChecks(def);
  const { pattern, format } = zodSchema.meta?.() ?? {};
  // A pattern or a format in the metadata is only documentation.
  if (!checks && (pattern ?? format)) jsonSchema["x-checks"] ??= [];
  // In each of these cases, the standard keywords would not say what Zod really tests.
  if (checks && (pattern || format || def.out || needsChecks(checks) || checksOf(def).some(hasUnusedPattern)))
    setChecks(jsonSchema, checks);
}

/** A format such as `z.email()` is its own first check. */
function checksOf(def: ZodDefinition): ZodDefinition[] {
  return [...(def.check ? [def] : []), ...(def.checks ?? []).map((check) => check._zod.def)];
}

/** Returns undefined unless the schema takes text and yields text. */
function textChecks(def: ZodDefinition): TextCheck[] | undefined {
  if (def.type === "string" && !def.coerce) return checksOf(def).flatMap(toTextChecks);
  // A pipe with its own `transform` is a `z.codec`, whose function may change the text in any way.
  if (def.type !== "pipe" || "transform" in def) return undefined;
  const [first, second] = [def.in!, def.out!].map((side) => textChecks(side._zod.def));
  return first && second && [...first, ...second];
}

/** Zod puts a pattern into the description for these checks, but tests the text in another way. */
function hasUnusedPattern({ format, position }: ZodDefinition): boolean {
  return format === "ipv6" || format === "cidrv6" || position !== undefined;
}

function toTextChecks(def: ZodDefinition): TextCheck[] {
  if (def.check === "overwrite") return [{ change: changeOf(def.tx) }];
  if (def.check === "min_length") return [{ minLength: def.minimum }];
  if (def.check === "max_length") return [{ maxLength: def.maximum }];
  if (def.check === "length_equals") return [{ minLength: def.length, maxLength: def.length }];
  if (def.check !== "string_format") return [];
  // The check of a URL also trims or normalizes it. "other" is a change that Flyball cannot repeat.
  if (def.format === "url") return [{ format: "uri" }, { change: "other" }];
  if (!def.pattern || hasUnusedPattern(def)) return [{ format: def.format }];
  return [patternCheck(def.pattern, def.format === "regex" ? undefined : def.format)];
}

/** Zod keeps `trim()` and its relatives as unnamed functions, so only their source tells them apart. */
function changeOf(fn: unknown): TextCheck["change"] {
  const method = /^\(?(\w+)\)? ?=> ?\1\.(trim|toLowerCase|toUpperCase)\(\)$/.exec(String(fn))?.[2];
  return (method as TextCheck["change"]) ?? "other";
}
