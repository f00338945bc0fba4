// Finds the separator and the header of a CSV file from its first rows, for `csv.ts`. Where a wrong choice would lose
// or invent a record, it refuses the file and names the option that settles the matter. "Layout" here means that
// separator and header, and has nothing to do with a stream's layout.
import { listsAllFields } from "../../values/description/json-schema.ts";
import { excerpt, InputError } from "../../values/errors.ts";
import { plural } from "../../values/units.ts";
import { fieldFor, missingFields, quoteNames, type InputShape } from "./columns.ts";
import { findDataLikeCell, headerIndex, isColumnHeader, isName, differsFromBody, headerWidth } from "./header.ts";
import { columnsMax, filledCells, NO_DELIMITER, readRows, sectionOf, type CsvRow, type CsvRowOptions } from "./rows.ts";
import type { Warn } from "./skipped.ts";

/** The value of `--header`: the line of the header, or "none" for a list of values with no header. */
export type HeaderOption = number | "none";

export interface CsvFile {
  name: string;
  extension: string;
  /** The fields that the workflow's input schema has. If `isList`, it takes single values instead of objects. */
  shape: InputShape;
  header: HeaderOption | undefined;
  warn: Warn;
}

export interface CsvLayout {
  delimiter: string;
  /** The file's first line, or its second if the first is Excel's `sep=;`. */
  firstLine: number;
  /** Undefined for a list of values, and for a file whose start has no row. */
  header?: CsvRow;
  /** The rows above the header that are not empty. */
  above: CsvRow[];
  /** Whether a row such as `[Data]` is above the header. Only then does a later row of that kind end the records. */
  inSection?: boolean;
}

/** The start of the file, as one separator splits it. */
interface LayoutCandidate {
  delimiter: string;
  above: CsvRow[];
  header: CsvRow;
  /** The rows below the header. */
  body: CsvRow[];
}

const delimiters = [",", ";", "\t", "|"];
/**
 * How many rows are used to find the layout. More rows give more evidence, but each is parsed once for each separator.
 */
const rowsMax = 200;

/** The text from the start of the given line on. Lines count from 1. */
export function fromLine(text: string, line: number): string {
  const lineBreak = /\r\n?|\n/g;
  for (let at = 1; at < line; at++) if (!lineBreak.test(text)) return "";
  return text.slice(lineBreak.lastIndex);
}

/** `head` is the text at the start of the file. */
export async function findLayout(head: string, file: CsvFile): Promise<CsvLayout> {
  const { name, extension, shape, header: option } = file;
  // Excel lets a file name its separator in a first line such as `sep=;`.
  const declared = /^"?sep=([^"\r\n])"?\1*(?:[\r\n]|$)/i.exec(head)?.[1];
  const firstLine = declared ? 2 : 1;
  const preferred = declared ?? (extension === ".tsv" ? "\t" : ",");
  // With `NO_DELIMITER`, each whole line is one cell.
  if (option === "none") return { delimiter: NO_DELIMITER, firstLine, above: [] };

  const isCertain = declared ?? (extension === ".tsv" && head.includes("\t"));
  const startLine = option ?? firstLine;
  const text = fromLine(head, startLine);
  const candidates: LayoutCandidate[] = [];
  for (const delimiter of isCertain ? [preferred] : new Set([preferred, ...delimiters])) {
    const rows = await firstRows(text, { name, delimiter, firstLine: startLine });
    // The header is on the line that `--header` gives, or is found by the schema's fields, or else by its look alone.
    const index = option ? 0 : shape.fields.size > 0 ? headerIndexByFields(rows, shape) : headerIndex(rows);
    if (rows[index])
      candidates.push({ delimiter, above: rows.slice(0, index), header: rows[index], body: rows.slice(index + 1) });
  }
  if (candidates.length === 0 && /^\s*"[^"\r\n]*" +"/.test(text))
    throw new InputError(
      `the cells of ${name} are separated by spaces; save it with commas or tabs (in R, use write.csv)`,
    );
  if (option && candidates[0]?.header.line !== option)
    throw new InputError(`--header is ${option}, but no header can be read on line ${option} of ${name}`);
  // The file has no row, or its first row cannot be read. `csv.ts` finds out which when it reads the rows.
  if (candidates.length === 0) return { delimiter: preferred, firstLine, above: [] };

  const best = bestCandidate(candidates, file);
  if (best.header.cells.length > columnsMax)
    throw new InputError(`${name} has more than ${plural(columnsMax, "column")}`);
  const hasKnownField = countKnownFields(best.header, shape) > 0;
  if (!option && !hasKnownField) checkNoSections(best, name);
  if (!option && shape.isList) return { delimiter: listDelimiter(candidates[0]!, best, file), firstLine, above: [] };
  checkFields(best, file);
  if (!option && !hasKnownField) checkIsHeader(best, file);
  checkNoRecordAbove(best, name);
  // If the user has confirmed a header with one column, a separator in a later line is part of the value.
  const delimiter = option && best.header.cells.length === 1 ? NO_DELIMITER : best.delimiter;
  // With `--header` the rows above it have not been read yet. `sectionOf` recognizes a row such as `[Data]`.
  const textAbove = head.slice(0, head.length - fromLine(head, best.header.line).length);
  const rowsAbove = await firstRows(fromLine(textAbove, firstLine), { name, delimiter: best.delimiter, firstLine });
  return { delimiter, firstLine, header: best.header, above: best.above, inSection: rowsAbove.some(sectionOf) };
}

