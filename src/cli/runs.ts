// `flyball runs`: lists the runs that match a filter, newest first. `flyball status` prints the same table.
import { summarizeRun, type RunSummary } from "../client/status.ts";
import { toJson } from "../values/json.ts";
import { formatDuration } from "../values/units.ts";
import { summarizeFailure } from "../workflow/failure-text.ts";
import { readFilterFlags, warnOfUnknownWorkflow, type FilterFlags } from "./filter-flags.ts";
import { openExisting } from "./open-client.ts";
import { parseCount, type CommonOptions } from "./options.ts";
import { notice, print, table } from "./terminal.ts";

/** A long list is printed as several tables of this many rows, which keeps memory bounded. */
const tableRowsMax = 1000;

export async function runs(options: CommonOptions & FilterFlags & { limit: string }): Promise<void> {
  const query = readFilterFlags(options, "list");
  const limit = options.limit === "all" ? Infinity : parseCount(options.limit, '--limit, unless it is "all",');
  const client = await openExisting(options);
  await warnOfUnknownWorkflow(client, query);
  const rows: RunSummary[] = [];
  let count = 0;
  // The one extra run shows whether there are more.
  for await (const record of client.matchingRuns(query, Math.min(limit + 1, tableRowsMax))) {
    if (++count > limit) break;
    if (options.json) await print(toJson(summarizeRun(record)));
    else if (rows.push(summarizeRun(record)) === tableRowsMax) await print(runsTable(rows.splice(0)));
  }
  if (rows.length > 0) await print(runsTable(rows));
  if (count === 0 && !options.json) await print("No run matches.");
  if (count > limit) notice("more runs match; raise --limit, or give --limit all", "info");
}

/** The columns for tenants and tags appear only if a run has them. */
export function runsTable(runs: readonly RunSummary[]): string {
  const columns: Record<string, (run: RunSummary) => string> = {
    ID: ({ id }) => id,
    WORKFLOW: ({ workflow }) => workflow,
    STATE: stateCell,
    ...(runs.some(({ tenant }) => tenant) && { TENANT: ({ tenant = "" }) => tenant }),
    ...(runs.some(({ tags }) => tags) && { TAGS: ({ tags = {} }) => formatTags(tags) }),
    STARTED: ({ createdAt }) => `${createdAt.toISOString().slice(0, 19)}Z`,
    TOOK: ({ createdAt, endedAt }) =>
      endedAt ? formatDuration(Math.max(0, endedAt.getTime() - createdAt.getTime())) : "",
    ERROR: errorCell,
  };
  return table([Object.keys(columns), ...runs.map((run) => Object.values(columns).map((cell) => cell(run)))]);
}

const holdTexts = { time: "waits for its time", debounce: "waits for its debounce", turn: "waits for its turn" };

function stateCell({ state, hold }: RunSummary): string {
  return hold ? `${state} (${holdTexts[hold]})` : state;
}

function errorCell({ error, onFailureError }: RunSummary): string {
  return summarizeFailure(error && { ...error, message: error.message.slice(0, 60) }, !!onFailureError);
}

function formatTags(tags: Record<string, string>): string {
  return Object.entries(tags)
    .map((tag) => tag.join("="))
    .join(" ");
}
