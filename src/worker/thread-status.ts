import { readSync, writeSync } from "node:fs";

/**
 * A slot that is blocked or dead can tell nothing, so it keeps a few bytes of a nameless file up to date. Unlike a
 * message, that wakes nobody.
 */
export interface ThreadStatus {
  /** The task that has the thread, or 0. */
  holder: number;
  /** The last task that began. Tasks begin in the order of their ids. */
  begun: number;
  /** Counts the changes, so that two readings show whether the thread moved. */
  turn: number;
}

const record = new Float64Array(3);
export const statusBytes = record.byteLength;

export function writeStatus(fd: number, { holder, begun, turn }: ThreadStatus): void {
  record[0] = holder;
  record[1] = begun;
  record[2] = turn;
  writeSync(fd, record, 0, record.byteLength, 0);
}

export function readStatus(fd: number): ThreadStatus {
  record.fill(0);
  readSync(fd, record, 0, record.byteLength, 0);
  return { holder: record[0]!, begun: record[1]!, turn: record[2]! };
}