/** The rows that are not empty, up to the first that cannot be read. The whole file is read later, and refused then. */
async function firstRows(head: string, options: CsvRowOptions): Promise<CsvRow[]> {
  const rows: CsvRow[] = [];
  try {
    for await (const row of readRows([head], options)) {
      // A row counts as empty if it holds only separators of any kind, since the wrong separator may be in use here.
      if (row.cells.some((cell) => /[^,;|\s]/.test(cell))) rows.push(row);
      if (rows.length === rowsMax) break;
    }
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
  }
  return rows;
}

/** Counts the fields of the schema that the row's cells name. */
export function countKnownFields({ cells }: CsvRow, shape: InputShape): number {
  return new Set(cells.flatMap((cell) => fieldFor(cell, shape) ?? [])).size;
}

/** The header is the row that names the most fields. Of several, it is the widest, since a note may name one too. */
function headerIndexByFields(rows: readonly CsvRow[], shape: InputShape): number {
  const widths = rows.map((row, index) => headerWidth(row, rows[index + 1]));
  // The factor is larger than any width, so the width only breaks ties.
  const scores = rows.map((row, index) => countKnownFields(row, shape) * (columnsMax + 2) + widths[index]!);
  const index = scores.indexOf(Math.max(...scores));
  return rows[index] && countKnownFields(rows[index], shape) > 0 ? index : headerIndex(rows);
}

/**
 * Scores how well a separator fits: the share of the rows that are as wide as the header. A single column scores worst,
 * since any text can be read as one column.
 */
function fitOf({ delimiter, header, body }: LayoutCandidate): number {
  if (header.cells.length === 1) return -1;
  const regular = body.filter(({ cells }) => cells.length === header.cells.length).length;
  // Text rarely holds a tab, so tabs that fit every row score 2, above the best score of any other separator.
  return regular < body.length ? regular / body.length : delimiter === "\t" ? 2 : 1;
}

/** Among equally good candidates the first wins, which has the separator that the file's extension suggests. */
function bestCandidate(candidates: LayoutCandidate[], { name, shape }: CsvFile): LayoutCandidate {
  const named = ({ header }: LayoutCandidate): number => countKnownFields(header, shape);
  const [best, next] = candidates.toSorted((a, b) => named(b) - named(a) || fitOf(b) - fitOf(a));
  if (!next || named(next) !== named(best!) || fitOf(next) !== 1 || fitOf(best!) !== 1) return best!;
  throw new InputError(
    `the cells of ${name} may be separated by "${best!.delimiter}" or by "${next.delimiter}"; say which with a first line such as sep=${next.delimiter}`,
  );
}

