// Splits CSV text into rows of cells, each with its line numbers. It refuses quotes that may have joined several rows
// into one. `layout.ts` reads the start of a file with it, and `csv.ts` the whole file.
import { CsvError, parse } from "csv-parse";
import { InputError } from "../../values/errors.ts";
import { limits } from "../../values/limits.ts";
import { formatBytes } from "../../values/units.ts";

export interface CsvRow {
  cells: string[];
  line: number;
  /** Greater than `line` if a quoted cell holds a line break. */
  lastLine: number;
}

export interface CsvRowOptions {
  /** The file's name, for errors. */
  name: string;
  delimiter: string;
  /** The number of the text's first line in the file. */
  firstLine: number;
}

/** The most columns that a file may have, which is as many as a spreadsheet has. */
export const columnsMax = 16_384;
/** A delimiter that makes each line one cell. It never occurs, because text.ts refuses a file with a NUL character. */
export const NO_DELIMITER = "\0";
/** The parser gets this many bytes at a time. A bad row is refused only after the whole piece has been parsed. */
const pieceBytes = 2 ** 13;

const errorTexts: Record<string, string> = {
  CSV_QUOTE_NOT_CLOSED: "opens a quote that is never closed",
  CSV_MAX_RECORD_SIZE: `is larger than ${formatBytes(limits.valueBytes)}; is a quote left open?`,
};
const quoteAdvice = 'put a cell that has quotes of its own in quotes, and double each: "5"" disk"';
const strayQuote = `has a cell that starts with a quote and does not end with it; ${quoteAdvice}`;

/** Leaves out lines with nothing on them. Returns the number of the last line. */
export async function* readRows(
  text: AsyncIterable<string> | Iterable<string>,
  { name, delimiter, firstLine }: CsvRowOptions,
): AsyncGenerator<CsvRow, number> {
  const parsed: { record: string[]; raw: string; emptyLines: number }[] = [];
  const parser = parse({
    delimiter,
    record_delimiter: ["\r\n", "\n", "\r"],
    relax_column_count: true,
    // Delimiters past this count are text, so that `max_record_size` also bounds a row that has only delimiters.
    ignore_last_delimiters: columnsMax + 1,
    max_record_size: limits.valueBytes,
    relax_quotes: true,
    trim: true,
    skip_empty_lines: true,
    raw: true,
    // The rows are collected here, because as a stream the parser would drop the good rows that it holds at a bad row.
    on_record(row, { empty_lines }): undefined {
      const { record, raw } = row as unknown as { record: string[]; raw: string };
      parsed.push({ record, raw, emptyLines: empty_lines });
    },
  }).on("error", () => {});

  // The number of lines that the rows so far have taken. The parser's own count is wrong for a CRLF inside quotes.
  let rowLines = 0;
  const refuse = (line: number, problem: string): never => {
    throw new InputError(`${name} is not valid CSV: the row on line ${line} ${problem}`);
  };
  /** Passes a piece to the parser, or with no piece ends the input, and yields the rows that are now complete. */
  async function* feed(piece?: Buffer): AsyncGenerator<CsvRow> {
    const error = await new Promise((done) => (piece ? parser.write(piece, done) : parser.end(done as () => void)));
    for (const { record: cells, raw, emptyLines } of parsed.splice(0)) {
      const line = firstLine + rowLines + emptyLines;
      let breaks = 0;
      for (const cell of cells) {
        if (!/[\r\n]/.test(cell)) continue;
        // The parser treats a badly closed quote as text, but only after it has joined the lines up to there into one
        // cell.
        if (!raw.includes(`"${cell.replaceAll('"', '""')}"`)) refuse(line, strayQuote);
        breaks += countBreaks(cell);
      }
      rowLines += breaks + 1;
      yield { cells, line, lastLine: line + breaks };
    }
    if (error instanceof CsvError)
      refuse(firstLine + rowLines + parser.info.empty_lines, errorTexts[error.code] ?? strayQuote);
    if (error) throw error as Error;
  }

  // The parser counts one more empty line after a final line break, so the lines are counted here.
  let breaks = 0;
  let last = "\n";
  for await (const chunk of text) {
    // The last character of the previous chunk is included, since a CRLF may be split between two chunks.
    breaks += countBreaks(last + chunk) - countBreaks(last);
    last = chunk.at(-1) ?? last;
    const bytes = Buffer.from(chunk);
    for (let at = 0; at < bytes.length; at += pieceBytes) yield* feed(bytes.subarray(at, at + pieceBytes));
  }
  yield* feed();
  return firstLine + breaks - countBreaks(last);
}

function countBreaks(text: string): number {
  return text.match(/\r\n?|\n/g)?.length ?? 0;
}

export function filledCells({ cells }: CsvRow): string[] {
  return cells.filter((cell) => cell !== "");
}

/** The name of the section that the row opens, such as `[Data]` in an Illumina sample sheet. */
export function sectionOf(row: CsvRow): string | undefined {
  const first = row.cells[0]!;
  // `[true]`, `[false]` and `[null]` are JSON values, and not sections.
  const isName = /^\[(?!true]|false]|null])[a-z][\w -]{0,60}]$/i.test(first);
  return isName && filledCells(row).length === 1 ? first : undefined;
}

/**
 * Tab-separated files and plain lists are often written with no quoting at all. There, a quote at the start of one cell
 * and another at the end of a later cell would join the rows between them.
 */
export function checkNotJoined({ cells, line, lastLine }: CsvRow, { name, delimiter }: CsvRowOptions): void {
  if (line === lastLine || (delimiter !== "\t" && delimiter !== NO_DELIMITER)) return;
  if (cells.length > 1 && !cells.some((cell) => cell.includes("\t") && /[\r\n]/.test(cell))) return;
  throw new InputError(
    `lines ${line} to ${lastLine} of ${name} may be one row with a quoted cell, or several rows with quotes in their text; use commas as the separator for the first, and for the second ${quoteAdvice}`,
  );
}
