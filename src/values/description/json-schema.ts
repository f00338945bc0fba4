// The type of a description, and helpers that read one. A description is the JSON Schema for the input of a user's
// schema. It is stored in the graph, so that the client and the command line can refuse bad values and read CSV cells
// without the workflow's code. Below, "the code" is the schema's own validation.
import { getAtPath } from "../path.ts";

/**
 * One operation of a schema on text. It either changes the text, or tests the text with the earlier changes applied.
 */
export interface TextCheck {
  /** "other" is a change that Flyball cannot repeat, so the checks after it are skipped. */
  change?: "trim" | "toLowerCase" | "toUpperCase" | "other";
  minLength?: number;
  maxLength?: number;
  pattern?: string;
  flags?: string;
  format?: string;
}

export interface JsonSchema extends Omit<TextCheck, "change" | "flags"> {
  $ref?: string;
  type?: string | string[];
  enum?: unknown[];
  anyOf?: JsonSchema[];
  oneOf?: JsonSchema[];
  allOf?: JsonSchema[];
  properties?: Record<string, JsonSchema>;
  required?: string[];
  additionalProperties?: JsonSchema | boolean;
  propertyNames?: JsonSchema;
  prefixItems?: JsonSchema[];
  items?: JsonSchema | boolean;
  /**
   * The type that the schema wants, if JSON has no such type or the schema converts values itself. The description then
   * accepts any value.
   */
  "x-kind"?: string;
  /** The checks for text, where the standard keywords would disagree with the code. They replace those keywords. */
  "x-checks"?: TextCheck[];
  /** At the root: the whole value may be left out, although it has required fields. */
  "x-optional"?: true;
  /**
   * At the root: the schema library, if Flyball has corrected its description. Only then can patterns and formats be
   * trusted. Flyball 0.1.0 made no corrections, and its graphs lack this keyword.
   */
  "x-library"?: string;
  /** At the root, for Zod: the code may drop fields that the description lists, as a `transform` may. */
  "x-reshapes"?: true;
  [keyword: string]: unknown;
}

/** Replaces the schema's `$ref` with the part of `root` that it points to. A broken reference allows anything. */
export function resolveRef(schema: JsonSchema, root: JsonSchema): JsonSchema {
  for (const seen = new Set<string>(); schema.$ref !== undefined;) {
    const { $ref, ...own } = schema;
    if (seen.has($ref) || !$ref.startsWith("#")) return {};
    seen.add($ref);
    // A reference is a JSON Pointer, which writes "/" as "~1" and "~" as "~0".
    const path = $ref.split("/").map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
    schema = { ...(getAtPath(root, path.slice(1)) as JsonSchema | undefined), ...own };
  }
  return schema;
}

/**
 * The alternatives that a schema offers, with references followed and unions flattened. An intersection of objects
 * becomes one object with all of their fields. `parents` stops the recursion when a schema refers to itself.
 */
export function alternatives(given: JsonSchema, root: JsonSchema, parents: readonly JsonSchema[] = []): JsonSchema[] {
  if (parents.includes(given)) return [];
  const schema = resolveRef(given, root);
  const flatten = (part: JsonSchema): JsonSchema[] => alternatives(part, root, [...parents, given]);
  const union = schema.anyOf ?? schema.oneOf;
  if (union) return union.flatMap(flatten);
  if (!schema.allOf?.length || schema.type) return [schema];
  return schema.allOf
    .map(flatten)
    .reduce((left, right) => left.flatMap((one) => right.map((other) => intersect(one, other))));
}

/**
 * Merges two schemas that both apply to a value. The result allows other fields unless both schemas list all of theirs,
 * so that no field is stripped by mistake.
 */
function intersect(a: JsonSchema, b: JsonSchema): JsonSchema {
  if (!a.properties && !b.properties)
    return { ...a, ...b, items: undefined, prefixItems: undefined, additionalProperties: undefined };
  const properties = { ...a.properties, ...b.properties };
  for (const [key, field] of Object.entries(a.properties ?? {}))
    if (field !== properties[key]) properties[key] = { allOf: [field, properties[key]!] };
  const merged = { properties, required: [...(a.required ?? []), ...(b.required ?? [])] };
  return [a, b].every(listsAllFields) ? { ...merged, type: "object" } : { ...merged, additionalProperties: true };
}

/** Whether the schema is of an object, and has no rule for the fields that it does not list. */
export function listsAllFields(schema: JsonSchema): boolean {
  return !!schema.properties && schema.additionalProperties === undefined && !schema.patternProperties;
}

/** The schema of an object's field, or undefined if there is no rule for that field. */
export function fieldOf({ properties, additionalProperties }: JsonSchema, key: string): JsonSchema | undefined {
  if (properties && Object.hasOwn(properties, key)) return properties[key];
  return typeof additionalProperties === "object" ? additionalProperties : undefined;
}

export function elementOf({ prefixItems, items }: JsonSchema, index: number): JsonSchema | undefined {
  return prefixItems?.[index] ?? (typeof items === "object" ? items : undefined);
}

/**
 * The fields without which the code is certain to refuse an object. Zod's `catch` and `preprocess` may supply a missing
 * field, so fields that use them do not count.
 */
export function requiredFields(schema: JsonSchema, root: JsonSchema): string[] {
  return (schema.required ?? []).filter((key) => {
    const kind = resolveRef(fieldOf(schema, key) ?? {}, root)["x-kind"];
    return kind !== "catch" && kind !== "preprocess";
  });
}

/** Whether the description is certain to refuse undefined. */
export function needsValue(root: JsonSchema): boolean {
  const options = alternatives(root, root).filter(({ type }) => type !== "null");
  return !root["x-optional"] && options.length > 0 && options.every(({ required }) => required?.length);
}
