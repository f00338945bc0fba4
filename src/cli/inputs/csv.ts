// Reads a CSV file as records, for `records.ts`: an object for each row below the header, or a single value for each
// row of a list. Every line becomes a record, is reported as skipped, or makes the file be refused.
import { InputError } from "../../values/errors.ts";
import { formatBytes, plural } from "../../values/units.ts";
import { cellReader } from "./cells.ts";
import { fieldsOf, normalizeName, missingFields, recordReader, unmatchedWarning } from "./columns.ts";
import { findLayout, fromLine, countKnownFields, type CsvFile, type CsvLayout } from "./layout.ts";
import { checkNotJoined, filledCells, readRows, sectionOf, type CsvRow } from "./rows.ts";
import type { SkippedLines } from "./skipped.ts";
import { describePosition, peek, prepend, type Records, type TextChunks } from "./text.ts";

/**
 * The "head" is the start of the file, from which the separator and the header are found. It has this many characters.
 */
const headChars = 2 ** 16;
const headerCharsMax = 2 ** 20;

/**
 * `file` has the file's `name`, the value of `--header`, and in `shape` the fields that the input schema wants. If
 * `shape.isList`, the schema takes single values instead of objects.
 */
export async function* readCsv(source: TextChunks, file: CsvFile, skipped: SkippedLines): Records {
  const { name } = file;
  const head = await peek(source, ({ length }) => length >= headChars);
  if (head.trimStart().split(/[\r\n]/, 1)[0]!.length > headerCharsMax)
    throw new InputError(`the first row of ${name} is longer than ${formatBytes(headerCharsMax)}; it must be a header`);
  // A row that the end of the head cuts short would make its separator look like a bad fit.
  const wholeLines = head.length < headChars ? head : head.slice(0, head.lastIndexOf("\n") + 1) || head;
  // The layout here is the file's separator, its header row, and the rows `above` the header, such as titles.
  const layout = await findLayout(wholeLines, file);
  const { delimiter, header, above } = layout;
  const firstLine = header?.line ?? layout.firstLine;
  skipped.add(above.length > 0 || file.header ? "above the header" : "empty", layout.firstLine, firstLine - 1);

  // The parser builds an error for each row that is not as wide as its first, which is slow, so it starts at the
  // header.
  const options = { name, delimiter, firstLine };
  const rows = readRows(prepend(fromLine(head, firstLine), source), options);
  const readRow = header ? tableReader(header, layout, file) : listReader(layout, file);
  const hasLeftSection = sectionTracker(layout, file);
  const repeatsHeader = headerMatcher(layout, file);
  const hasOneColumn = (header?.cells.length ?? 1) === 1;
  let index = 0;
  let nextLine = firstLine;
  let isOtherSection = false;
  for (let next = await rows.next(); ; next = await rows.next()) {
    // The parser leaves out empty lines, so they are the gap before this row or before the end of the file.
    const gapEnd = next.done ? next.value : next.value.line - 1;
    skipped.add(isOtherSection ? "in another section" : "empty", nextLine, gapEnd);
    if (next.done) return;
    const row = next.value;
    nextLine = row.lastLine + 1;
    // This refuses a row in which stray quotes may have joined several lines.
    checkNotJoined(row, options);
    if (row.line === header?.line) continue;
    isOtherSection = hasLeftSection(row);
    // In a file with one column, pandas writes a missing value as "". Such a row is a record, unlike an empty line.
    const isEmpty = filledCells(row).length === 0 && !(hasOneColumn && row.cells.length === 1);
    const reason = isOtherSection ? "in another section" : isEmpty ? "empty" : repeatsHeader(row) && "the header again";
    if (reason) {
      skipped.add(reason, row.line, row.lastLine);
      continue;
    }
    skipped.flush();
    const where = describePosition(name, index++, row.line);
    yield { value: readRow(row.cells, where), where };
  }
}

type RowReader = (cells: string[], where: string) => unknown;

/** Reads the rows of a file with no header, in which each row is one value. */
function listReader({ delimiter }: CsvLayout, { name, shape, header }: CsvFile): RowReader {
  const read = cellReader(shape.root, shape.root, delimiter);
  return (cells, where) => {
    if (!shape.isList && header !== "none")
      throw new InputError(`${name} has no header row in its first ${formatBytes(headChars)}`);
    if (cells.slice(1).every((cell) => cell === "")) return read(cells[0]!, where);
    throw new InputError(
      `${where} has ${plural(cells.length, "cell")}, and the workflow takes a single value; if each whole line is one, give --header none`,
    );
  };
}

