// Chooses the runs and streams that `flyball prune` deletes, by id or by age, and deletes them. prune.ts and
// prune-streams.ts do the deleting, also for a node's `retain` option, which deletes old work automatically.
import { filesLocation, storeLocation } from "../store/location.ts";
import { isFinished, SHARED_POOL, type RunRecord } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { ConflictError, InputError } from "../values/errors.ts";
import { isStream, matchesFilter, resolveId, runsWithId, type ListFilter } from "./find-runs.ts";
import { deleteStreams, expiredStreams } from "./prune-streams.ts";
import { clearLeftovers, deleteRuns, emptyPruneCounts, expiredRuns, type PruneCounts } from "./prune.ts";
import { checkServicePrunable } from "./services.ts";

export interface PruneRequest extends ListFilter {
  /** Without an id, all runs and streams are considered. */
  id?: string;
  /** Only the runs and streams that ended at least this long ago are deleted. */
  ageMs: number;
  /** The values of `--store` and `--files`, which locate the folders in which tasks keep their files. */
  store?: string;
  files?: string;
  dryRun?: boolean;
  /** Also deletes the runs that are in doubt or owe an undo. */
  force?: boolean;
}

export async function pruneMatching(store: Store, request: PruneRequest): Promise<PruneCounts & { streams: number }> {
  const { id, ageMs, dryRun, force } = request;
  const filesDir = filesLocation(storeLocation(request.store), request.files);
  // An earlier prune of this id may have been interrupted after it deleted the run, but before it removed the run's
  // other rows and folders. They are removed first, because the search for that id will fail.
  if (!dryRun) await clearLeftovers(store, filesDir);
  const isStreamId = id !== undefined && (await isStream(store, id));
  const stream = isStreamId ? await store.streams.get(id) : undefined;
  const services = stream?.kind === "service" ? [stream] : undefined;
  if (services) await checkServicePrunable(store, stream!);
  else if (stream?.endedAt === null) throw new ConflictError(`the stream ${id} is not finished; cancel it first`);

  const counts = { ...emptyPruneCounts(), streams: 0 };
  for await (const page of services ? [services] : id === undefined || isStreamId ? expiredStreams(store, ageMs) : []) {
    const streams = page.filter((stream) => stream.id === (id ?? stream.id) && matchesFilter(stream, request));
    counts.streams += dryRun ? streams.length : await deleteStreams(store, filesDir, streams);
  }
  const runPages = id === undefined ? expiredRuns(store, ageMs) : isStreamId ? [] : expiredWithId(store, id, ageMs);
  for await (const page of runPages) {
    const runs = page.filter((run) => matchesFilter(run, request));
    await deleteRuns(store, filesDir, runs, { force, dryRun, counts });
  }
  // This gives the free space back to the file system, and deletes the records that no run uses any more.
  if (!dryRun) await store.pruner.cleanUp({ background: false });
  return counts;
}

/**
 * Yields those runs that ended at least `ageMs` ago, of the one run or the group of runs that was started under the id.
 */
async function* expiredWithId(store: Store, id: string, ageMs: number): AsyncGenerator<RunRecord[]> {
  const record = await resolveId(store, id);
  // A child run's id begins with the id of its root run and a "~".
  if (record?.parent) throw new InputError(`${id} is a child run; it is deleted with ${id.split("~")[0]}`);
  if (record && !isFinished(record.state)) throw new ConflictError(`the run ${id} is not finished; cancel it first`);
  const cutoff = (await store.cluster.view(SHARED_POOL)).now - ageMs;
  for await (const page of runsWithId(store, id))
    yield page.filter(({ endedAt }) => endedAt !== null && endedAt <= cutoff);
}
