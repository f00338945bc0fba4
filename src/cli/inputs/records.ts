import { extname } from "node:path";
import { alternatives, type JsonSchema } from "../../values/description/json-schema.ts";
import { InputError } from "../../values/errors.ts";
import { limits } from "../../values/limits.ts";
import { badValue } from "../../values/units.ts";
import { inputShapeOf, type InputShape } from "./columns.ts";
import { readJsonDocument, readJsonLines } from "./json.ts";
import type { HeaderOption } from "./layout.ts";
import { SkippedLines, type Warn } from "./skipped.ts";
import { peek, readText, type InputRecord } from "./text.ts";

const jsonExtensions = [".json", ".jsonl", ".ndjson"];

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** The first line with any text, and whether more text follows it. */
function firstLine(head: string): { line: string; ended: boolean; more: boolean } {
  const text = head.trimStart();
  const end = text.search(/[\r\n]/);
  return end < 0
    ? { line: text, ended: false, more: false }
    : { line: text.slice(0, end), ended: true, more: text.slice(end).trim() !== "" };
}

/** The file's ending tells CSV from JSON where it can. People give both kinds of JSON either ending. */
function detectFormat(extension: string, head: string, shape: InputShape): "csv" | "lines" | "document" {
  if (extension === ".csv" || extension === ".tsv") return "csv";
  const { line, more } = firstLine(head);
  const isNamedJsonLines = extension === ".jsonl" || extension === ".ndjson";
  const isLineJson = isJson(line);
  if (!jsonExtensions.includes(extension)) {
    // The second pattern is a section, such as [Header].
    if (!isLineJson && (!/^[[{]/.test(line) || /^\[[a-z][\w -]*]/i.test(line))) return "csv";
    // A quoted header and a list of numeric ids are valid JSON too, but not of the type that the schema takes.
    const takesOnly = (kind: string): boolean =>
      alternatives(shape.root, shape.root).every(({ type }) => type === kind);
    if ((line.startsWith('"') && takesOnly("object")) || (/^\d/.test(line) && takesOnly("string"))) return "csv";
  }
  // A lone list is the list of the records, unless the name says that it is one and the schema may take it.
  if (line.startsWith("["))
    return isLineJson && (more || (isNamedJsonLines && shape.objects.length === 0)) ? "lines" : "document";
  return isLineJson || isNamedJsonLines || line === "" ? "lines" : "document";
}

export interface ReadRecordsOptions {
  /** The text of `--header`. */
  header?: string;
  /** Hears of each line that gave no record. */
  warn: Warn;
}

function readHeaderOption(text: string | undefined, extension: string): HeaderOption | undefined {
  if (text === undefined) return undefined;
  if (jsonExtensions.includes(extension))
    throw new InputError(`--header is for CSV and lists, not for a ${extension} file`);
  if (!/^([1-9]\d{0,8}|none)$/.test(text)) throw badValue("--header", 'a line number or "none"', text);
  return text === "none" ? text : Number(text);
}

/** The records of a file of JSON Lines, a JSON array or CSV. "-" is stdin. The line formats are read as they come. */
export async function* readRecords(
  path: string,
  schema: JsonSchema | undefined,
  { header: headerText, warn }: ReadRecordsOptions,
): AsyncGenerator<InputRecord> {
  const name = path === "-" ? "stdin" : path;
  const extension = extname(path).toLowerCase();
  const header = readHeaderOption(headerText, extension);

  let inspectedChars = 0;
  const [head, text] = await peek(readText(path, name), (start) => {
    // Each look reads from the start, so a long first line is looked at only as it doubles.
    if (start.length > 65_536 && start.length < 2 * inspectedChars) return false;
    inspectedChars = start.length;
    const { line, ended, more } = firstLine(start);
    return start.length > limits.valueBytes || (ended && (more || !line.startsWith("[")));
  });

  const shape = inputShapeOf(schema);
  const format = header ? "csv" : detectFormat(extension, head, shape);
  const skipped = new SkippedLines(name, warn);
  const records =
    format === "csv"
      ? (await import("./csv.ts")).readCsv(text, { name, extension, shape, header, warn }, skipped)
      : (format === "lines" ? readJsonLines : readJsonDocument)(text, name, skipped);
  let hasRecords = false;
  try {
    for await (const record of records) {
      hasRecords = true;
      yield record;
    }
  } finally {
    skipped.end();
  }
  if (!hasRecords) warn(`${name} has no records`);
}