/** Reads the rows below a header, and refuses a row that does not fit the header. */
function tableReader(header: CsvRow, { delimiter }: CsvLayout, { name, shape, warn }: CsvFile): RowReader {
  const fields = fieldsOf(header.cells, shape, name);
  const unmatched = unmatchedWarning(fields, shape, name);
  if (unmatched) warn(unmatched);
  // A column with no name has the field "". A row must reach the last column that has a name.
  const firstNamed = fields.findIndex((field) => field !== "");
  const cellsMin = fields.findLastIndex((field) => field !== "") + 1;
  const readValue = cellReader(shape.root, shape.root, delimiter);
  const readRecord = recordReader(fields, shape, delimiter);
  const advice =
    fields.length === 1
      ? `if the whole line is one value, put it in quotes or give --header ${header.line}`
      : `if the header is not on line ${header.line}, give its line with --header LINE`;
  let hasWarned = false;
  let isFirst = true;
  return (cells, where) => {
    const refuse = (problem: string): InputError => new InputError(`${where} has ${problem}`);
    // R's write.table numbers its rows, and puts no cell above those numbers in the header.
    if (isFirst && cells[0] === "1" && cells.length === fields.length + 1 && cells.at(-1) !== "")
      throw refuse(
        `one cell more than the header; if the rows start with their numbers, as R's write.table writes them, save the file with row.names = FALSE; otherwise put quotes around the cell that contains the separator`,
      );
    isFirst = false;
    // This finds a value in a column with no name. Columns before the first named one are dealt with further down.
    const unnamedColumn = cells.findIndex((cell, column) => cell !== "" && column > firstNamed && !fields[column]);
    if (cells.length < cellsMin || unnamedColumn >= fields.length)
      throw refuse(`${plural(cells.length, "cell")}, and the header has ${fields.length}; ${advice}`);
    if (unnamedColumn >= 0)
      throw refuse(`a value in column ${unnamedColumn + 1}, which has no name; name the column, or ${advice}`);
    // pandas and R write their row labels first, with no name.
    if (!hasWarned && cells.slice(0, firstNamed).some((cell) => cell !== "")) {
      hasWarned = true;
      const columns = firstNamed === 1 ? "column" : `${firstNamed} columns`;
      warn(`left out the first ${columns} of ${name}: no name in the header`);
    }
    return shape.isList ? readValue(cells[firstNamed]!, where) : readRecord(cells, where);
  };
}

/** Returns a test for rows that repeat the header, as they do in files that were joined end to end. */
function headerMatcher({ header }: CsvLayout, { name, header: option }: CsvFile): (row: CsvRow) => boolean {
  const spellings = header?.cells.map(normalizeName) ?? [];
  const names = new Set(spellings.filter((spelling) => spelling !== ""));
  return (row) => {
    if (!header || !row.cells.every((cell) => cell === "" || names.has(normalizeName(cell)))) return false;
    // The row is a record if it lacks one of the names, or if there is one column and the user has given `--header`.
    if (new Set(filledCells(row).map(normalizeName)).size < names.size || (names.size === 1 && option)) return false;
    if (names.size > 1 && row.cells.every((cell, column) => normalizeName(cell) === (spellings[column] ?? "")))
      return true;
    throw new InputError(
      names.size > 1
        ? `line ${row.line} of ${name} repeats the header with its columns in another order; give all rows one order`
        : `line ${row.line} of ${name} may be the header again or a value; remove it, or give --header ${header.line} to keep it`,
    );
  };
}

/**
 * Some files have sections, each of which starts with a row such as `[Data]`. The returned function is called with each
 * row below the header, and says whether the section that holds the records has ended.
 */
function sectionTracker({ header, above, inSection }: CsvLayout, file: CsvFile): (row: CsvRow) => boolean {
  const { name, shape, header: option, warn } = file;
  // Without `--header`, a row outside the records' section that names all required fields makes the header ambiguous.
  const checkNoOtherHeader = (row: CsvRow): void => {
    if (option || countKnownFields(row, shape) === 0 || missingFields(row.cells, shape).length > 0) return;
    const lines = [row.line, header!.line].sort((a, b) => a - b).join(" and ");
    throw new InputError(`lines ${lines} of ${name} could each be the header; choose one with --header LINE`);
  };
  for (const row of above) checkNoOtherHeader(row);

  let hasEnded = false;
  let hasWarned = false;
  let lastFilledLine = header?.lastLine;
  return (row) => {
    if (hasEnded) checkNoOtherHeader(row);
    const isBelowGap = lastFilledLine !== undefined && lastFilledLine + 1 < row.line;
    if (filledCells(row).length > 0) lastFilledLine = row.lastLine;
    if (hasEnded || option === "none" || !sectionOf(row)) return hasEnded;
    // `inSection` says that the header is itself inside a section, which the start of another section ends.
    if (inSection) return (hasEnded = true);
    const rowText = `${row.cells[0]} on line ${row.line} of ${name}`;
    const advice = "if it starts another section, put a line such as [Data] above the header";
    if (isBelowGap)
      throw new InputError(`${rowText} follows an empty line; if it is a record, remove that line; ${advice}`);
    if (!hasWarned) warn(`treated ${rowText} as a record; ${advice}`);
    hasWarned = true;
    return false;
  };
}
