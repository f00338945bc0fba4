// An encoded value that holds files begins with a table of them, so they can be found and replaced without decoding
// the value. The codec writes and reads the table, and src/files/ rewrites it.
import type { FileRef } from "./file.ts";
import { pack, unpack } from "./pack.ts";

/**
 * The first bytes of an encoded value that holds files. They are long enough that a search for them in any stored bytes,
 * such as a job or a chunk of a stream's results, finds such values and hardly anything else.
 */
export const filesMarker = Buffer.from("\x06flyball-files\x06");

/** `body` is a tagged value, in which each file is an index into `files`. */
export function withFileTable(files: readonly FileRef[], body: Buffer): Buffer {
  const packed = pack([JSON.stringify(files), body], filesMarker.length);
  filesMarker.copy(packed);
  return packed;
}

export function hasFileTable(encoded: Buffer): boolean {
  return encoded[0] === filesMarker[0];
}

export function readFileTable(encoded: Buffer): { files: FileRef[]; body: Buffer } {
  const [table, body] = unpack(encoded, filesMarker.length);
  return { files: JSON.parse(String(table)) as FileRef[], body: body! };
}

/**
 * The ids of the sets that any stored bytes refer to, however the values in them are packed. A user's binary data that
 * looks like a table may add ids, so the answer is good for keeping sets and not for reading them.
 */
export function setsMentionedIn(bytes: Buffer): Set<string> {
  const sets = new Set<string>();
  for (let at = bytes.indexOf(filesMarker); at >= 0; at = bytes.indexOf(filesMarker, at + 1)) {
    const start = at + filesMarker.length + 4;
    if (start > bytes.length) break;
    const table = bytes.toString("latin1", start, start + bytes.readUInt32LE(start - 4));
    for (const [, set] of table.matchAll(/"set":"([\w-]+)"/g)) sets.add(set!);
  }
  return sets;
}
