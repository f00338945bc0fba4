// Removes the fields that a schema's own validation ("the code") is certain to strip, using only the schema's
// description (its JSON Schema). A client that lacks the workflow's code calls this before it stores an input or a
// signal, so that such fields never reach the store.
import { alternatives, elementOf, fieldOf, listsAllFields, type JsonSchema } from "./json-schema.ts";
import { tagMismatch } from "./mismatches.ts";

/**
 * In these libraries, an object schema with no rule for other fields drops them. ArkType keeps them by default. The
 * keyword "x-library" names a description's library.
 */
const strippingLibraries: unknown[] = ["zod", "valibot"];

/** Returns a copy without the unknown fields, or the value itself if it has none. The value is never changed. */
export function stripUnknownFields(root: JsonSchema, value: unknown): unknown {
  return strippingLibraries.includes(root["x-library"]) ? strip([root], value, root) : value;
}

/**
 * Whether the code may strip fields that `stripUnknownFields` leaves in. That can be ruled out only for Zod, whose
 * description has "x-reshapes" if something like a `transform` may drop fields.
 */
export function mayStripMore(root: JsonSchema): boolean {
  return root["x-library"] !== "zod" || !!root["x-reshapes"];
}

/** Any of `schemas` may be the one that the code applies, so a field stays if one of them might read it. */
function strip(schemas: JsonSchema[], value: unknown, root: JsonSchema): unknown {
  if (listsEverything(schemas[0], value)) return value;
  // Unions are flattened. Then the alternatives are dropped whose type or discriminating field does not fit the value.
  let options = schemas.flatMap((schema) => alternatives(schema, root));
  if (options.length > 1) options = options.filter((option) => !tagMismatch(option, value));
  if (options.length === 0 || options.some((option) => !option.type || option.patternProperties)) return value;

  if (Array.isArray(value)) {
    const schemasAt = (index: number): JsonSchema[] => options.map((option) => elementOf(option, index) ?? {});
    const elements = value.map((element: unknown, index) => strip(schemasAt(index), element, root));
    return elements.every((element, index) => Object.is(element, value[index])) ? value : elements;
  }
  if (Object.getPrototypeOf(value) !== Object.prototype) return value;
  const fields = Object.entries(value as Record<string, unknown>);
  const kept = fields.flatMap(([key, field]) => {
    // An alternative that has no rule for the field drops it if `listsAllFields`, and otherwise keeps it whole (`{}`).
    const applied = options.flatMap<JsonSchema>((option) => fieldOf(option, key) ?? (listsAllFields(option) ? [] : {}));
    return applied.length > 0 ? [[key, strip(applied, field, root)] as const] : [];
  });
  const isSame = kept.length === fields.length && kept.every(([, field], at) => Object.is(field, fields[at]![1]));
  return isSame ? value : Object.fromEntries(kept);
}

/** Whether the schema lists every field of the value. That is the usual case, and quick to find. */
function listsEverything(schema: JsonSchema | undefined, value: unknown): boolean {
  if (typeof value !== "object" || value === null || ArrayBuffer.isView(value)) return true;
  if (!schema) return false;
  if (Array.isArray(value)) return value.every((element, index) => listsEverything(elementOf(schema, index), element));
  for (const key in value) {
    const field = fieldOf(schema, key);
    if (!field || !listsEverything(field, value[key as keyof object])) return false;
  }
  return true;
}
