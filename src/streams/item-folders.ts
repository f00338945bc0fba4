// Removes the working folders (`ctx.dir`) of stream tasks whose item got no stored result. After a crash an item
// restarts from its input, so nothing refers to its earlier folders. The stream's owner calls this at each restart, and
// the session at its start and end.
import { readdir, rm } from "node:fs/promises";
import { join } from "node:path";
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
  const root = streamFolder(filesDir, record.key);
  for (const session of listFolder(root)) {
    // A session's folder is named by its number and the stream's random salt, and an item's folder begins with the
    // item's number. A folder with another salt belongs to another store.
    const sessions = parseInt(session, 10);
    if (sessions > record.sessions || session !== sessionName({ ...record, sessions })) continue;
    for (const item of await readdir(join(root, session)).catch(() => []))
      if (parseInt(item, 10) >= committed) await removeItemFolder(join(root, session, item));
  }
}
