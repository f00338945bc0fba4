// Keeps a task from changing the working directory of its worker. `main.ts` calls this once the files have loaded.
import { syncBuiltinESMExports } from "node:module";
import { resolve } from "node:path";

/**
 * The directory belongs to the whole process, so a change would affect every task in it. Switching it for each task
 * would not help, because Node opens files on other threads at times that no task controls. Node's own worker threads
 * refuse `chdir` for the same reason.
 */
export function forbidChdir(): void {
  process.chdir = (directory): void => {
    if (resolve(directory) === process.cwd()) return;
    throw new Error(
      "a task cannot call process.chdir(), because other tasks share its process. " +
        "Use absolute paths, or give the command or child process a cwd option",
    );
  };
  syncBuiltinESMExports();
}
