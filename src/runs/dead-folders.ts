// An attempt that is killed leaves its folder for the next attempt to remove. When a run fails or is cancelled there is
// no next attempt, so whoever stores the run's end calls this.
import { existsSync } from "node:fs";
import { decodeAddress, decodePart } from "../store/row-codec.ts";
import { isKept, keepFailedFolder, removeFolder } from "../worker/failed-folders.ts";
import { attemptFolders, runFolder, taskFolder } from "../store/folders.ts";
import type { RunUpdate } from "../store/records.ts";
import type { Store } from "../store/store.ts";

/** A retry may reopen the run meanwhile. Its attempts have higher numbers than the stored ones, and are left alone. */
export async function removeDeadFolders(store: Store, filesDir: string, { id, key }: RunUpdate): Promise<void> {
  const owner = runFolder(filesDir, id, key);
  if (!existsSync(owner)) return;
  const [run] = await store.details.runs([key]);
  if (!run) return;
  const graph = await store.runs.graph(run.graph);
  for (const row of await store.pruner.attemptsWithoutResult(key)) {
    const { round, attempt, state } = row;
    const { step, kind } = decodeAddress(key, row, graph);
    const folderKey = {
      name: graph.steps[step]!.name,
      part: decodePart(row.part),
      round,
      undo: kind === "undo",
      salt: run.salt,
    };
    for (const folder of attemptFolders(taskFolder(owner, folderKey))) {
      if (folder.attempt === attempt && state === "failed") keepFailedFolder(owner, folder.path);
      else if (folder.attempt <= attempt && !isKept(owner, folder.path)) removeFolder(folder.path);
    }
  }
}
