// Removes the working folders (`ctx.dir`) of stream tasks whose item got no stored result. After a crash an item
// restarts from its input, so nothing refers to its earlier folders. The stream's owner calls this at each restart, and
// the session at its start and end. For the option `retain`, the trimmer also removes the folders of old items.
import { readdir, rmdir } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { removeTree } from "../runtime/remove-tree.ts";
import { listFolder, sessionName, streamFolder, workFolder } from "../store/folders.ts";
import type { StreamRecord } from "../store/streams.ts";

/** Errors are ignored, because they must not stop the stream. Pruning the stream removes what is left. */
async function remove(folder: string): Promise<void> {
  await removeTree(folder).catch(() => {});
}

/** Removes the folder of one execution of an item, and the brief folders of its attempts. */
export async function removeItemFolder(folder: string): Promise<void> {
  const work = workFolder(dirname(folder));
  for (const name of listFolder(work)) if (name.startsWith(`${basename(folder)}.`)) await remove(join(work, name));
  await remove(folder);
}

/**
 * Removes the folders of the items from number `committed` on, which is the first without a stored result. `record` is
 * the stream as the caller's session found it. Later sessions are left alone, because the caller may have lost the
 * stream to another owner without knowing.
 */
export async function removeUncommittedFolders(
  filesDir: string,
  record: StreamRecord,
  committed: number,
): Promise<void> {
  for (const session of sessionFolders(filesDir, record)) await removeItems(session, (item) => item >= committed);
}

async function removeItems(session: string, isChosen: (item: number) => boolean): Promise<void> {
  for (const parent of [session, workFolder(session)])
    for (const name of await readdir(parent).catch(() => []))
      if (isChosen(parseInt(name, 10))) await remove(join(parent, name));
}

/** Removes the folders of the items before number `trimmed`, and the folders of earlier sessions that are then empty. */
export async function removeFoldersBefore(
  filesDir: string,
  record: StreamRecord,
  trimmed: number,
  signal: AbortSignal,
): Promise<void> {
  for (const session of sessionFolders(filesDir, record)) {
    await removeItems(session, (item) => item < trimmed && !signal.aborted);
    if (basename(session) === sessionName(record)) continue;
    for (const folder of [workFolder(session), session]) await rmdir(folder).catch(() => {});
  }
}

/** The folders of the record's session and of the earlier ones. */
function sessionFolders(filesDir: string, record: StreamRecord): string[] {
  const root = streamFolder(filesDir, record.key);
  return listFolder(root).flatMap((session) => {
    // A session's folder is named by its number and the stream's random salt, and an item's folder begins with the
    // item's number. A folder with another salt belongs to another store.
    const sessions = parseInt(session, 10);
    return sessions > record.sessions || session !== sessionName({ ...record, sessions }) ? [] : join(root, session);
  });
}