/** Refuses a file with sections such as `[Data]`, when no schema shows which section holds the records. */
function checkNoSections({ above, header, body }: LayoutCandidate, name: string): void {
  if (![...above, header].some(sectionOf)) return;
  const sections = [...above, header, ...body].filter(sectionOf).map((row) => `${row.cells[0]} on line ${row.line}`);
  throw new InputError(
    `${name} has sections (${excerpt(sections.join(", "), 300)}); give the line of the records' header with --header LINE`,
  );
}

/**
 * Returns the separator for a list of single values. Their schema has no field names, so it cannot show whether the
 * first line is a header. The file is refused if anything suggests a header, and otherwise the user gets a warning.
 */
function listDelimiter(preferred: LayoutCandidate, best: LayoutCandidate, { name, extension, warn }: CsvFile): string {
  const [first, ...rest] = [...preferred.above, preferred.header, ...preferred.body] as [CsvRow, ...CsvRow[]];
  // A plain list of words has no header. A .csv or a .tsv usually has one.
  const isTable = extension === ".csv" || extension === ".tsv";
  const rowText = describeRow(first, preferred.delimiter, name);
  if ((isTable && isName(first.cells[0]!)) || differsFromBody(first, rest)) throw ambiguousHeaderError(rowText);
  warn(`treated ${rowText} as a value; if it is a header, give --header ${first.line}`);
  return best.above.length === 0 ? best.delimiter : preferred.delimiter;
}

function describeRow(row: CsvRow, delimiter: string, name: string): string {
  return `"${excerpt(filledCells(row).join(delimiter))}" on line ${row.line} of ${name}`;
}

function ambiguousHeaderError(rowText: string): InputError {
  return new InputError(
    `${rowText} may be a header or the first value; give --header LINE if the file has a header, or --header none for a list of values`,
  );
}

/** Refuses a header that lacks a column which the schema requires. */
function checkFields({ header }: LayoutCandidate, { name, shape }: CsvFile): void {
  const columns = filledCells(header).length;
  if (shape.isList && columns > 1)
    throw new InputError(`the workflow takes a single value, and ${name} has ${plural(columns, "column")}`);
  let missing = missingFields(header.cells, shape);
  // If the header names none of the optional fields and the schema takes no others, every record would be empty.
  if (missing.length === 0 && countKnownFields(header, shape) === 0 && shape.objects.every(listsAllFields))
    missing = [...new Set(shape.fields.values())].reverse();
  if (missing.length === 0) return;
  throw new InputError(
    `${name} has no column "${missing.join('", "')}"; its header row has ${quoteNames(header.cells)} (line ${header.line})`,
  );
}

/** Sorting a file moves its header among the records, and the records above it would then be skipped as titles. */
function checkNoRecordAbove({ above, header }: LayoutCandidate, name: string): void {
  const last = above.at(-1);
  if (last?.lastLine !== header.line - 1 || filledCells(last).length < Math.max(2, filledCells(header).length)) return;
  throw new InputError(
    `line ${last.line} of ${name} looks like a record, but is above the header; move the header to the top, or give --header ${header.line} to skip what is above it`,
  );
}

/**
 * Called when no schema confirms the header. A record that is mistaken for a header would be lost, so this always warns
 * or refuses.
 */
function checkIsHeader({ delimiter, header, body }: LayoutCandidate, { name, warn }: CsvFile): void {
  const rowText = describeRow(header, delimiter, name);
  if (headerWidth(header, body[0]) > 1) {
    const cell = findDataLikeCell(header, body);
    if (cell === undefined) return warn(`treated ${rowText} as a header; if it is a record, add a header row above it`);
    throw new InputError(
      `line ${header.line} of ${name} must be a header, but "${excerpt(cell)}" looks like data; add a header row, or give the header's line with --header LINE`,
    );
  }
  // If every row below can be split, the first line may be the title of a table.
  const isSplittable = delimiters.some((mark) => body.every(({ cells }) => cells.some((cell) => cell.includes(mark))));
  if (isSplittable || !isColumnHeader(header, body)) throw ambiguousHeaderError(rowText);
  warn(`treated ${rowText} as a header; if it is a value, give --header none`);
}
