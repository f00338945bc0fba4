// Corrects the JSON Schema that Valibot's converter makes of a schema. By itself, the converter fails on a date or a
// `trim`, and leaves out Valibot's `fallback` and the patterns of formats. `describeSchema` passes these options to the
// converter.
import { allowAnything, dropBounds, needsChecks, patternCheck, setKind, setChecks } from "./corrections.ts";
import type { JsonSchema, TextCheck } from "./json-schema.ts";

interface ValibotNode {
  kind: string;
  type: string;
  requirement?: unknown;
  entries?: Record<string, ValibotNode>;
  item?: ValibotNode;
  wrapped?: ValibotNode;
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

  overrideSchema({ valibotSchema, jsonSchema }: { valibotSchema: ValibotNode; jsonSchema: JsonSchema }): void {
    const { type, entries = {}, item } = valibotSchema;
    if (type === "date" || type === "bigint") setKind(jsonSchema, type);
    if (type === "loose_object") jsonSchema.additionalProperties = true;
    if ("fallback" in valibotSchema) allowAnything(jsonSchema);
    for (const [key, entry] of Object.entries(entries)) correctPipe(entry, jsonSchema.properties?.[key]);
    if (item) correctPipe(item, jsonSchema.items);
  },

  overrideAction({ valibotAction, jsonSchema }: { valibotAction: ValibotNode; jsonSchema: JsonSchema }): void {
    const checks = [...(pipes.get(jsonSchema) ?? []), ...toTextChecks(valibotAction)];
    pipes.set(jsonSchema, checks);
    if (checks.some(({ change }) => change)) {
      dropBounds(jsonSchema);
      delete jsonSchema.enum;
      delete jsonSchema.const;
    }
    // JSON Schema has room for one pattern, and the converter leaves some patterns out.
    const unpublished = checks.some(({ pattern }) => pattern !== undefined && pattern !== jsonSchema.pattern);
    if (unpublished || needsChecks(checks)) setChecks(jsonSchema, checks);
  },
};

/** The converter does not pass a pipe itself to `overrideSchema`, so a pipe's fallback is found from its parent. */
function correctPipe(node: ValibotNode, schema: JsonSchema | boolean | undefined): void {
  const hasFallback = [node, node.wrapped ?? {}].some((each) => "pipe" in each && "fallback" in each);
  if (hasFallback && typeof schema === "object") allowAnything(schema);
}

function toTextChecks({ kind, type, requirement }: ValibotNode): TextCheck[] {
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
