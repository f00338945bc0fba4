import { readSync, writeSync } from "node:fs";

/**
 * A slot that is blocked or dead can tell nothing, so it keeps a few bytes of a nameless file up to date. Unlike a
 * message, that wakes nobody.
 */
export interface Trace {
  /** The task that has the thread, or 0. */
  holder: number;
  /** The last task that began. Tasks begin in the order of their ids. */
  begun: number;
  /** Counts the changes, so that two readings show whether the thread moved. */
  turn: number;
}

const record = new Float64Array(3);
export const traceBytes = record.byteLength;

export function writeTrace(fd: number, { holder, begun, turn }: Trace): void {
  record[0] = holder;
  record[1] = begun;
  record[2] = turn;
  writeSync(fd, record, 0, record.byteLength, 0);
}

export function readTrace(fd: number): Trace {
  record.fill(0);
  readSync(fd, record, 0, record.byteLength, 0);
  return { holder: record[0]!, begun: record[1]!, turn: record[2]! };
}
