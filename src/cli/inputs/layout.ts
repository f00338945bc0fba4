// Finds the separator and the header of a CSV file from its first rows, for `csv.ts`. Where a wrong choice would lose or
// invent a record, it refuses the file and names the option that settles the matter.
import { listsAllFields } from "../../values/description/json-schema.ts";
import { excerpt, InputError } from "../../values/errors.ts";
import { plural } from "../../values/units.ts";
import { fieldFor, missingFields, quoteNames, type Wanted } from "./columns.ts";
import { cellLikeData, headerIndex, headsColumn, isName, standsOut, width } from "./header.ts";
import { columnsMax, filled, NO_DELIMITER, readRows, sectionOf, type Row } from "./rows.ts";
import type { Warn } from "./skipped.ts";

/** The value of `--header`: the line of the header, or "none" for a list of values with no header. */
export type HeaderOption = number | "none";

export interface CsvFile {
  name: string;
  ending: string;
  wanted: Wanted;
  header: HeaderOption | undefined;
  warn: Warn;
}

export interface Layout {
  delimiter: string;
  /** The file's first line, or its second if the first is Excel's `sep=;`. */
  firstLine: number;
  /** Undefined for a list of values, and for a file whose start has no row. */
  header?: Row;
  /** The rows above the header that are not empty. */
  above: Row[];
  /** Whether a row such as `[Data]` is above the header. Only then does a later row of that kind end the records. */
  inSection?: boolean;
}

/** The start of the file, as one separator splits it. */
interface Reading {
  delimiter: string;
  above: Row[];
  header: Row;
  body: Row[];
}

const delimiters = [",", ";", "\t", "|"];
const rowsMax = 200;

export function fromLine(text: string, line: number): string {
  const lineBreak = /\r\n?|\n/g;
  for (let at = 1; at < line; at++) if (!lineBreak.test(text)) return "";
  return text.slice(lineBreak.lastIndex);
}

export async function findLayout(head: string, file: CsvFile): Promise<Layout> {
  const { name, ending, wanted, header: option } = file;
  const stated = /^"?sep=([^"\r\n])"?\1*(?:[\r\n]|$)/i.exec(head)?.[1];
  const firstLine = stated ? 2 : 1;
  const usual = stated ?? (ending === ".tsv" ? "\t" : ",");
  if (option === "none") return { delimiter: NO_DELIMITER, firstLine, above: [] };

  const certain = stated ?? (ending === ".tsv" && head.includes("\t"));
  const readings: Reading[] = [];
  for (const delimiter of certain ? [usual] : new Set([usual, ...delimiters])) {
    const rows = await firstRows(fromLine(head, option ?? firstLine), {
      name,
      delimiter,
      firstLine: option ?? firstLine,
    });
    const index = option ? 0 : wanted.fields.size > 0 ? indexByFields(rows, wanted) : headerIndex(rows);
    if (rows[index])
      readings.push({ delimiter, above: rows.slice(0, index), header: rows[index], body: rows.slice(index + 1) });
  }
  if (readings.length === 0 && /^\s*"[^"\r\n]*" +"/.test(fromLine(head, option ?? firstLine)))
    throw new InputError(
      `the cells of ${name} are separated by spaces; save it with commas or tabs (in R, use write.csv)`,
    );
  if (option && readings[0]?.header.line !== option)
    throw new InputError(`--header is ${option}, but no header can be read on line ${option} of ${name}`);
  // The file has no row, or its first cannot be read. `csv.ts` finds out which when it reads on.
  if (readings.length === 0) return { delimiter: usual, firstLine, above: [] };

  const best = bestReading(readings, file);
  if (best.header.cells.length > columnsMax)
    throw new InputError(`${name} has more than ${plural(columnsMax, "column")}`);
  const named = namedBy(best.header, wanted) > 0;
  if (!option && !named) checkNoSections(best, name);
  if (!option && wanted.list) return { delimiter: listDelimiter(readings[0]!, best, file), firstLine, above: [] };
  checkFields(best, file);
  if (!option && !named) checkIsHeader(best, file);
  checkNoRecordAbove(best, name);
  const delimiter = option && best.header.cells.length === 1 ? NO_DELIMITER : best.delimiter;
  const textAbove = head.slice(0, head.length - fromLine(head, best.header.line).length);
  const rowsAbove = await firstRows(fromLine(textAbove, firstLine), { name, delimiter: best.delimiter, firstLine });
  return { delimiter, firstLine, header: best.header, above: best.above, inSection: rowsAbove.some(sectionOf) };
}

/** The rows that are not empty, up to the first that cannot be read. The whole file is read later, and refused then. */
async function firstRows(head: string, options: Parameters<typeof readRows>[1]): Promise<Row[]> {
  const rows: Row[] = [];
  try {
    for await (const row of readRows([head], options)) {
      // An empty row is all separators, also when it is split at another one.
      if (row.cells.some((cell) => /[^,;|\s]/.test(cell))) rows.push(row);
      if (rows.length === rowsMax) break;
    }
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
  }
  return rows;
}

export function namedBy({ cells }: Row, wanted: Wanted): number {
  return new Set(cells.flatMap((cell) => fieldFor(cell, wanted) ?? [])).size;
}

