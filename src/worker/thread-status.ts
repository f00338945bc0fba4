import { readSync, writeSync } from "node:fs";

/**
 * A slot that is blocked or dead can tell nothing, so it keeps a few bytes of a nameless file up to date. Unlike a
 * message, that wakes nobody.
 */
export interface ThreadStatus {
  /** The task that has the thread, or 0. */
  activeId: number;
  /** The last task that began. Tasks begin in the order of their ids. */
  lastStartedId: number;
  /** Counts the changes, so that two readings show whether the thread moved. */
  switchCount: number;
}

const record = new Float64Array(3);
export const statusBytes = record.byteLength;

export function writeStatus(fd: number, { activeId, lastStartedId, switchCount }: ThreadStatus): void {
  record[0] = activeId;
  record[1] = lastStartedId;
  record[2] = switchCount;
  writeSync(fd, record, 0, record.byteLength, 0);
}

export function readStatus(fd: number): ThreadStatus {
  record.fill(0);
  readSync(fd, record, 0, record.byteLength, 0);
  return { activeId: record[0]!, lastStartedId: record[1]!, switchCount: record[2]! };
}
