import { InputError, messageOf } from "../../values/errors.ts";
import { limits } from "../../values/limits.ts";
import { formatBytes } from "../../values/units.ts";
import { place, splitLines, type InputRecord } from "./text.ts";

/** Strings, to be passed over, and whole numbers long enough to lose digits. */
const longNumbers = /"(?:[^"\\]+|\\.)*"|(?<![\d.eE+-])-?\d{16,}(?![\d.eE])/g;

/** `JSON.parse`, with errors for people. It refuses an id that a double would silently round. */
export function parseJson(text: string, what: string): unknown {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    const position = Number(/at position (\d+)/.exec(messageOf(error))?.[1]);
    const line = position && text.includes("\n") ? `, on line ${text.slice(0, position).split("\n").length}` : "";
    throw new InputError(`${what} is not valid JSON${line}: ${messageOf(error).replace(/\s+/g, " ")}`);
  }
  if (!/[:,[\s]-?\d{16}|^-?\d{16}/.test(text)) return value;
  for (const [token] of text.matchAll(longNumbers)) {
    if (token.startsWith('"') || String(Number(token)) === token) continue;
    throw new InputError(`${what} has the number ${token.slice(0, 40)}, which would lose digits; write it in quotes`);
  }
  return value;
}

export async function* readJsonLines(text: AsyncIterable<string>, name: string): AsyncGenerator<InputRecord> {
  let index = 0;
  for await (const [line, number] of splitLines(text, name)) {
    if (line.trim() === "") continue;
    const where = place(name, index++, number);
    // Files that were joined end to end keep their byte order marks, which `trim` takes off.
    yield { value: parseJson(line.trim(), where), where };
  }
}

/** One JSON text: an array of records, or a single record. */
export async function* readJsonDocument(text: AsyncIterable<string>, name: string): AsyncGenerator<InputRecord> {
  let whole = "";
  for await (const piece of text) {
    whole += piece;
    if (whole.length <= limits.valueBytes) continue;
    throw new InputError(
      `${name} is one JSON text of more than ${formatBytes(limits.valueBytes)}; write it as JSON Lines, one record on each line`,
    );
  }
  const value = parseJson(whole.trim(), name);
  for (const [index, record] of (Array.isArray(value) ? value : [value]).entries())
    yield { value: record, where: place(name, index) };
}
