import { excerpt, InputError } from "../../values/errors.ts";
import type { JsonSchema } from "../../values/description/json-schema.ts";
import { parseJson } from "../../values/json.ts";
import { readIsoDate } from "./dates.ts";
import { readNumber } from "./numbers.ts";

interface CellPlace {
  what: string;
  delimiter: string;
  required: boolean;
}

function choices(schema: JsonSchema): JsonSchema[] {
  return (schema.anyOf ?? schema.oneOf)?.flatMap(choices) ?? [schema];
}

/**
 * A cell is text. It becomes what the workflow's schema wants of its column, where there is one way to read it so. What
 * cannot be read is left as text for the schema to refuse.
 */
export function readCell(text: string, schema: JsonSchema | undefined, place: CellPlace): unknown {
  if (!schema) return text;
  const options = choices(schema);
  const kinds = options.flatMap((option) => option["x-kind"] ?? option.type ?? []);
  if (text === "")
    return !place.required ? undefined : kinds.includes("null") ? null : kinds.includes("string") ? "" : undefined;

  const listed = options.flatMap((option) => option.enum ?? ("const" in option ? [option.const] : []));
  const named = listed.filter((value) => String(value).toLowerCase() === text.toLowerCase());
  if (named.length === 1) return named[0];
  const format = options.find((option) => option.format === "date" || option.format === "date-time")?.format;
  if (format) return readIsoDate(text, format, place.what) ?? text;
  if (kinds.includes("string")) return text;

  for (const kind of kinds) {
    const value = readAs(kind, text, place);
    if (value !== undefined) return value;
  }
  return text;
}

function readAs(kind: string, text: string, place: CellPlace): unknown {
  switch (kind) {
    case "number":
    case "integer":
      return readNumber(text, place.what, place.delimiter);
    case "bigint":
      return /^[+-]?\d+$/.test(text) ? BigInt(text) : undefined;
    case "boolean":
      return /^(true|yes|y|t|1)$/i.test(text) ? true : /^(false|no|n|f|0)$/i.test(text) ? false : undefined;
    case "null":
      return /^(null|n\/?a|none)$/i.test(text) ? null : undefined;
    case "date": {
      const date = new Date(readIsoDate(text, "date-time", place.what) ?? NaN);
      // A schema that converts by itself would take a spreadsheet's 45366 for a year.
      if (Number.isNaN(date.getTime()))
        throw new InputError(`${place.what} is "${excerpt(text)}", which is no date; write dates as 2026-12-31`);
      return date;
    }
    case "array":
    case "object":
      return /^[[{]/.test(text) ? parseJson(text, place.what) : undefined;
    default:
      return undefined;
  }
}
