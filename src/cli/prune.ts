// `flyball prune`: deletes finished runs and streams, and says which runs it kept and why.
import type { PruneRequest } from "../client/prune-matching.ts";
import type { PruneCounts } from "../client/prune.ts";
import { DiskFullError, finishedStates } from "../client/records.ts";
import { FlyballError, InputError } from "../values/errors.ts";
import { parseDuration, plural } from "../values/units.ts";
import { checkOneOf, optional } from "../workflow/options.ts";
import { openExisting } from "./open-client.ts";
import type { CommonOptions } from "./options.ts";
import { printReport } from "./terminal.ts";

type PruneFlags = CommonOptions & Omit<PruneRequest, "id" | "ageMs"> & { olderThan?: string };

export async function prune(id: string | undefined, options: PruneFlags): Promise<number> {
  const { olderThan, dryRun } = options;
  if (id === undefined && olderThan === undefined)
    throw new InputError("say what to delete: a run's id, or --older-than 30d (0s for all finished runs)");
  if (id === undefined && options.force)
    throw new InputError("--force needs the id of a run, because it forgets undos that are owed and tasks in doubt");
  const ageMs = parseDuration(olderThan ?? 0, "--older-than");
  const state = optional(options.state, (text) => checkOneOf(text, finishedStates, "--state"));
  const client = await openExisting(options).catch(explainFullDisk);
  // `deleted` and `streams` count the deleted runs and streams. `kept` counts the runs that had to stay, by reason.
  const { deleted, streams, kept } = await client
    .pruneMatching({ ...options, id, ageMs, state })
    .catch(explainFullDisk);
  await client.close().catch(explainFullDisk);

  const keptAny = Object.values(kept).some((count) => count > 0);
  const andStreams = streams > 0 ? ` and ${plural(streams, "finished stream")}` : "";
  const text = `${dryRun ? "Would delete" : "Deleted"} ${plural(deleted, "finished run")}${andStreams}.`;
  const fields = { runs: deleted, streams: streams || undefined, kept: keptAny ? kept : undefined, dryRun };
  await printReport(options, fields, [text, ...describeKept(kept, dryRun ? "Would keep" : "Kept")].join("\n"));
  // The exit code is 1 if the user named a run and it was kept.
  return id !== undefined && keptAny ? 1 : 0;
}

function explainFullDisk(error: unknown): never {
  if (!(error instanceof DiskFullError)) throw error;
  throw new FlyballError("the disk is full, and the store has no space in reserve. Free 2 MB, and prune again", {
    code: "DISK_FULL",
  });
}

function describeKept({ owesUndo, inDoubt, unfinished }: PruneCounts["kept"], prefix: string): string[] {
  const reasons = {
    "an undo that is owed": owesUndo,
    "a task in doubt": inDoubt,
    "an unfinished child run": unfinished,
  };
  const lines = Object.entries(reasons).flatMap(([reason, count]) =>
    count > 0 ? `${prefix} ${plural(count, "run")} with ${reason}.` : [],
  );
  if (owesUndo + inDoubt > 0)
    lines.push("To list what needs a person: flyball status. To delete such a run anyway: flyball prune ID --force");
  return lines;
}
