// Describes a user's schema as JSON Schema, for the workflow builder to put into the graph. The description should
// never refuse a value that the schema itself accepts. Keywords that start with "x-" are Flyball's own additions.
import type { StandardJSONSchemaV1 } from "@standard-schema/spec";
import type { Schema } from "../schema.ts";
import { needsValue, type JsonSchema } from "./json-schema.ts";
import { valibotOptions } from "./valibot.ts";
import { zodOptions } from "./zod.ts";

/**
 * For each schema library that Flyball knows, the options that make its descriptions correct. `rootKeywords` collects
 * the keywords that must go at the top level of the description.
 */
const libraries: Record<string, (rootKeywords: JsonSchema) => Record<string, unknown>> = {
  zod: zodOptions,
  valibot: () => valibotOptions,
  arktype: () => ({
    fallback: {
      date: () => ({ "x-kind": "date" }),
      // In ArkType, a "domain" is a JavaScript type, and `base` is the description so far. "x-kind" names a type that
      // JSON lacks.
      domain: ({ base, domain }: { base: JsonSchema; domain: string }) =>
        domain === "bigint" ? { "x-kind": domain } : base,
      default: ({ base }: { base: JsonSchema }) => base,
    },
  }),
};

/** Under these keywords, the keys are names that the user chose. A key "default" there is not a default value. */
const namingKeywords = ["properties", "patternProperties", "dependentRequired", "dependentSchemas", "$defs", "const"];

/**
 * Returns a replacer for `JSON.stringify` that drops defaults. A default may be random, and the same code must always
 * give the same graph.
 */
function withoutDefaults(): (this: object, key: string, value: unknown) => unknown {
  const keyedByUserNames = new Set<unknown>();
  return function (key, value) {
    if (keyedByUserNames.has(this)) return value;
    if (namingKeywords.includes(key)) keyedByUserNames.add(value);
    return key === "default" ? undefined : value;
  };
}

/** JSON Schema cannot say whether the whole value may be left out, so this runs the schema on undefined. */
function mayAcceptUndefined(schema: Schema): boolean {
  const result = schema["~standard"].validate(undefined);
  if (!(result instanceof Promise)) return !result.issues;
  result.catch(() => {});
  return true;
}

export function describeSchema(schema: Schema): JsonSchema | undefined {
  // "~standard" is the interface that schema libraries share (Standard Schema). `vendor` is the library's name.
  const { vendor, jsonSchema } = schema["~standard"] as Schema["~standard"] & Partial<StandardJSONSchemaV1.Props>;
  if (!jsonSchema) return undefined;
  const known = Object.hasOwn(libraries, vendor);
  const rootKeywords: JsonSchema = known ? { "x-library": vendor } : {};
  try {
    const libraryOptions = known ? libraries[vendor]!(rootKeywords) : {};
    const given = jsonSchema.input({ target: "draft-2020-12", libraryOptions });
    const described = JSON.parse(JSON.stringify(given, withoutDefaults())) as JsonSchema;
    // `needsValue` says that the description would refuse undefined. "x-optional" overrules that.
    if (needsValue(described) && mayAcceptUndefined(schema)) described["x-optional"] = true;
    return { ...described, ...rootKeywords };
  } catch {
    // Not every schema can be described. It is still enforced, by a node that has the code.
    return undefined;
  }
}
