// Finds out whether files that stored runs have read have changed since. Starting such a run again gives its stored
// results, so the user must be told, just as for changed code (code-change.ts).
import { statSync, type Stats } from "node:fs";
import { dirname, resolve } from "node:path";
import { followCwd } from "../files/moves.ts";
import { listChanges } from "../policy/cache.ts";
import { SHARED_POOL, type RunRecord } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { decode } from "../values/codec.ts";
import { pathsInValue } from "../values/paths-in-text.ts";
import { filesOf } from "./files.ts";

/** No more values than this are searched for paths, so that the check stays quick for a huge run. */
const valuesMax = 20_000;

function statOf(path: string): Stats | undefined {
  try {
    return statSync(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

/** By the id of each run that has any: the changed files. The runs' children count too. */
export async function findChangedFiles(store: Store, records: readonly RunRecord[]): Promise<Map<string, Set<string>>> {
  const changed = new Map<string, Set<string>>();
  const add = (id: string, path: string): void =>
    void changed.set(id, (changed.get(id) ?? new Set<string>()).add(path));
  const owners = await store.cache.withDescendants(records);
  const keys = [...owners.keys()];
  const digests = new Map<string, string | undefined>();
  const digestOf = async (path: string): Promise<string | undefined> => {
    if (!digests.has(path))
      digests.set(
        path,
        (
          await filesOf(store)
            .hash(path)
            .catch(() => undefined)
        )?.digest,
      );
    return digests.get(path);
  };
  const hashed = new Set<string>();
  for await (const { run, facts } of store.cache.factsOfRuns(keys)) {
    for (const [noted, digest] of Object.entries(facts.sources ?? {})) {
      // The project may have been moved or copied, or this command may only run in another folder.
      const here = followCwd(noted, facts.cwd);
      const path = here !== noted && statOf(here) ? here : noted;
      hashed.add(`${run} ${path}`);
      // A file whose folder is gone has probably moved with the project.
      if ((await digestOf(path)) !== digest && statOf(dirname(path))) add(owners.get(run)!.id, path);
    }
  }
  // No digest was taken of a file that only tasks without `cache` name, so its times must tell.
  for (const { run, value, lastAt } of await store.cache.valuesWithText(keys, valuesMax)) {
    const { id, endedAt, pool } = owners.get(run)!;
    // The tasks of a run that nodes are serving may be writing these files right now.
    if (endedAt === null && pool === SHARED_POOL) continue;
    for (const text of pathsInValue(decode(value))) {
      const path = resolve(text);
      const stats =
        hashed.has(`${run} ${path}`) || path.startsWith(`${filesOf(store).filesDir}/`) ? undefined : statOf(path);
      if (stats?.isFile() && Math.floor(Math.max(stats.mtimeMs, stats.ctimeMs)) > (endedAt ?? lastAt)) add(id, path);
    }
  }
  return changed;
}

/** `what` names the work, as in "the run order-7". Returns undefined if no file has changed. */
export function describeFileChange(what: string, paths: Iterable<string>): string | undefined {
  const list = [...new Set(paths)];
  if (list.length === 0) return undefined;
  const subject = list.length === 1 ? `the file ${list[0]} has` : `the files ${listChanges(list)} have`;
  return `${subject} changed since ${what} ran. Its stored results come from the older contents. To use the new ones, choose a new id`;
}
