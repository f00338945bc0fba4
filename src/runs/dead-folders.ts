// Removes the scratch folders (`ctx.dir` to users) of attempts that were killed. Usually the task's next attempt does
// that, but a run that has failed or was cancelled has no next attempt. The node or client that stores the run's end
// calls this.
import { existsSync } from "node:fs";
import { decodePart } from "../store/row-codec.ts";
import { repeatedBlocks } from "../workflow/address.ts";
import { isKept, keepFailedFolder, removeFolder } from "../worker/failed-folders.ts";
import { attemptFolders, runFolder, taskFolder } from "../store/folders.ts";
import type { RunUpdate } from "../store/records.ts";
import type { Store } from "../store/store.ts";

/**
 * A retry may reopen the run meanwhile. The retry's attempts have higher numbers than the stored attempts, so their
 * folders are left alone.
 */
export async function removeDeadFolders(store: Store, filesDir: string, { id, key }: RunUpdate): Promise<void> {
  const runDir = runFolder(filesDir, id, key);
  if (!existsSync(runDir)) return;
  const [run] = await store.details.runs([key]);
  if (!run) return;
  const graph = await store.runs.graph(run.graph);
  const rows = await store.pruner.attemptsWithoutResult(key);
  const addressOf = await store.runs.scopes.addresses(key, graph, rows);
  for (const row of rows) {
    const { round, attempt, state } = row;
    const { step, kind, blocks } = addressOf(row);
    const indexes = repeatedBlocks(graph, blocks).map(({ index }) => index);
    const scope = indexes.length > 0 ? blocks.at(-1)!.scope : undefined;
    const { name } = graph.steps[step]!;
    // These fields name the task's folder. `round` counts the task's dropped results, and `salt` is random text that is
    // unique to the run.
    const folderKey = { name, part: decodePart(row.part), round, undo: kind === "undo", salt: run.salt, indexes };
    for (const folder of attemptFolders(runDir, taskFolder(runDir, { ...folderKey, scope }))) {
      // The folder of a failed task's last attempt is kept, so that a person can look into it. `isKept` says that a
      // folder was kept in this way before.
      if (folder.attempt === attempt && state === "failed") keepFailedFolder(runDir, folder.path);
      else if (folder.attempt <= attempt && !isKept(runDir, folder.path)) removeFolder(folder.path);
    }
  }
}
