// Turns the text of a CSV cell into the type that the workflow's schema wants for its column, if there is only one way
// to do so. What cannot be read is left as text, for the schema to convert or refuse. `columns.ts` and `csv.ts` call
// it.
import { alternatives, type JsonSchema } from "../../values/description/json-schema.ts";
import { textMismatch } from "../../values/description/text.ts";
import { excerpt, InputError } from "../../values/errors.ts";
import { parseJson } from "../../values/json.ts";
import { utcSpellings, readIsoDate } from "./dates.ts";
import { readNumber } from "./numbers.ts";

/** Reads one cell. It returns undefined for a field that is left out. `what` names the cell in errors. */
type CellReader = (text: string, what: string) => unknown;

/** A missing value, as R, pandas, SQL tools and PostgreSQL's text format write it. */
const nullPattern = /^(null|n\/?a|none|nan|\\N)$/i;

/**
 * Makes the reader for a column. `schema` is the column's JSON Schema, and `root` is the whole input's, in which
 * references are resolved. With `optional`, an empty cell means that the field is missing.
 */
export function cellReader(schema: JsonSchema, root: JsonSchema, delimiter: string, optional = false): CellReader {
  // A union has several options, and any other schema has one.
  const options = alternatives(schema, root);
  // A kind is a JSON type, or else "x-kind": Flyball's keyword for a type that JSON lacks, such as "date", or for a
  // schema that converts values itself.
  const kindsOf = (option: JsonSchema): string[] => [option["x-kind"] ?? option.type ?? "any"].flat();
  const valuesOf = (option: JsonSchema): unknown[] => option.enum ?? ("const" in option ? [option.const] : []);
  const enumValues = options.flatMap(valuesOf);
  const nonEnums = options.filter((option) => valuesOf(option).length === 0);
  const kinds = nonEnums.flatMap(kindsOf);
  // A schema made with Zod's `preprocess` gets the text as it is in the file, since converting is its job.
  const textOptions = nonEnums.filter((one) => kindsOf(one).some((kind) => /^(string|any|preprocess)$/.test(kind)));
  const isNullable = kinds.includes("null") || enumValues.includes(null);
  const emptyText = textOptions.length > 0 || enumValues.includes("") ? "" : undefined;
  const emptyValue = optional ? undefined : isNullable ? null : emptyText;

  return (text, what) => {
    if (text === "") return emptyValue;
    if (enumValues.includes(text)) return text;
    const enumMatches = enumValues.filter((value) => String(value).toLowerCase() === text.toLowerCase());
    if (enumMatches.length === 1 && typeof enumMatches[0] !== "string") return enumMatches[0];
    // `textMismatch` returns undefined if the text may pass the option's checks, such as its length and its pattern.
    for (const option of textOptions) {
      const match = textCandidates(text, option, what).find((one) => textMismatch(option, one, true) === undefined);
      if (match !== undefined) return match;
    }
    if (enumMatches.length === 1) return enumMatches[0];
    for (const kind of [...kinds, ...enumValues.map((value) => typeof value)]) {
      const value = readAs(kind, text, what, delimiter);
      if (value !== undefined) return value;
    }
    if (nullPattern.test(text) && (isNullable || optional)) return isNullable ? null : undefined;
    // Spreadsheets write some dates as numbers, such as 45366, which a schema that converts text would read as a year.
    // A schema with Zod's `catch` has its own answer to a bad value.
    if (kinds.includes("date") && !kinds.includes("catch"))
      throw new InputError(`${what} is "${excerpt(text)}", which is not a date; write dates as 2026-12-31`);
    return text;
  };
}

/** The ways to write the cell for a schema that wants text, the most likely first. Only dates have more than one. */
function textCandidates(text: string, { format, pattern }: JsonSchema, what: string): string[] {
  const iso = format === "date" || format === "date-time" ? readIsoDate(text, format, what) : undefined;
  // `utcSpellings` writes the same moment in UTC, for a schema that accepts no offset.
  if (iso) return [iso, text, ...(format === "date" ? [] : utcSpellings(iso))];
  // Zod names no format for a time without a zone, which databases write with a space in place of the T.
  return pattern ? [text, text.replace(/(?<=^\d{4}-\d\d-\d\d) (?=\d\d:\d\d)/, "T")] : [text];
}

/** Returns undefined if the text is not a value of that type. */
function readAs(kind: string, text: string, what: string, delimiter: string): unknown {
  if (kind === "number" || kind === "integer") return readNumber(text, what, delimiter);
  if (kind === "bigint" && /^[+-]?\d+$/.test(text)) return BigInt(text);
  if (kind === "boolean" && /^(true|yes|y|t|1)$/i.test(text)) return true;
  if (kind === "boolean" && /^(false|no|n|f|0)$/i.test(text)) return false;
  if ((kind === "array" || kind === "object") && /^[[{]/.test(text)) return parseJson(text, what);
  const time = kind === "date" ? Date.parse(readIsoDate(text, "date-time", what) ?? "") : NaN;
  return Number.isNaN(time) ? undefined : new Date(time);
}