/** The header is the row that names the most fields. Of several, it is the widest, since a note may name one too. */
function indexByFields(rows: readonly Row[], wanted: Wanted): number {
  const scores = rows.map((row, index) => namedBy(row, wanted) * (columnsMax + 2) + width(row, rows[index + 1]));
  const index = scores.indexOf(Math.max(...scores));
  return rows[index] && namedBy(rows[index], wanted) > 0 ? index : headerIndex(rows);
}

/** Among equals the first reading wins, which has the separator that the file's ending suggests. */
function bestReading(readings: Reading[], { name, wanted }: CsvFile): Reading {
  const [best, next] = readings
    .map((reading) => {
      const { header, body } = reading;
      const regular = body.filter(({ cells }) => cells.length === header.cells.length).length;
      const fit = header.cells.length === 1 ? -1 : body.length === 0 ? 1 : regular / body.length;
      // Text rarely holds a tab, so tabs that fit are the separator.
      return { reading, named: namedBy(header, wanted), fit: fit === 1 && reading.delimiter === "\t" ? 2 : fit };
    })
    .sort((a, b) => b.named - a.named || b.fit - a.fit);
  if (next?.named === best!.named && next.fit === 1 && best!.fit === 1) {
    const [one, other] = [best!.reading.delimiter, next.reading.delimiter];
    throw new InputError(
      `the cells of ${name} may be separated by "${one}" or by "${other}"; say which with a first line such as sep=${other}`,
    );
  }
  return best!.reading;
}

function checkNoSections({ above, header, body }: Reading, name: string): void {
  if (![...above, header].some(sectionOf)) return;
  const sections = [...above, header, ...body]
    .filter(sectionOf)
    .map(({ cells, line }) => `${cells[0]} on line ${line}`);
  throw new InputError(
    `${name} has sections (${excerpt(sections.join(", "), 300)}); give the line of the records' header with --header LINE`,
  );
}

/**
 * A schema that takes single values cannot show whether the first line is one of them. The file is refused if anything
 * suggests a header, and otherwise the user is told of the choice.
 */
function listDelimiter(usual: Reading, best: Reading, { name, ending, warn }: CsvFile): string {
  const [first, ...rest] = [...usual.above, usual.header, ...usual.body] as [Row, ...Row[]];
  // A plain list of words has no header. A .csv or a .tsv usually has one.
  const isTable = ending === ".csv" || ending === ".tsv";
  const described = describeRow(first, usual.delimiter, name);
  if ((isTable && isName(first.cells[0]!)) || standsOut(first, rest)) throw headerOrValue(described);
  warn(`took ${described} for a value; if it is a header, give --header ${first.line}`);
  return best.above.length === 0 ? best.delimiter : usual.delimiter;
}

function describeRow(row: Row, delimiter: string, name: string): string {
  return `"${excerpt(filled(row).join(delimiter))}" on line ${row.line} of ${name}`;
}

function headerOrValue(described: string): InputError {
  return new InputError(
    `${described} may be a header or the first value; give --header LINE if the file has a header, or --header none for a list of values`,
  );
}

function checkFields({ header }: Reading, { name, wanted }: CsvFile): void {
  if (wanted.list && filled(header).length > 1)
    throw new InputError(
      `the workflow takes a single value, and ${name} has ${plural(filled(header).length, "column")}`,
    );
  let missing = missingFields(header.cells, wanted);
  // With only optional fields, every record would be empty.
  if (missing.length === 0 && namedBy(header, wanted) === 0 && wanted.objects.every(listsAllFields))
    missing = [...new Set(wanted.fields.values())].reverse();
  if (missing.length === 0) return;
  throw new InputError(
    `${name} has no column "${missing.join('", "')}"; its header row has ${quoteNames(header.cells)} (line ${header.line})`,
  );
}

/** Sorting a file moves its header among the records, and those above it would pass for titles. */
function checkNoRecordAbove({ above, header }: Reading, name: string): void {
  const last = above.at(-1);
  if (last?.lastLine !== header.line - 1 || filled(last).length < Math.max(2, filled(header).length)) return;
  throw new InputError(
    `line ${last.line} of ${name} looks like a record, but is above the header; move the header to the top, or give --header ${header.line} to skip what is above it`,
  );
}

/** No schema confirms the header, and a record that was taken for one would be lost, so the choice is never silent. */
function checkIsHeader({ delimiter, header, body }: Reading, { name, warn }: CsvFile): void {
  const described = describeRow(header, delimiter, name);
  if (width(header, body[0]) > 1) {
    const cell = cellLikeData(header, body);
    if (cell === undefined) return warn(`took ${described} for a header; if it is a record, add a header row above it`);
    throw new InputError(
      `line ${header.line} of ${name} must be a header, but "${excerpt(cell)}" looks like data; add a header row, or give the header's line with --header LINE`,
    );
  }
  // If every row below can be split, the first line may be the title of a table.
  const splits = delimiters.some((mark) => body.every(({ cells }) => cells.some((cell) => cell.includes(mark))));
  if (splits || !headsColumn(header, body)) throw headerOrValue(described);
  warn(`took ${described} for a header; if it is a value, give --header none`);
}
