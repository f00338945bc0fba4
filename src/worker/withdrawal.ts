// Takes tasks back from a slot that is too blocked to be asked, through two numbers in the file of its trace. Each side
// writes its own and then reads the other's, so no task is both begun and taken back.
import { readSync, writeSync } from "node:fs";
import { statusBytes } from "./thread-status.ts";

const places = { reached: statusBytes, withdrawn: statusBytes + 8 };
const cell = new Float64Array(1);

function writeThenRead(fd: number, own: number, id: number, other: number): number {
  cell[0] = id;
  writeSync(fd, cell, 0, 8, own);
  cell[0] = 0;
  readSync(fd, cell, 0, 8, other);
  return cell[0];
}

/** The slot is about to begin the tasks up to `id`. Gives the id up to which it must not. */
export function reserveUpTo(fd: number, id: number): number {
  return writeThenRead(fd, places.reached, id, places.withdrawn);
}

/** The node wants the tasks up to `id` back. Gives the id up to which the slot may have them all the same. */
export function withdrawUpTo(fd: number, id: number): number {
  return writeThenRead(fd, places.withdrawn, id, places.reached);
}
