// Writes values as JSON for people and other programs, and reads their JSON without losing the digits of large
// integers. The command line, the HTTP API, and `command` and `http` tasks call it.
import { randomUUID } from "node:crypto";
import { excerpt, InputError, messageOf } from "./errors.ts";

/** Writes a value as JSON. docs/workflows.md says how the types that JSON lacks are written. */
export function toJson(value: unknown, indent?: number): string {
  return JSON.stringify(bufferToBase64(value ?? null), replacer, indent);
}

function bufferToBase64(value: unknown): unknown {
  return Buffer.isBuffer(value) ? value.toString("base64") : value;
}

/**
 * A Buffer is replaced when its parent is visited. If it were left until its own turn, its `toJSON` would already have
 * made a list of all its bytes.
 */
function replacer(_: string, value: unknown): unknown {
  if (typeof value === "bigint") return String(value);
  if (typeof value !== "object" || value === null) return value;
  if (value instanceof ArrayBuffer) return bufferToBase64(Buffer.from(value));
  if (value instanceof Map || value instanceof Set || ArrayBuffer.isView(value))
    return Array.from(value as Iterable<unknown>, bufferToBase64);
  if (Array.isArray(value)) return value.some(Buffer.isBuffer) ? value.map(bufferToBase64) : value;
  if (!Object.values(value).some(Buffer.isBuffer)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, field]) => [key, bufferToBase64(field)]));
}

/** Puts an error of `JSON.parse` on one line, and finds its line in the text if the error has a position. */
export function describeJsonError(text: string, error: unknown): { line?: number; cause: string } {
  const cause = messageOf(error).replace(/\s+/g, " ");
  const position = /at position (\d+)/.exec(cause)?.[1];
  return { line: position === undefined ? undefined : text.slice(0, Number(position)).split("\n").length, cause };
}

/**
 * Like `JSON.parse`, but with readable errors. It refuses an integer, such as an id, that would silently be rounded.
 * `what` names the text in errors.
 */
export function parseJson(text: string, what: string): unknown {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    const { line, cause } = describeJsonError(text, error);
    const place = line && text.includes("\n") ? `, on line ${line}` : "";
    throw new InputError(`${what} is not valid JSON${place}: ${cause}`);
  }
  // Only a number with 16 or more digits can be rounded, so most texts need no closer look.
  if (!/[:,[\s]-?\d{16}|^-?\d{16}/.test(text)) return value;
  for (const [token] of numbersIn(text)) {
    if (!isUnsafeInteger(token) || String(Number(token)) === token) continue;
    throw new InputError(`${what} has the number ${token.slice(0, 40)}, which would lose digits; write it in quotes`);
  }
  return value;
}

/** The index after the closing quote of the string whose content starts at `from`. */
function endOfString(text: string, from: number): number {
  for (let quote = text.indexOf('"', from); ; quote = text.indexOf('"', quote + 1)) {
    let backslashes = 0;
    while (text[quote - 1 - backslashes] === "\\") backslashes++;
    if (backslashes % 2 === 0) return quote + 1;
  }
}

/**
 * Yields the numbers in valid JSON, each with its index. Strings are skipped by `endOfString`, because a regex that
 * matches a whole string would overflow the stack on a long string.
 */
function* numbersIn(text: string): Generator<[token: string, index: number]> {
  const pattern = /"|-?\d[\d.eE+-]*/g;
  for (let match; (match = pattern.exec(text));) {
    if (match[0] === '"') pattern.lastIndex = endOfString(text, pattern.lastIndex);
    else yield [match[0], match.index];
  }
}

function isUnsafeInteger(token: string): boolean {
  return token.length >= 16 && /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
}

/**
 * `JSON.parse`, except that an integer beyond `Number.MAX_SAFE_INTEGER` becomes a BigInt and no number becomes
 * Infinity.
 */
export function parseExactJson(text: string): unknown {
  const value: unknown = JSON.parse(text);
  // Only a number with 16 or more digits, or with an exponent of three digits, needs a closer look.
  if (!/(?:^|[:,[\s])-?(?:\d{16}|[\d.]{1,40}[eE]\+?\d{3})/.test(text)) return value;
  // On Node 20 a reviver cannot see a number's digits, so each such integer is parsed as a string with a unique prefix.
  const prefix = randomUUID();
  // `marked` is the text with those strings put in, as far as the index `copied`.
  let [marked, copied] = ["", 0];
  for (const [token, index] of numbersIn(text)) {
    if (isUnsafeInteger(token)) {
      marked += `${text.slice(copied, index)}"${prefix}${token}"`;
      copied = index + token.length;
    } else if (!Number.isFinite(Number(token))) throw new RangeError(`the number ${excerpt(token, 40)} is too large`);
  }
  if (copied === 0) return value;
  return JSON.parse(marked + text.slice(copied), (_, field: unknown) =>
    typeof field === "string" && field.startsWith(prefix) ? BigInt(field.slice(prefix.length)) : field,
  );
}
