// Kills the processes of functions that were told to stop, for `RunningAttempts`. A function's processes are in the
// worker's process group, so they cannot be killed as a group while the worker has other tasks. On Linux their
// descendants are found through /proc. Any that are missed, because their parents have exited, end with the worker.
import { constants } from "node:os";
import { Descendants, readProcessStat } from "../process-stats.ts";

/** Node's handle of a child process. */
export interface ProcessHandle {
  pid?: number;
  kill(signal: number): void;
  onexit?: (...args: unknown[]) => void;
}

export class ProcessKiller {
  readonly #descendants = new Descendants();
  readonly #handles: ProcessHandle[] = [];

  /** The kill comes later in this turn of the event loop, so that many tasks share one reading of /proc. */
  kill(handles: readonly ProcessHandle[]): void {
    if (this.#handles.length === 0) setImmediate(() => this.#killAll());
    for (const handle of handles) this.#handles.push(handle);
  }

  #killAll(): void {
    const byChild = this.#descendants.read(false);
    for (const handle of this.#handles.splice(0)) {
      if (!handle.pid) continue;
      handle.kill(constants.signals.SIGKILL);
      for (const pid of byChild.get(handle.pid)?.pids ?? []) {
        try {
          // A descendant that has left the group, as a daemon does, is meant to live on.
          if (readProcessStat(pid)?.groupId === process.pid) process.kill(pid, "SIGKILL");
        } catch {
          // The process has ended meanwhile.
        }
      }
    }
  }
}
