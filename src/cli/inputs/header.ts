// Decides from the look of its cells whether a row is a header or a record. `layout.ts` uses this when no schema names
// the columns. Each function answers yes only on clear evidence. Without evidence the file is refused, and the user
// must say where the header is. `body` always means the rows below the row in question, and a filled cell is one that
// is not empty.
import { filledCells, type CsvRow } from "./rows.ts";

/** Whether the cell holds only words, as in "File name" or "sample_id". */
export function isName(cell: string): boolean {
  return /^#? ?\p{L}[\p{L}\p{M} _-]*$/u.test(cell);
}

/** Whether the cell is a number, a date, an email address, a URL or a path. None of those would name a column. */
function isValue(cell: string): boolean {
  return (/\d/.test(cell) && !/\p{L}{2}/u.test(cell) && !/^\p{L}/u.test(cell)) || /\S@\S|:\/\/|^\.{0,2}\//.test(cell);
}

/** The file extension at the end of the cell, such as ".png". */
function extension(cell: string): string | undefined {
  return /\.[a-z\d]{2,5}$/.exec(cell)?.[0];
}

/** Like `isValue`, but it also accepts cells such as "RUN001" or "a.png", which could be either names or values. */
function couldBeValue(cell: string): boolean {
  return isValue(cell) || /\d/.test(cell) || extension(cell) !== undefined;
}

/** Whether some column has a name at the top, and below that only cells which pass the test. */
function hasNamedColumn(header: CsvRow, body: readonly CsvRow[], test: (cell: string) => boolean): boolean {
  return header.cells.some((top, column) => {
    const below = isName(top) ? body.flatMap(({ cells }) => cells[column] || []) : [];
    return below.length > 0 && below.every(test);
  });
}

/**
 * The first cell of the row that looks like the data below it, unless another column shows that the row is a header.
 */
export function findDataLikeCell(row: CsvRow, body: readonly CsvRow[]): string | undefined {
  if (hasNamedColumn(row, body, isValue)) return undefined;
  // The same header again, as in files that were joined, says nothing about the data.
  const below = body.find(({ cells }) => cells.join() !== row.cells.join())?.cells ?? [];
  // With their numbers masked, cells such as "S1" and "S20" are equal.
  const masked = (cell: string): string => cell.replace(/\d+/g, "0");
  return row.cells.find((cell, column) => {
    const other = below[column] ?? "";
    if (cell === "") return false;
    return isValue(cell) || masked(cell) === masked(other) || (extension(cell) && extension(cell) === extension(other));
  });
}

/** Whether the first line of a single column is a name, and no other line is. */
export function isColumnHeader(row: CsvRow, body: readonly CsvRow[]): boolean {
  return hasNamedColumn(row, body, couldBeValue);
}

/** The cell with each number replaced by 0, so that "S1" and "S20" are alike. A cell with no number has no pattern. */
function numberPattern(cell: string): string | undefined {
  return /\d/.test(cell) ? cell.replace(/(^[+-])?\d+([.,]\d+)*(e[+-]?\d+)?/gi, "0") : undefined;
}

/** Whether the lines below the first have something in common that the first lacks, as "S1" and "S2" below "V1" do. */
export function differsFromBody({ cells: [top] }: CsvRow, body: readonly CsvRow[]): boolean {
  const below = body.flatMap(({ cells }) => cells[0] || []);
  return [couldBeValue, extension, numberPattern].some((trait) => {
    const shared = trait(below[0] ?? "");
    return shared && trait(top!) !== shared && below.every((cell) => trait(cell) === shared);
  });
}

/** The number of columns that the row names. pandas and R leave the cell above their row labels empty. */
export function headerWidth(row: CsvRow, next: CsvRow | undefined): number {
  return filledCells(row).length + (row.cells[0] === "" && next?.cells[0] ? 1 : 0);
}

/**
 * Returns the index of the header among rows that are not empty. It is 0 unless there is evidence that the first rows
 * are titles.
 */
export function headerIndex(rows: readonly CsvRow[]): number {
  // The first of the widest rows is the only other candidate, since titles are narrower than their table.
  const widths = rows.map((row, index) => headerWidth(row, rows[index + 1]));
  const index = widths.indexOf(Math.max(...widths));
  if (index <= 0) return 0;
  const [header, body] = [rows[index]!, rows.slice(index + 1)];
  if (filledCells(header).some(isValue)) return 0;
  // Titles are set apart from a header by an empty line, or by starting with "# " as comments do.
  const isBelowGap = rows[index - 1]!.lastLine + 1 < header.line && body[0]?.line === header.lastLine + 1;
  const isSetApart = isBelowGap || rows.slice(0, index).every(({ cells }) => cells[0]!.startsWith("# "));
  const allNames = filledCells(header).every(isName) && findDataLikeCell(header, body) === undefined;
  if (hasNamedColumn(header, body, isValue)) return index;
  return allNames && (isSetApart || isColumnHeader(header, body)) ? index : 0;
}
