// Takes tasks back from a slot that is too blocked to be asked, through two numbers in the file of its trace. Each side
// writes its own and then reads the other's, so no task is both begun and taken back.
import { readSync, writeSync } from "node:fs";
import { statusBytes } from "./thread-status.ts";

const offsets = { reserved: statusBytes, withdrawn: statusBytes + 8 };
const buffer = new Float64Array(1);

function writeThenRead(fd: number, writeAt: number, id: number, readAt: number): number {
  buffer[0] = id;
  writeSync(fd, buffer, 0, 8, writeAt);
  buffer[0] = 0;
  readSync(fd, buffer, 0, 8, readAt);
  return buffer[0];
}

/** The slot is about to begin the tasks up to `id`. Gives the id up to which it must not. */
export function reserveUpTo(fd: number, id: number): number {
  return writeThenRead(fd, offsets.reserved, id, offsets.withdrawn);
}

/** The node wants the tasks up to `id` back. Gives the id up to which the slot may have them all the same. */
export function withdrawUpTo(fd: number, id: number): number {
  return writeThenRead(fd, offsets.withdrawn, id, offsets.reserved);
}
