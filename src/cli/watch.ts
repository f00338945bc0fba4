// `flyball node --watch`: loads the workflow files again whenever one of them, or a file that they import, is saved.
// node/reloading-node.ts moves the work to the new code.
import { statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { loadFiles } from "../node/load-files.ts";
import { InputError } from "../values/errors.ts";
import { LoadError, type WorkerProcess } from "../worker/parent/worker-process.ts";
import { loadEnvFiles } from "./env-file.ts";
import type { NodeFlags } from "./options.ts";
import { notice } from "./terminal.ts";

/**
 * Files are polled, because that also works for editors that replace a file, and on network and container mounts. A
 * shorter time reloads sooner, but costs more while nothing changes.
 */
const pollMs = 150;
/** A change to one of these can change what the code means. */
const settingsFiles = ["tsconfig.json", "package.json", "package-lock.json"];

/** Yields a worker that has loaded the files, first for their present state and then after each change. */
export async function* watchFiles(
  first: WorkerProcess,
  options: NodeFlags,
  signal: AbortSignal,
): AsyncGenerator<WorkerProcess, void> {
  const { files } = first.setup;
  const folders = [".", ...files.map(dirname)];
  const fixedPaths = [
    ...files,
    ...(options.envFile ?? []),
    ...folders.flatMap((folder) => settingsFiles.map((name) => join(folder, name))),
  ];
  const reload = (): WorkerProcess => (loadEnvFiles(options.envFile ?? []), loadFiles(files, options));
  let imported: string[] = [];
  let loadedAt = performance.timeOrigin;
  for (let load = (): WorkerProcess => first; !signal.aborted; load = reload) {
    let loaded: WorkerProcess | undefined;
    try {
      const worker = load();
      await worker.ready;
      imported = Object.keys(worker.setup.snapshot!.modules);
      loaded = worker;
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      notice(`${error.message}\nThe change was not loaded; save a file to try again`, "error");
      imported = [...imported, ...(error instanceof LoadError ? error.paths : [])];
    }
    const paths = [...new Set([...fixedPaths, ...imported].map((path) => resolve(path)))];
    // A folder changes when a file is added to it, which may be the file that an import did not find.
    const changed = waitForChange(paths, loaded ? [] : imported.map(dirname), loadedAt, signal);
    if (loaded) yield loaded;
    await changed;
    loadedAt = Date.now();
  }
}

function changeTimeOf(path: string): number {
  try {
    return statSync(path).ctimeMs;
  } catch {
    return 0;
  }
}

/** Resolves once a file or folder has changed and they are all at rest again. A file changed after `since` counts too. */
async function waitForChange(files: string[], folders: string[], since: number, signal: AbortSignal): Promise<void> {
  const readTimes = (): string => [...files, ...new Set(folders)].map(changeTimeOf).join();
  let last = readTimes();
  let hasChanged = files.map(changeTimeOf).some((time) => time > since && time <= Date.now());
  while (!signal.aborted) {
    await sleep(pollMs);
    const times = readTimes();
    if (hasChanged && times === last) return;
    hasChanged ||= times !== last;
    last = times;
  }
}
