// Two safe ways to write to stderr. The node uses `writeStderr` for messages and for the output of tasks, and a worker
// uses `writeRawStderr` for what must not go into a task's log.
import { writeSync } from "node:fs";
import { hideSecretsInText } from "../values/secrets.ts";
import { formatBytes } from "../values/units.ts";

const backlogBytesMax = 8 * 2 ** 20;
let hasErrorListener = false;
let droppedBytes = 0;

/**
 * A reader that is gone must not end the process, and a reader that is stalled must not fill its memory. `asLine` formats
 * the notice that output was dropped.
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

/**
 * Writes past `process.stderr`, which a worker captures for the log of the task that is running. The node may
 * store the text as the cause of a crash, and does not know the secrets that the worker has read from `.env`.
 */
export function writeRawStderr(text: string): void {
  try {
    writeSync(2, hideSecretsInText(text));
  } catch {
    // The pipe is full, or nobody reads it.
  }
}
