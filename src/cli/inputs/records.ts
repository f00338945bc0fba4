import { extname } from "node:path";
import { limits } from "../../values/limits.ts";
import type { JsonSchema } from "../../values/schema.ts";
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

/** The records of a file of JSON Lines, a JSON array or CSV. "-" is stdin. The line formats are read as they come. */
export async function* readRecords(path: string, schema: JsonSchema | undefined): AsyncGenerator<InputRecord> {
  const name = path === "-" ? "stdin" : path;
  const ending = extname(path).toLowerCase();
  let looked = 0;
  const [head, text] = await peek(readText(path, name), (start) => {
    // Each look reads from the start, so a long first line is looked at only as it doubles.
    if (start.length > 65_536 && start.length < 2 * looked) return false;
    looked = start.length;
    const { line, ended, more } = firstLine(start);
    return start.length > limits.valueBytes || (ended && (more || !line.startsWith("[")));
  });

  const { line, more } = firstLine(head);
  const byLines = ending === ".jsonl" || ending === ".ndjson";
  const whole = isJson(line);
  if (ending === ".csv" || ending === ".tsv" || (!byLines && ending !== ".json" && !whole && !/^[[{]/.test(line))) {
    yield* (await import("./csv.ts")).readCsv(text, name, schema);
  } else if (
    line.startsWith("[")
      ? (whole && more) || (whole && byLines && schema?.type !== "object")
      : whole || byLines || line === ""
  ) {
    yield* readJsonLines(text, name);
  } else {
    yield* readJsonDocument(text, name);
  }
}
