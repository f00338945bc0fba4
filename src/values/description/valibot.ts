// Corrects the JSON Schema that Valibot's converter makes of a schema. By itself, the converter fails on a date or a
// `trim`, and leaves out Valibot's `fallback` and the patterns of formats. `describeSchema` passes these options to the
// converter. Each schema's JSON Schema is called its description.
import { allowAnything, dropBounds, needsChecks, patternCheck, setKind, setChecks } from "./corrections.ts";
import type { JsonSchema, TextCheck } from "./json-schema.ts";

/** The fields that are read here of a Valibot schema, or of one of its validations or transformations. */
interface ValibotDefinition {
  kind: string;
  type: string;
  requirement?: unknown;
  entries?: Record<string, ValibotDefinition>;
  item?: ValibotDefinition;
  wrapped?: ValibotDefinition;
}

const changes: Record<string, TextCheck["change"]> = {
  trim: "trim",
  to_lower_case: "toLowerCase",
  to_upper_case: "toUpperCase",
};

/**
 * The checks that were seen so far in each `pipe`, which is Valibot's list of validations and transformations
 * (actions). The converter passes the same description to every action of a pipe.
 */
const pipes = new WeakMap<JsonSchema, TextCheck[]>();

export const valibotOptions = {
  errorMode: "ignore",

  overrideSchema({ valibotSchema, jsonSchema }: { valibotSchema: ValibotDefinition; jsonSchema: JsonSchema }): void {
    const { type, entries = {}, item } = valibotSchema;
    // JSON has no such types. `setKind` makes the description accept any value, and notes the wanted type.
    if (type === "date" || type === "bigint") setKind(jsonSchema, type);
    if (type === "loose_object") jsonSchema.additionalProperties = true;
    if ("fallback" in valibotSchema) allowAnything(jsonSchema);
    for (const [key, entry] of Object.entries(entries)) correctPipe(entry, jsonSchema.properties?.[key]);
    if (item) correctPipe(item, jsonSchema.items);
  },

  overrideAction({ valibotAction, jsonSchema }: { valibotAction: ValibotDefinition; jsonSchema: JsonSchema }): void {
    const checks = [...(pipes.get(jsonSchema) ?? []), ...toTextChecks(valibotAction)];
    pipes.set(jsonSchema, checks);
    // After a transformation, bounds and allowed values apply to the changed value and not to the input.
    if (checks.some(({ change }) => change)) {
      dropBounds(jsonSchema);
      delete jsonSchema.enum;
      delete jsonSchema.const;
    }
    // JSON Schema has room for one pattern, and the converter leaves some patterns out. `setChecks` then stores the
    // whole list under Flyball's own keyword. `needsChecks` finds the other cases that JSON Schema cannot express.
    const hasOmittedPattern = checks.some(({ pattern }) => pattern !== undefined && pattern !== jsonSchema.pattern);
    if (hasOmittedPattern || needsChecks(checks)) setChecks(jsonSchema, checks);
  },
};

/** The converter does not pass a pipe itself to `overrideSchema`, so a pipe's fallback is found from its parent. */
function correctPipe(definition: ValibotDefinition, schema: JsonSchema | boolean | undefined): void {
  const hasFallback = [definition, definition.wrapped ?? {}].some((each) => "pipe" in each && "fallback" in each);
  if (hasFallback && typeof schema === "object") allowAnything(schema);
}

/** Translates an action into a test of text or a change of text. "other" is a change that Flyball cannot repeat. */
function toTextChecks({ kind, type, requirement }: ValibotDefinition): TextCheck[] {
  if (kind === "transformation")
    return type === "brand" || type === "flavor" || type === "readonly" ? [] : [{ change: changes[type] ?? "other" }];
  if (kind === "metadata") return [];
  if (requirement instanceof RegExp) return [patternCheck(requirement, type === "regex" ? undefined : type)];
  const length = requirement as number;
  const known: Record<string, TextCheck> = {
    url: { format: "uri" },
    non_empty: { minLength: 1 },
    min_length: { minLength: length },
    max_length: { maxLength: length },
    length: { minLength: length, maxLength: length },
  };
  // An empty check tests nothing, but shows `needsChecks` that a test follows a change.
  return [known[type] ?? {}];
}
