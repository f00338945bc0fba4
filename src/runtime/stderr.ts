// Writes to this process's stderr, and stays safe if the program that reads it exits or stops reading. The library's
// notices, the command line, JSON logs and the output of workers all go through this file.
import { formatBytes } from "../values/units.ts";

/** Text is dropped while this much waits to be read. A higher limit survives longer stalls and takes more memory. */
const backlogBytesMax = 8 * 2 ** 20;
let hasErrorListener = false;
let droppedBytes = 0;

/**
 * This process must not end if the reader of stderr exits, and must not fill its memory if the reader stalls. `asLine`
 * formats the message that says how much text was dropped.
 */
export function writeStderr(text: string, asLine = (message: string): string => `flyball: ${message}\n`): void {
  if (!hasErrorListener) process.stderr.on("error", () => {});
  hasErrorListener = true;
  if (process.stderr.writableLength < backlogBytesMax) return void process.stderr.write(text);
  if (droppedBytes === 0) {
    process.stderr.once("drain", () => {
      const notice = `${formatBytes(droppedBytes)} of output were left out, since stderr was not being read`;
      process.stderr.write(asLine(notice));
      droppedBytes = 0;
    });
  }
  droppedBytes += Math.max(1, Buffer.byteLength(text));
}

/** Prints one of the library's own messages. */
export function printNotice(message: string): void {
  writeStderr(`flyball: ${message}\n`);
}
