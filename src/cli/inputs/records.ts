import { extname } from "node:path";
import { limits } from "../../values/limits.ts";
import type { JsonSchema } from "../../values/description/json-schema.ts";
import { readJsonDocument, readJsonLines } from "./json.ts";
import { peek, readText, type InputRecord } from "./text.ts";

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
function formatOf(ending: string, head: string, schema: JsonSchema | undefined): "csv" | "lines" | "document" {
  if (ending === ".csv" || ending === ".tsv") return "csv";
  const { line, more } = firstLine(head);
  const namedLines = ending === ".jsonl" || ending === ".ndjson";
  const whole = isJson(line);
  // A lone list is the list of the records, unless the name says that it is one and the schema may take it.
  if (line.startsWith("[")) return whole && (more || (namedLines && schema?.type !== "object")) ? "lines" : "document";
  if (whole || namedLines) return "lines";
  if (ending !== ".json" && !line.startsWith("{")) return "csv";
  return line === "" ? "lines" : "document";
}

/** The records of a file of JSON Lines, a JSON array or CSV. "-" is stdin. The line formats are read as they come. */
export async function* readRecords(path: string, schema: JsonSchema | undefined): AsyncGenerator<InputRecord> {
  const name = path === "-" ? "stdin" : path;

  let looked = 0;
  const [head, text] = await peek(readText(path, name), (start) => {
    // Each look reads from the start, so a long first line is looked at only as it doubles.
    if (start.length > 65_536 && start.length < 2 * looked) return false;
    looked = start.length;
    const { line, ended, more } = firstLine(start);
    return start.length > limits.valueBytes || (ended && (more || !line.startsWith("[")));
  });

  const format = formatOf(extname(path).toLowerCase(), head, schema);
  if (format === "csv") yield* (await import("./csv.ts")).readCsv(text, name, schema);
  else yield* (format === "lines" ? readJsonLines : readJsonDocument)(text, name);
}
