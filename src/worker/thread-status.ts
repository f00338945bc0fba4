// Reads and writes a worker's status file, which tells the node what a blocked or dead worker was doing. The worker
// writes which task's code is running on its thread, and `WorkerProcess` reads that in the node, to charge a timeout or
// a crash to the right task. A file is cheaper than a message, because a write to it wakes no process.
import { readSync, writeSync } from "node:fs";

export interface ThreadStatus {
  /** The id of the active task, which is the task whose code is executing, or 0 if there is none. */
  activeId: number;
  /** The last task that began. The tasks of runs begin in the order of their ids. */
  lastStartedId: number;
  /** Counts the changes of `activeId`, so that two readings show whether the thread switched tasks between them. */
  switchCount: number;
  /** How much was left of the active task's timeout when the task became active. */
  timeLeftMs: number;
  /** In a stream, this says which element of an `each` holds the active task, or else the last task that began. */
  scopeId?: number;
}

export const initialStatus: ThreadStatus = { activeId: 0, lastStartedId: 0, switchCount: 0, timeLeftMs: Infinity };

const record = new Float64Array(5);

export function writeStatus(
  fd: number,
  { activeId, lastStartedId, switchCount, timeLeftMs, scopeId = 0 }: ThreadStatus,
): void {
  record[0] = activeId;
  record[1] = lastStartedId;
  record[2] = switchCount;
  record[3] = timeLeftMs;
  record[4] = scopeId;
  writeSync(fd, record, 0, record.byteLength, 0);
}

export function readStatus(fd: number): ThreadStatus {
  readSync(fd, record, 0, record.byteLength, 0);
  return {
    activeId: record[0]!,
    lastStartedId: record[1]!,
    switchCount: record[2]!,
    timeLeftMs: record[3]!,
    scopeId: record[4]!,
  };
}

/**
 * Two more numbers follow the status, and let the node take queued tasks back from a blocked worker. Each is a task id
 * of 8 bytes: `reserved` is the last task that the worker may begin, and `withdrawn` is the last that the node has
 * taken back. As in Dekker's algorithm, each side writes its own number and then reads the other's, so no task is both
 * begun and taken back.
 */
const offsets = { reserved: record.byteLength, withdrawn: record.byteLength + 8 };

function writeThenRead(fd: number, writeAt: number, id: number, readAt: number): number {
  record[0] = id;
  writeSync(fd, record, 0, 8, writeAt);
  readSync(fd, record, 0, 8, readAt);
  return record[0];
}

/** The worker is about to begin the tasks up to `id`. Returns the id up to which the node has taken tasks back. */
export function reserveUpTo(fd: number, id: number): number {
  return writeThenRead(fd, offsets.reserved, id, offsets.withdrawn);
}

/**
 * The node takes back the tasks up to `id`. Returns the id up to which the worker has reserved tasks. The worker keeps
 * those tasks.
 */
export function withdrawUpTo(fd: number, id: number): number {
  return writeThenRead(fd, offsets.withdrawn, id, offsets.reserved);
}
