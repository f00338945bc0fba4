// The file store of this worker, which its runs and its streams share. main.ts opens it.
import { openFiles, type FilesPlace, type FileStore } from "../../files/file-store.ts";

let files: FileStore | undefined;

export function openWorkerFiles(place: FilesPlace): FileStore {
  return (files = openFiles(place));
}

/** Outside a worker, as under `testRun`, the files are stored in `filesDir`. */
export function workerFiles(filesDir?: string): FileStore {
  return files ?? openFiles({ filesDir: filesDir! });
}
