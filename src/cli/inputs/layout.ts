import { parse, type Info, type Options } from "csv-parse/sync";
import { excerpt, InputError } from "../../values/errors.ts";
import type { JsonSchema } from "../../values/description/json-schema.ts";
import { plural } from "../../values/units.ts";

/** How a CSV file is laid out. */
export interface Layout {
  delimiter: string;
  /** The last line of what comes before the header: a title, a note. */
  titleEnd: number;
  /** The field of each column, spelled as the schema does; empty for a column with no name. */
  fields: string[];
}

export interface Row {
  record: string[];
  info: Info;
}

const delimiters = [",", ";", "\t", "|"];
const titleRowsMax = 20;
/** As many as a spreadsheet has. */
const columnsMax = 16_384;

export function csvOptions(delimiter: string): Options {
  return {
    delimiter,
    record_delimiter: ["\r\n", "\n", "\r"],
    relax_column_count: true,
    // Further delimiters count as text, so that a row of nothing else is held to the size of a record.
    ignore_last_delimiters: columnsMax + 1,
    relax_quotes: true,
    trim: true,
    skip_empty_lines: true,
    skip_records_with_empty_values: true,
  };
}

/** "File Name", "file_name" and "fileName" are one name. */
export function loosely(name: string): string {
  return name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "") || name;
}

function filled(row: readonly string[]): number {
  return row.filter((cell) => cell !== "").length;
}

/**
 * With a schema, the header is the row that names most of its fields. Without, it is the first row as wide as the table.
 * `score` says how well the delimiter suits the file, the weightiest figure first.
 */
function locate(rows: string[][], known: readonly string[]): { skipped: number; score: number[] } {
  const top = rows.slice(0, titleRowsMax);
  const matches = top.map((row) => row.filter((cell) => known.includes(loosely(cell))).length);
  const named = Math.max(0, ...matches);
  const widths = rows.map((row) => row.length);
  const count = (width: number): number => widths.filter((other) => other === width).length;
  // The commonest width. Rows that are split count double, since titles and notes are not.
  const width =
    [...new Set(widths)].sort((a, b) => count(b) * Math.min(b, 2) - count(a) * Math.min(a, 2) || b - a)[0] ?? 0;
  const fullest = Math.max(0, ...top.filter((row) => row.length >= width).map(filled));
  const isHeader = (row: string[]): boolean =>
    row.length >= width && (filled(row) === fullest || filled(row) > Math.max(1, fullest / 2));
  const skipped = named > 0 ? matches.indexOf(named) : Math.max(0, top.findIndex(isHeader));
  const body = rows.slice(skipped);
  const regular = body.filter((row) => row.length === body[0]!.length).length / body.length;
  // A mark that is only inside some values of a one-column file must not pass for its delimiter.
  const splits = body[0] !== undefined && body[0].length > 1 && (skipped === 0 || (body.length > 1 && regular > 0.6));
  return { skipped, score: [named, splits ? regular : 0, -skipped, body[0]?.length ?? 0] };
}

/** Reads the layout off the start of the file. */
export function findLayout(head: string, schema: JsonSchema | undefined, name: string): Layout | undefined {
  const properties = Object.keys(schema?.properties ?? {});
  const known = properties.map(loosely);
  const [best] = delimiters
    .map((delimiter) => {
      const options = { ...csvOptions(delimiter), to: 200, skip_records_with_error: true, info: true };
      const parsed = parse(head, options) as unknown as Row[];
      const rows = parsed.map(({ record }) => record);
      return { delimiter, parsed, ...locate(rows, known) };
    })
    .sort((a, b) => b.score.map((score, index) => score - a.score[index]!).find((difference) => difference) ?? 0);
  const header = best!.parsed[best!.skipped]?.record;
  if (!header) return undefined;
  if (header.length > columnsMax) throw new InputError(`${name} has more than ${plural(columnsMax, "column")}`);

  const fields = header.map((cell) =>
    properties.includes(cell) ? cell : (properties[known.indexOf(loosely(cell))] ?? cell),
  );
  const twice = fields.toSorted().find((field, index, sorted) => field !== "" && field === sorted[index + 1]);
  if (twice) throw new InputError(`${name} has two columns named "${excerpt(twice)}"`);
  const missing = schema?.required?.filter((field) => !fields.includes(field)) ?? [];
  if (missing.length > 0 || (known.length > 0 && best!.score[0] === 0)) {
    const wanted = missing.length > 0 ? missing : properties;
    throw new InputError(
      `${name} has no column "${wanted.join('", "')}"; its header row has "${excerpt(header.slice(0, 20).join('", "'), 300)}"`,
    );
  }
  return { delimiter: best!.delimiter, titleEnd: best!.parsed[best!.skipped - 1]?.info.lines ?? 0, fields };
}
