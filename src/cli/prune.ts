import { deleteStreams, expiredStreams } from "../node/prune-streams.ts";
import { deleteRuns, expired } from "../node/prune.ts";
import { filesLocation, storeLocation } from "../space/location.ts";
import { finishedStates, isFinished, SHARED_POOL, type RunRecord } from "../space/records.ts";
import type { Space } from "../space/space.ts";
import { InputError } from "../values/errors.ts";
import { parseDuration, plural } from "../values/units.ts";
import { oneOf, optional } from "../workflow/options.ts";
import { existingSpace, isStream, lookUp, pages } from "./lookup.ts";
import type { CommonOptions } from "./options.ts";
import { emit, emitJson } from "./terminal.ts";

interface PruneOptions extends CommonOptions {
  olderThan?: string;
  state?: string;
  workflow?: string;
  files?: string;
  dryRun?: boolean;
}

/** `flyball prune`. */
export async function prune(id: string | undefined, options: PruneOptions): Promise<number> {
  if (id === undefined && options.olderThan === undefined) {
    throw new InputError("say what to delete: a run's id, or --older-than 30d (0s for all finished runs)");
  }
  const ageMs = parseDuration(options.olderThan ?? 0, "--older-than");
  const state = optional(options.state, (text) => oneOf(text, finishedStates, "--state"));
  const space = await existingSpace(options);
  const filesDir = filesLocation(storeLocation(options.store), options.files);

  const stream = id !== undefined && (await isStream(space, id)) ? await space.streams.get(id) : undefined;
  if (stream?.endedAt === null) throw new InputError(`the stream ${id} is not finished; cancel it first`);
  let streams = 0;
  for await (const page of id === undefined || stream ? expiredStreams(space, ageMs) : []) {
    const chosen = page.filter(
      (one) =>
        one.id === (id ?? one.id) &&
        one.workflow === (options.workflow ?? one.workflow) &&
        [undefined, one.state === "stopped" ? "cancelled" : one.state].includes(state),
    );
    streams += options.dryRun ? chosen.length : await deleteStreams(space, filesDir, chosen);
  }

  let runs = 0;
  for await (const page of id === undefined ? expired(space, ageMs) : stream ? [] : named(space, id, ageMs)) {
    const chosen = page.filter(
      (run) => run.state === (state ?? run.state) && run.workflow === (options.workflow ?? run.workflow),
    );
    runs += options.dryRun ? chosen.length : await deleteRuns(space, filesDir, chosen);
  }
  if (!options.dryRun) await space.pruner.tidy();
  const text = `${options.dryRun ? "Would delete" : "Deleted"} ${plural(runs, "finished run")}${streams > 0 ? ` and ${plural(streams, "finished stream")}` : ""}.`;
  await (options.json ? emitJson({ runs, streams: streams || undefined, dryRun: options.dryRun }) : emit(text));
  return 0;
}

async function* named(space: Space, id: string, ageMs: number): AsyncGenerator<RunRecord[]> {
  const found = await lookUp(space, id);
  if ("record" in found && found.record.parent)
    throw new InputError(`${id} is a child run; it goes with ${id.split("~")[0]}`);
  if ("record" in found && !isFinished(found.record.state))
    throw new InputError(`the run ${id} is not finished; cancel it first`);
  const cutoff = (await space.cluster.view(SHARED_POOL)).now - ageMs;
  for await (const page of "record" in found ? [[found.record]] : pages(space, found.group)) {
    yield page.filter(({ endedAt }) => endedAt !== null && endedAt <= cutoff);
  }
}
