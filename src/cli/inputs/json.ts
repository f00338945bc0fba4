// Reads the records of a JSON Lines file or of one JSON document. `records.ts` calls it.
import { InputError } from "../../values/errors.ts";
import { parseJson } from "../../values/json.ts";
import { limits } from "../../values/limits.ts";
import { formatBytes } from "../../values/units.ts";
import type { SkippedLines } from "./skipped.ts";
import { describePosition, splitLines, type Records, type TextChunks } from "./text.ts";

/** `name` is the file's name. `skipped` warns the user of empty lines, and a record's `where` names it in errors. */
export async function* readJsonLines(text: TextChunks, name: string, skipped: SkippedLines): Records {
  let index = 0;
  for await (const [line, number] of splitLines(text, name)) {
    if (line.trim() === "") {
      skipped.add("empty", number);
      continue;
    }
    skipped.flush();
    const where = describePosition(name, index++, number);
    // Files that were joined end to end keep their byte order marks, which `trim` takes off.
    yield { value: parseJson(line.trim(), where), where };
  }
}

/** One JSON text: an array of records, or a single record. */
export async function* readJsonDocument(text: TextChunks, name: string): Records {
  let whole = "";
  for await (const chunk of text) {
    whole += chunk;
    // The whole text must be in memory, so it may be no larger than the largest value that Flyball accepts.
    if (whole.length <= limits.valueBytes) continue;
    const size = formatBytes(limits.valueBytes);
    throw new InputError(
      `${name} is one JSON text of more than ${size}; write it as JSON Lines, one record on each line`,
    );
  }
  const value = parseJson(whole.trimEnd(), name);
  for (const [index, record] of (Array.isArray(value) ? value : [value]).entries())
    yield { value: record, where: describePosition(name, index) };
}
