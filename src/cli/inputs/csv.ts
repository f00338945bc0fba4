import { CsvError, parse, type Options } from "csv-parse";
import { excerpt, InputError } from "../../values/errors.ts";
import { limits } from "../../values/limits.ts";
import type { JsonSchema } from "../../values/description/json-schema.ts";
import { formatBytes, plural } from "../../values/units.ts";
import { readCell } from "./cells.ts";
import { csvOptions, findLayout, loosely, type Layout, type Row } from "./layout.ts";
import { peek, place, type InputRecord } from "./text.ts";

/** The layout is read off this much of the file. */
const headChars = 2 ** 16;
const headerCharsMax = 2 ** 20;
const pieceBytes = 2 ** 13;

/** Each row below the header is an object. The schema says what its fields are called and what their text should become. */
export async function* readCsv(
  source: AsyncGenerator<string>,
  name: string,
  schema: JsonSchema | undefined,
): AsyncGenerator<InputRecord> {
  const [head, text] = await peek(source, ({ length }) => length >= headChars);
  if (head.trimStart().split(/[\r\n]/, 1)[0]!.length > headerCharsMax)
    throw new InputError(`the first row of ${name} is longer than ${formatBytes(headerCharsMax)}; it must be a header`);
  const layout = findLayout(head, schema, name);
  if (!layout && head.trim() === "") return;
  if (!layout) throw new InputError(`${name} has no header row that can be read; is a quote left open?`);
  // The parser builds an error for each row that is not as wide as its first, which is slow, so it begins at the header.
  const options = { from_line: layout.titleEnd + 1, from: 2, info: true, max_record_size: limits.valueBytes };
  const rows = rowsOf(text, { ...csvOptions(layout.delimiter), ...options });

  const { isHeader, readRow } = rowReader(layout, schema);
  let index = 0;
  try {
    for await (const { record, info } of rows) {
      // Files that were joined end to end repeat their header.
      if (isHeader(record)) continue;
      const where = place(name, index++, info.lines);
      yield { value: readRow(record, where), where };
    }
  } catch (error) {
    throw error instanceof CsvError
      ? new InputError(`${name} is not valid CSV: ${excerpt(error.message, 300)}`)
      : error;
  }
}

/** Read as a stream, the parser would throw away the good rows that it holds when it meets a bad one. */
async function* rowsOf(text: AsyncIterable<string>, options: Options): AsyncGenerator<Row> {
  const rows: Row[] = [];
  const parser = parse({ ...options, on_record: (row) => void rows.push(row as unknown as Row) }).on("error", () => {});
  async function* feed(piece?: Buffer): AsyncGenerator<Row> {
    const error = await new Promise<unknown>((done) =>
      piece ? parser.write(piece, done) : parser.end(done as () => void),
    );
    yield* rows.splice(0);
    if (error) throw error;
  }
  for await (const chunk of text) {
    const bytes = Buffer.from(chunk);
    // It goes through all that it is given before a row can be refused.
    for (let at = 0; at < bytes.length; at += pieceBytes) yield* feed(bytes.subarray(at, at + pieceBytes));
  }
  yield* feed();
}

function rowReader(
  { delimiter, fields }: Layout,
  { properties = {}, required = [] }: JsonSchema = {},
): { isHeader: (row: string[]) => boolean; readRow: (row: string[], where: string) => object } {
  const spellings = fields.map(loosely);
  const named = [...fields.entries()].filter(([, field]) => field !== "");
  const cellsMin = named.at(-1)![0] + 1;
  return {
    isHeader: (row) =>
      fields.length > 1 &&
      row.length >= cellsMin &&
      row.every((cell, column) => loosely(cell) === (spellings[column] ?? "")),
    readRow(row, where) {
      if (row.length < cellsMin || row.slice(fields.length).some((cell) => cell !== ""))
        throw new InputError(`${where} has ${plural(row.length, "cell")}, and the header has ${fields.length}`);
      const entries = named.map(([column, field]) => {
        const wanted = Object.hasOwn(properties, field) ? properties[field] : undefined;
        const cell = { what: `"${field}" in ${where}`, delimiter, required: required.includes(field) };
        return [field, readCell(row[column]!, wanted, cell)] as const;
      });
      return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
    },
  };
}
