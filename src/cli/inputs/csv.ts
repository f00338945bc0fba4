import { pipeline, Readable } from "node:stream";
import { CsvError, parse, type Info } from "csv-parse";
import { InputError } from "../../values/errors.ts";
import { limits } from "../../values/limits.ts";
import type { JsonSchema } from "../../values/schema.ts";
import { plural } from "../../values/units.ts";
import { readCell } from "./cells.ts";
import { csvOptions, findLayout, loosely } from "./layout.ts";
import { peek, place, type InputRecord } from "./text.ts";

const headChars = 64 * 1024;

/** Each row below the header is an object. The schema says what its fields are called and what their text should become. */
export async function* readCsv(
  source: AsyncGenerator<string>,
  name: string,
  schema: JsonSchema | undefined,
): AsyncGenerator<InputRecord> {
  const [head, text] = await peek(source, ({ length }) => length >= headChars);
  const layout = findLayout(head, schema, name);
  if (!layout && head.trim() === "") return;
  if (!layout) throw new InputError(`${name} has no header row that can be read; is a quote left open?`);
  const { delimiter, skipped, fields } = layout;
  const parser = parse({ ...csvOptions(delimiter), from: skipped + 2, info: true, max_record_size: limits.valueBytes });
  // An error on either side ends the loop below.
  pipeline(Readable.from(text), parser, () => {});

  let index = 0;
  try {
    for await (const { record, info } of parser as AsyncIterable<{ record: string[]; info: Info }>) {
      // Files that were joined end to end repeat their header.
      if (fields.length > 1 && record.every((cell, column) => loosely(cell) === loosely(fields[column] ?? "")))
        continue;
      const where = place(name, index++, info.lines);
      if (
        record.some((cell, column) => cell !== "" && column >= fields.length) ||
        record.length <= fields.findLastIndex((field) => field !== "")
      ) {
        throw new InputError(`${where} has ${plural(record.length, "cell")}, and the header has ${fields.length}`);
      }
      const entries = fields.map((field, column) => {
        const cell = {
          what: `"${field}" in ${where}`,
          delimiter,
          required: schema?.required?.includes(field) ?? false,
        };
        const wanted =
          schema?.properties && Object.hasOwn(schema.properties, field) ? schema.properties[field] : undefined;
        return [field, field === "" ? undefined : readCell(record[column]!, wanted, cell)] as const;
      });
      yield { value: Object.fromEntries(entries.filter(([, value]) => value !== undefined)), where };
    }
  } catch (error) {
    throw error instanceof CsvError
      ? new InputError(`${name} is not valid CSV: ${error.message.slice(0, 300)}`)
      : error;
  }
}
