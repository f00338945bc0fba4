// Checks the paths of workflow files, and starts the worker that loads them. `open` and the command line call it early,
// so that the files load while the store opens.
import { statSync } from "node:fs";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { ancestorFiles } from "../worker/child/ancestor-files.ts";
import { WorkerProcess, workerProgram } from "../worker/parent/worker-process.ts";
import { filesPlace } from "../files/file-store.ts";
import { InputError } from "../values/errors.ts";
import { badValue } from "../values/units.ts";

/**
 * The returned worker's `ready` resolves to the workflows of the files. `where` has the user's options for the store
 * and for the folder in which tasks keep their files.
 */
export function loadFiles(given: readonly (string | URL)[], where: { store?: string; files?: string }): WorkerProcess {
  // `workerProgram` is the path of the script that a worker runs. It is missing if Flyball was bundled.
  if (!workerProgram) {
    throw new InputError(
      "open() starts processes from Flyball's own files, so it cannot be bundled. Mark flyball as external, or use connect()",
    );
  }
  // `ancestorFiles` lists the workflow files that this process and its ancestors have loaded as workers. In a worker,
  // the list is empty only before the worker's own script has started.
  if (process.argv[1] === workerProgram && ancestorFiles().length === 0) {
    throw new InputError(
      "a module that Node preloads cannot call open(), since each worker preloads it too. Move the call to the main program",
    );
  }
  const files = given.map((file) => {
    if (typeof file !== "string" && !(file instanceof URL)) {
      throw badValue("each of the workflows", "the path of a file, since tasks run in processes of their own", file);
    }
    const path = String(file).startsWith("file:") ? fileURLToPath(file) : resolve(String(file));
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats?.isFile())
      throw new InputError(stats ? `${file} is a folder, not a workflow file` : `there is no file ${file}`);
    if (ancestorFiles().includes(path)) {
      throw new InputError(
        "a workflow file cannot call open() on itself, since each worker loads it again. Move the call to a file of its own",
      );
    }
    return path;
  });
  return new WorkerProcess({ files, ...filesPlace(where), ancestorFiles: ancestorFiles() });
}
