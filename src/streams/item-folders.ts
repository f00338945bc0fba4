// Removes the working folders (`ctx.dir`) of stream tasks whose item got no stored result. After a crash an item
// restarts from its input, so nothing refers to its earlier folders. The stream's owner calls this at each restart, and
// the session at its start and end. For the option `retain`, the trimmer also removes the folders of old items.
import { readdir, rm, rmdir } from "node:fs/promises";
import { basename, join } from "node:path";
import { listFolder, sessionName, streamFolder } from "../store/folders.ts";
import type { StreamRecord } from "../store/streams.ts";

/** Errors are ignored, because they must not stop the stream. Pruning the stream removes what is left. */
export async function removeItemFolder(folder: string): Promise<void> {
  await rm(folder, { recursive: true, force: true, maxRetries: 2 }).catch(() => {});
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
  for (const session of sessionFolders(filesDir, record))
    for (const item of await readdir(session).catch(() => []))
      if (parseInt(item, 10) >= committed) await removeItemFolder(join(session, item));
}

/** Removes the folders of the items before number `trimmed`, and the folders of earlier sessions that are then empty. */
export async function removeFoldersBefore(
  filesDir: string,
  record: StreamRecord,
  trimmed: number,
  signal: AbortSignal,
): Promise<void> {
  for (const session of sessionFolders(filesDir, record)) {
    for (const item of await readdir(session).catch(() => []))
      if (parseInt(item, 10) < trimmed && !signal.aborted) await removeItemFolder(join(session, item));
    if (basename(session) !== sessionName(record)) await rmdir(session).catch(() => {});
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
