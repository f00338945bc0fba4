// What a worker does about the option `temporary`: it notices that such files are gone, and puts those that a task has
// made again in the place of the old ones, so that every value that refers to them is right again.
import type { FileStore } from "../../files/file-store.ts";
import { filesAtOnce, replaceFiles } from "../../files/values.ts";
import { forEachLimited } from "../../runtime/for-each-limited.ts";
import { filesIn, type Encoded } from "../../values/codec.ts";
import { setsMentionedIn } from "../../values/file-table.ts";
import { isTemporarySet, type StoredFile } from "../../values/file.ts";
import type { CacheReport, DeletedFiles, MadeFiles } from "../../workflow/cache.ts";
import { temporarySetsIn } from "../../workflow/temporary.ts";
import { shortHash, withoutPlaces } from "./input-parts.ts";

export function withCompanions(files: readonly StoredFile[]): StoredFile[] {
  return files
    .flatMap((file) => [file, ...(file.companions ?? [])])
    .map((file) => ({ ...file, companions: undefined }));
}

/** Marks the value's sets as used now, except the temporary ones. */
export function touchSets(value: Encoded, files: FileStore): Promise<void> {
  const sets = [...setsMentionedIn(value)].filter((set) => !isTemporarySet(set));
  return forEachLimited(sets, filesAtOnce, (set) => files.touch(set));
}

/** Those of the files that are missing or damaged. */
export async function findMissing(wanted: readonly StoredFile[], files: FileStore): Promise<StoredFile[]> {
  if (wanted.length === 1 && files.isSurelyWhole(wanted[0]!)) return [];
  const missing: StoredFile[] = [];
  const distinct = new Map(wanted.map((file) => [`${file.set}/${file.name}`, file]));
  await forEachLimited(
    [...distinct.values()],
    filesAtOnce,
    async (file) => (await files.isWhole(file)) || missing.push(file),
  );
  return missing;
}

/** Returns undefined if all temporary files of the values exist. */
export async function findDeleted(values: readonly Encoded[], files: FileStore): Promise<DeletedFiles | undefined> {
  if (values.every((value) => temporarySetsIn(value).length === 0)) return undefined;
  const wanted = withCompanions(values.flatMap(filesIn)).filter(({ set }) => isTemporarySet(set));
  const missing = wanted.length > 0 ? await findMissing(wanted, files) : [];
  if (missing.length === 0) return undefined;
  const message = `the temporary file "${missing[0]!.name}" has been deleted, and its task cannot be run again from here`;
  return { sets: [...new Set(missing.map(({ set }) => set))], error: { name: "DamagedFileError", message } };
}

/** Deletes the new sets of a result whose files have been put into their old places. */
export async function deleteReplaced(result: Encoded, inUse: readonly Encoded[], files: FileStore): Promise<void> {
  const kept = new Set(inUse.flatMap(temporarySetsIn));
  for (const set of temporarySetsIn(result)) if (!kept.has(set)) await files.delete(set);
}

/**
 * Finishes the result of a temporary task, whether it was computed or reused. If it equals the `previous` one, its files
 * get their old places back.
 */
export async function settleTemporary(
  result: Encoded,
  args: readonly Encoded[],
  previous: MadeFiles | undefined,
  files: FileStore,
): Promise<{ value: Encoded; report: CacheReport }> {
  const digest = shortHash(withoutPlaces(result));
  let value = result;
  if (previous?.digest === digest) {
    const fresh = filesIn(result);
    const chosen = previous.files.map((old, index) => (isTemporarySet(old.set) ? old : fresh[index]!));
    const [targets, copies] = [withCompanions(chosen), withCompanions(fresh)];
    for (const [index, target] of targets.entries())
      if (target.set !== copies[index]!.set) await files.restore(target, copies[index]!);
    value = replaceFiles([result], chosen)[0]!;
  }
  const received = new Set(args.flatMap(temporarySetsIn));
  const report: CacheReport = {
    madeSets: temporarySetsIn(value).filter((set) => !received.has(set)),
    hasChanged: (previous && previous.digest !== digest) || undefined,
    facts: { made: { digest, files: filesIn(value) } },
  };
  return { value, report };
}
