// `flyball prune`: deletes finished runs and streams, and says which runs it kept and why.
import { checkPruneOptions, type PruneOptions } from "../client/prune-options.ts";
import type { PruneCounts } from "../client/prune.ts";
import { DiskFullError } from "../client/records.ts";
import { FlyballError } from "../values/errors.ts";
import { formatBytes, plural } from "../values/units.ts";
import { openExisting } from "./open-client.ts";
import type { CommonOptions } from "./options.ts";
import { printReport } from "./terminal.ts";

export async function prune(id: string | undefined, options: CommonOptions & PruneOptions): Promise<number> {
  const { olderThan, state, workflow, force, cacheOlderThan, cacheSize, dryRun } = options;
  const request = checkPruneOptions(
    { id, olderThan, state, workflow, force, cacheOlderThan, cacheSize, dryRun },
    (key) => (key === "id" ? "the id" : `--${key.replace(/[A-Z]/g, "-$&").toLowerCase()}`),
  );
  const client = await openExisting(options).catch(explainFullDisk);
  const { runs, streams, kept, cacheEntries, freedBytes } = await client.pruneMatching(request).catch(explainFullDisk);
  await client.close().catch(explainFullDisk);

  const keptAny = Object.values(kept).some((count) => count > 0);
  const deleted = [
    request.ageMs !== undefined && plural(runs, "finished run"),
    streams > 0 && plural(streams, "finished stream"),
    request.cache && plural(cacheEntries, "cached result"),
  ];
  const lines = [
    `${dryRun ? "Would delete" : "Deleted"} ${deleted.filter(Boolean).join(" and ")}.`,
    ...(freedBytes > 0 ? [`${dryRun ? "Would free" : "Freed"} ${formatBytes(freedBytes)} of stored files.`] : []),
    ...describeKept(kept, dryRun ? "Would keep" : "Kept"),
  ];
  const counts = { runs, streams: streams || undefined, cacheEntries: request.cache && cacheEntries };
  const fields = { ...counts, freedBytes: freedBytes || undefined, kept: keptAny ? kept : undefined, dryRun };
  await printReport(options, fields, lines.join("\n"));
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
