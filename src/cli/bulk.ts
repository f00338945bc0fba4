// `flyball retry` and `flyball cancel` with a filter in place of an id. actions.ts calls this file when no id is given.
import type { BulkCounts, BulkHooks, SkipReason } from "../client/bulk.ts";
import type { Client } from "../client/client.ts";
import { oneForEachCode } from "../client/code-change.ts";
import type { RunQuery, RunRecord } from "../client/records.ts";
import { InputError } from "../values/errors.ts";
import { formatCount, plural } from "../values/units.ts";
import { givenFilterFlags, readFilterFlags, warnOfUnknownWorkflow, type FilterFlags } from "./filter-flags.ts";
import { openExisting } from "./open-client.ts";
import type { CommonOptions } from "./options.ts";
import { notice, printInfo, printReport } from "./terminal.ts";

export interface BulkFlags extends CommonOptions, FilterFlags {
  all?: boolean;
  dryRun?: boolean;
}

/** Each text completes "Skipped 3 runs …". */
const skipTexts: Record<SkipReason, string> = {
  needsDecision: "that a person must settle first; `flyball status` lists those",
  conflict: "whose `unique` key another run holds",
  changed: "that changed meanwhile",
  rootState: "of which only a child matched, and whose own state does not allow this",
  cancelling: "already being cancelled",
};

/** A command with an id must not ignore a flag that the user relies on to limit it. */
export function refuseBulkFlags(flags: BulkFlags): void {
  const [flag] = [...givenFilterFlags(flags), flags.all && "--all", flags.dryRun && "--dry-run"].filter(Boolean);
  if (flag) throw new InputError(`${flag} does not go with an id; give an id or a filter`);
}

function readQuery(flags: BulkFlags, verb: string): RunQuery {
  if (!flags.all && givenFilterFlags(flags).length === 0)
    throw new InputError(`say what to ${verb}: a run's id, a filter such as --workflow NAME, or --all`);
  return readFilterFlags(flags, "bulk");
}

function hooksFor({ dryRun }: BulkFlags): BulkHooks {
  return { dryRun, onSelected: (count) => printInfo(`Found ${plural(count, "matching run")}.`) };
}

export function describeSkipped(skippedBecause: BulkCounts["skippedBecause"], dryRun?: boolean): string[] {
  return (Object.entries(skippedBecause) as [SkipReason, number][]).map(
    ([reason, count]) => `${dryRun ? "Would skip" : "Skipped"} ${plural(count, "run")} ${skipTexts[reason]}.`,
  );
}

function report(flags: BulkFlags, counts: BulkCounts, done: string[], next?: string): Promise<void> {
  const lines = [...done, ...describeSkipped(counts.skippedBecause, flags.dryRun), next];
  return printReport(flags, { ...counts, dryRun: flags.dryRun, next }, lines.filter(Boolean).join("\n"));
}

/** If no node serves some of the pools, returns a sentence that says what to do for the first of those. */
async function unservedAdvice(client: Client, pools: Iterable<number>): Promise<string | undefined> {
  for (const pool of new Set(pools)) {
    const hint = await client.unservedHint(pool);
    if (hint) return `No node is serving some of these runs; ${hint}`;
  }
  return undefined;
}

export async function retryMatching(flags: BulkFlags): Promise<void> {
  const query = readQuery(flags, "retry");
  const client = await openExisting(flags);
  await warnOfUnknownWorkflow(client, query);
  let samples: RunRecord[] = [];
  const counts = await client.retryAll(query, {
    ...hooksFor(flags),
    onStored: (records) => void (samples = oneForEachCode([...samples, ...records])),
  });
  for (const record of samples) {
    const change = await client.findChanges(record);
    if (change) notice(change);
  }
  const done = [`${flags.dryRun ? "Would retry" : "Retrying"} ${plural(counts.retried, "run")}.`];
  if (counts.undoOnly > 0)
    done.push(`For ${formatCount(counts.undoOnly)} of them only the remaining undos run; retry again after that.`);
  const pools = samples.map(({ pool }) => pool);
  return report(flags, counts, done, await unservedAdvice(client, pools));
}

export async function cancelMatching(
  flags: BulkFlags,
  whileWaiting: (wait: Promise<void>) => Promise<void>,
): Promise<void> {
  const query = readQuery(flags, "cancel");
  const client = await openExisting(flags, { usesReserve: true });
  await warnOfUnknownWorkflow(client, query);
  const { counts, keys } = await client.cancelAll(query, hooksFor(flags));
  await whileWaiting(client.waitForCancels(keys));
  return report(flags, counts, [`${flags.dryRun ? "Would cancel" : "Cancelled"} ${plural(counts.cancelled, "run")}.`]);
}
