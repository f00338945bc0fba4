// Reads the records of the file that `--inputs` names, for `flyball run`, `start` and `stream`. It tells CSV, JSON
// Lines and JSON apart, and passes the text to the reader of that format.
import { extname } from "node:path";
import { alternatives, type JsonSchema } from "../../values/description/json-schema.ts";
import { InputError } from "../../values/errors.ts";
import { limits } from "../../values/limits.ts";
import { badValue } from "../../values/units.ts";
import { inputShapeOf, type InputShape } from "./columns.ts";
import { readJsonDocument, readJsonLines } from "./json.ts";
import type { HeaderOption } from "./layout.ts";
import { SkippedLines, type Warn } from "./skipped.ts";
import { peek, prepend, readText, type Records } from "./text.ts";

const jsonExtensions = [".json", ".jsonl", ".ndjson"];

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** Returns the first line with any text, whether it has ended, and whether more text follows it. */
function firstLine(head: string): { line: string; ended: boolean; more: boolean } {
  const text = head.trimStart();
  const line = text.split(/[\r\n]/, 1)[0]!;
  return { line, ended: line.length < text.length, more: text.slice(line.length).trim() !== "" };
}

/**
 * Chooses CSV, JSON Lines ("lines") or one JSON text ("document"). The extension decides between CSV and JSON where it
 * can. The content decides between the two kinds of JSON, because people mix up their extensions. `head` is the start
 * of the text. `shape` has the input's schema as its `root`, and the kinds of object that it accepts as `objects`.
 */
function detectFormat(extension: string, head: string, shape: InputShape): "csv" | "lines" | "document" {
  if (extension === ".csv" || extension === ".tsv") return "csv";
  const { line, more } = firstLine(head);
  const isNamedJsonLines = extension === ".jsonl" || extension === ".ndjson";
  const isLineJson = isJson(line);
  if (!jsonExtensions.includes(extension)) {
    // Text that does not start like JSON is CSV. So is a first line that names a section, such as [Header].
    if (!isLineJson && (!/^[[{]/.test(line) || /^\[[a-z][\w -]*]/i.test(line))) return "csv";
    // A quoted header and a list of numeric ids are valid JSON too, but not of a type that the schema takes. A union
    // schema has several alternatives, and any other schema has one.
    const options = alternatives(shape.root, shape.root);
    const takesOnly = (kind: string): boolean => options.every(({ type }) => type === kind);
    if ((line.startsWith('"') && takesOnly("object")) || (/^\d/.test(line) && takesOnly("string"))) return "csv";
  }
  // A single list holds the records, unless the extension says JSON Lines and the schema may take a list as one record.
  if (line.startsWith("["))
    return isLineJson && (more || (isNamedJsonLines && shape.objects.length === 0)) ? "lines" : "document";
  return isLineJson || isNamedJsonLines || line === "" ? "lines" : "document";
}

export interface ReadRecordsOptions {
  /** The text of `--header`. */
  header?: string;
  /** Called with each warning, such as that a line gave no record. */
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
): Records {
  const name = path === "-" ? "stdin" : path;
  const extension = extname(path).toLowerCase();
  const header = readHeaderOption(headerText, extension);

  let inspectedChars = 0;
  const source = readText(path, name);
  // Read until the first line is complete. If it starts a list, also find out whether more text follows.
  const head = await peek(source, (start) => {
    // Each check scans from the start, so a long first line is checked only each time its length has doubled.
    if (start.length > 65_536 && start.length < 2 * inspectedChars) return false;
    inspectedChars = start.length;
    const { line, ended, more } = firstLine(start);
    // No record may be larger than `limits.valueBytes`, so there is no use in reading further.
    return start.length > limits.valueBytes || (ended && (more || !line.startsWith("[")));
  });

  const text = prepend(head, source);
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
