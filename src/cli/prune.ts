import { deleteStreams, expiredStreams } from "../client/prune-streams.ts";
import { clearLeftovers, deleteRuns, expiredRuns, emptyPruneCounts, type PruneCounts } from "../client/prune.ts";
import { DiskFullError } from "../store/full-disk.ts";
import { filesLocation, storeLocation } from "../store/location.ts";
import { finishedStates, isFinished, SHARED_POOL, type RunRecord } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import type { StreamRecord } from "../store/streams.ts";
import { FlyballError, InputError } from "../values/errors.ts";
import { parseDuration, plural } from "../values/units.ts";
import { checkOneOf, optional } from "../workflow/options.ts";
import { openExistingStore, matchesFlags, isStream, resolveId, runPages, type FilterFlags } from "./lookup.ts";
import type { CommonOptions } from "./options.ts";
import { print, printJson } from "./terminal.ts";

interface PruneOptions extends CommonOptions {
  olderThan?: string;
  state?: string;
  workflow?: string;
  files?: string;
  dryRun?: boolean;
  force?: boolean;
}

/** What to delete. */
interface PruneFilter extends FilterFlags {
  id: string | undefined;
  ageMs: number;
}

/** `flyball prune`. */
export async function prune(id: string | undefined, options: PruneOptions): Promise<number> {
  try {
    return await pruneMatching(id, options);
  } catch (error) {
    if (!(error instanceof DiskFullError)) throw error;
    throw new FlyballError("the disk is full, and the store has no space in reserve. Free 2 MB, and prune again");
  }
}

async function pruneMatching(id: string | undefined, options: PruneOptions): Promise<number> {
  if (id === undefined && options.olderThan === undefined) {
    throw new InputError("say what to delete: a run's id, or --older-than 30d (0s for all finished runs)");
  }
  if (id === undefined && options.force)
    throw new InputError("--force needs the id of a run, because it forgets undos that are owed and tasks in doubt");
  const ageMs = parseDuration(options.olderThan ?? 0, "--older-than");
  const state = optional(options.state, (text) => checkOneOf(text, finishedStates, "--state"));
  const store = await openExistingStore(options);
  const filesDir = filesLocation(storeLocation(options.store), options.files);
  const { workflow, dryRun, force } = options;
  const filter = { id, ageMs, state, workflow };

  // An earlier prune of this id may have been interrupted after it deleted the run, and the id is then unknown.
  if (!dryRun) await clearLeftovers(store, filesDir);
  const isStreamId = id !== undefined && (await isStream(store, id));
  let streams = 0;
  for await (const page of id === undefined || isStreamId ? matchingStreams(store, filter) : [])
    streams += dryRun ? page.length : await deleteStreams(store, filesDir, page);
  const counts = emptyPruneCounts();
  for await (const page of isStreamId ? [] : matchingRuns(store, filter))
    await deleteRuns(store, filesDir, page, { force, dryRun, counts });
  if (!dryRun) await store.pruner.cleanUp({ background: false });
  await store.close();

  const { deleted, kept } = counts;
  const keptAny = Object.values(kept).some((count) => count > 0);
  const andStreams = streams > 0 ? ` and ${plural(streams, "finished stream")}` : "";
  const text = `${dryRun ? "Would delete" : "Deleted"} ${plural(deleted, "finished run")}${andStreams}.`;
  await (options.json
    ? printJson({ runs: deleted, streams: streams || undefined, kept: keptAny ? kept : undefined, dryRun })
    : print([text, ...describeKept(kept, dryRun ? "Would keep" : "Kept")].join("\n")));
  return id !== undefined && keptAny ? 1 : 0;
}

function describeKept({ owesUndo, inDoubt, unfinished }: PruneCounts["kept"], verb: string): string[] {
  const reasons = {
    "an undo that is owed": owesUndo,
    "a task in doubt": inDoubt,
    "an unfinished child run": unfinished,
  };
  const lines = Object.entries(reasons).flatMap(([reason, count]) =>
    count > 0 ? `${verb} ${plural(count, "run")} with ${reason}.` : [],
  );
  if (owesUndo + inDoubt > 0)
    lines.push("To list what needs a person: flyball status. To delete such a run anyway: flyball prune ID --force");
  return lines;
}

async function* matchingStreams(store: Store, filter: PruneFilter): AsyncGenerator<StreamRecord[]> {
  const { id, ageMs } = filter;
  if (id !== undefined && (await store.streams.get(id))?.endedAt === null)
    throw new InputError(`the stream ${id} is not finished; cancel it first`);
  for await (const page of expiredStreams(store, ageMs))
    yield page.filter((stream) => (id === undefined || stream.id === id) && matchesFlags(stream, filter));
}

async function* matchingRuns(store: Store, filter: PruneFilter): AsyncGenerator<RunRecord[]> {
  const { id, ageMs } = filter;
  for await (const page of id === undefined ? expiredRuns(store, ageMs) : runsWithId(store, id, ageMs))
    yield page.filter((run) => matchesFlags(run, filter));
}

async function* runsWithId(store: Store, id: string, ageMs: number): AsyncGenerator<RunRecord[]> {
  const found = await resolveId(store, id);
  if ("record" in found && found.record.parent)
    throw new InputError(`${id} is a child run; it goes with ${id.split("~")[0]}`);
  if ("record" in found && !isFinished(found.record.state))
    throw new InputError(`the run ${id} is not finished; cancel it first`);
  const cutoff = (await store.cluster.view(SHARED_POOL)).now - ageMs;
  for await (const page of "record" in found ? [[found.record]] : runPages(store, found.group)) {
    yield page.filter(({ endedAt }) => endedAt !== null && endedAt <= cutoff);
  }
}
