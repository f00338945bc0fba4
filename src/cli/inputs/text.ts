// Reads a file of inputs, or stdin, as UTF-8 text in chunks, and explains why a file is not such text. `records.ts` and
// the readers of each format call it.
import { constants, createReadStream, openSync, statSync } from "node:fs";
import { Socket } from "node:net";
import type { Readable } from "node:stream";
import { InputError, messageOf } from "../../values/errors.ts";
import { limits } from "../../values/limits.ts";
import { formatBytes } from "../../values/units.ts";

/** One record of a file of inputs. `where` names it for people: "record 3 (line 4 of list.csv)". */
export interface InputRecord {
  value: unknown;
  where: string;
}

export type Records = AsyncGenerator<InputRecord>;
export type TextChunks = AsyncGenerator<string>;

export function describePosition(name: string, index: number, line?: number): string {
  return line === undefined ? `record ${index + 1} of ${name}` : `record ${index + 1} (line ${line} of ${name})`;
}

/** Refuses a path that is missing or is a folder. "-" means stdin. */
export function checkFile(path: string): void {
  if (path === "-") return;
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats || stats.isDirectory())
    throw new InputError(stats ? `${path} is a folder, not a file of inputs` : `there is no file ${path}`);
}

function openBytes(path: string): Readable {
  if (path === "-") return process.stdin;
  if (!statSync(path).isFIFO()) return createReadStream(path);
  // If a named pipe were read as a file, it would block a thread while it is quiet, and the process could not exit.
  return new Socket({ fd: openSync(path, constants.O_RDONLY | constants.O_NONBLOCK), writable: false });
}

/**
 * The cause that the file's extension suggests. It is used only after decoding fails, since some ".xls" files are text.
 */
function binaryFileHint(name: string): string | undefined {
  if (/\.(xls[xmb]?|ods|numbers)$/i.test(name)) return `${name} is a spreadsheet, not text; save it as "CSV UTF-8"`;
  if (/\.(b?gz|bz2|xz|zst|zip|7z)$/i.test(name))
    return `${name} is compressed; unpack it first, or pipe its text to --inputs -`;
  if (/\.(parquet|feather|arrow|rds|pkl)$/i.test(name)) return `${name} is binary data; export it as CSV or JSON Lines`;
  return undefined;
}

/** The text of a file, or of stdin for "-", in pieces. */
export async function* readText(path: string, name: string): TextChunks {
  checkFile(path);
  const decoder = new TextDecoder("utf-8", { fatal: true });
  const saveAs = `save it as UTF-8 (in a spreadsheet: "CSV UTF-8")`;
  const notText = (problem: string): InputError => new InputError(binaryFileHint(name) ?? `${name} ${problem}`);
  try {
    for await (const chunk of openBytes(path)) {
      const text = decoder.decode(chunk as Buffer, { stream: true });
      if (text.includes("\0")) throw notText(`has a NUL byte, as UTF-16 and binary files do; remove it, or ${saveAs}`);
      yield text;
    }
    yield decoder.decode();
  } catch (error) {
    if (error instanceof InputError) throw error;
    // The decoder's errors are TypeErrors.
    if (error instanceof TypeError) throw notText(`is not UTF-8 text; ${saveAs}`);
    throw new InputError(`cannot read ${name}: ${messageOf(error)}`);
  }
}

/** Takes chunks from the text until `isEnough` accepts them or the text ends. `prepend` puts them back. */
export async function peek(text: TextChunks, isEnough: (head: string) => boolean): Promise<string> {
  let head = "";
  for (let next; !isEnough(head) && !(next = await text.next()).done;) head += next.value;
  return head;
}

export async function* prepend(head: string, rest: TextChunks): TextChunks {
  yield head;
  yield* rest;
}

/** Yields each line with its number. Unlike `readline`, it refuses a line that would fill the memory. */
export async function* splitLines(text: TextChunks, name: string): AsyncGenerator<[line: string, number: number]> {
  let rest = "";
  let number = 0;
  // A CRLF may be split between two chunks, so this says whether the previous chunk ended with CR.
  let afterReturn = false;
  for await (const chunk of text) {
    const lines = (afterReturn && chunk.startsWith("\n") ? chunk.slice(1) : chunk).split(/\r\n|\r|\n/);
    afterReturn = chunk.endsWith("\r");
    lines[0] = rest + lines[0];
    rest = lines.pop()!;
    for (const line of lines) yield [line, ++number];
    if (rest.length > limits.valueBytes)
      throw new InputError(`line ${number + 1} of ${name} is longer than ${formatBytes(limits.valueBytes)}`);
  }
  if (rest !== "") yield [rest, number + 1];
}
