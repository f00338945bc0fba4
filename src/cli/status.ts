import { existsSync } from "node:fs";
import { readOverview, type Overview } from "../client/overview.ts";
import { shellQuote } from "../client/shell-quote.ts";
import { listStreams, type StreamSummary } from "../client/stored-streams.ts";
import { attentionLabels, formatRunCount, type Attention, type RunList } from "../controller/attention.ts";
import { countMax } from "../store/history.ts";
import { defaultStore, storeLocation } from "../store/location.ts";
import { finishedStates, unfinishedStates } from "../store/records.ts";
import { openStore, type Store } from "../store/store.ts";
import { formatCappedCount, formatDuration, plural } from "../values/units.ts";
import { checkOneOf } from "../workflow/options.ts";
import { matchesFlags, type FilterFlags } from "./lookup.ts";
import { parseCount, type CommonOptions } from "./options.ts";
import { streamsTable } from "./stream-text.ts";
import { print, printJson, notice, sanitize, table, formatCounts } from "./terminal.ts";

const streamsPerPage = 100;

const noRuns = { count: 0, runs: [] };
const emptyOverview: Overview = {
  store: defaultStore,
  nodes: [],
  spaces: { events: 0, timers: 0, waiting: 0, limited: 0, running: 0 },
  attention: { stranded: noRuns, inDoubt: noRuns, owesUndo: noRuns },
  counts: {},
  runs: [],
};

/** `flyball status`. */
export async function status(options: CommonOptions & FilterFlags & { limit: string }): Promise<number> {
  const location = storeLocation(options.store);
  const known = [...unfinishedStates, ...finishedStates].filter((state) => state !== "retrying");
  const state = options.state === undefined ? undefined : checkOneOf(options.state, known, "--state");
  const filter = { states: state && [state], workflow: options.workflow };
  const limit = parseCount(options.limit, "--limit");
  const hasNoStore = location === defaultStore && !existsSync(location);
  const store = hasNoStore ? undefined : await openStore(location, { create: false, notice });
  const overview = store ? await readOverview(store, filter, limit) : emptyOverview;
  const streams = store ? await latestStreams(store, options, limit) : [];
  const parts = [sanitize(`Store: ${overview.store}`), describeNodes(overview), describeRuns(overview)];
  if (streams.length > 0) parts.push(streamsTable(streams));
  parts.push(...describeAttention(overview.attention));
  await (options.json
    ? printJson({ ...overview, attention: withCommands(overview.attention), streams })
    : print(parts.join("\n\n")));
  return 0;
}

async function latestStreams(store: Store, flags: FilterFlags, limit: number): Promise<StreamSummary[]> {
  const found: StreamSummary[] = [];
  let before: number | undefined;
  do {
    const { streams, next } = await listStreams(store, streamsPerPage, before);
    found.push(...streams.filter((stream) => matchesFlags(stream, flags)));
    before = next;
  } while (before !== undefined && found.length < limit);
  return found.slice(0, limit);
}

function whyCommand(id: string): string {
  return `flyball why ${shellQuote(id)}`;
}

function withCommands(attention: Attention): object {
  return Object.fromEntries(
    (Object.entries(attention) as [string, RunList][]).map(([kind, { count, runs }]) => [
      kind,
      { count, runs: runs.map((run) => ({ ...run, command: whyCommand(run.id) })) },
    ]),
  );
}

function describeAttention(attention: Attention): string[] {
  return (Object.keys(attention) as (keyof Attention)[]).flatMap((kind) => {
    const list = attention[kind];
    if (list.count === 0) return [];
    const more = list.count > list.runs.length ? " (raise --limit to list more)" : "";
    const lines = list.runs.map(
      ({ id, workflow, reason }) => `- ${id} (${workflow})${reason ? `: ${reason}` : ""}. See: ${whyCommand(id)}`,
    );
    return sanitize([`Needs a person: ${formatRunCount(list)} ${attentionLabels[kind]}${more}`, ...lines].join("\n"));
  });
}

function describeNodes({ nodes, spaces }: Overview): string {
  const size = (amount: number): string => formatCappedCount(amount, countMax);
  const tasks = `${size(spaces.waiting)} waiting, ${size(spaces.limited)} behind limits, ${size(spaces.running)} running`;
  const sizes = `Events: ${size(spaces.events)} due, ${size(spaces.timers)} timers. Tasks: ${tasks}.`;
  if (nodes.length === 0) return `No node is up.\n${sizes}`;
  const rows = nodes.map((node) => {
    const roles = [
      node.controller && "controller",
      node.shards > 0 && `navigator (${plural(node.shards, "shard")})`,
      node.dispatchers > 0 && plural(node.dispatchers, "dispatcher"),
      node.processors > 0 && plural(node.processors, "processor"),
    ];
    return [
      node.name,
      node.state,
      String(node.slots),
      roles.filter(Boolean).join(", ") || "idle",
      String(node.running),
      node.labels.join(", "),
      node.run ? `run ${node.run}` : node.workflows.join(", "),
    ];
  });
  const problems = nodes.flatMap(({ name, problem }) =>
    problem === undefined ? [] : sanitize(`${name} cannot start workers: ${problem}`),
  );
  const header = ["NODE", "STATE", "SLOTS", "ROLES", "TASKS", "LABELS", "SERVES"];
  return [table([header, ...rows]), ...problems, sizes].join("\n");
}

function describeRuns({ counts, runs }: Overview): string {
  const totals = formatCounts(counts);
  if (runs.length === 0) return totals ? `Runs: ${totals}; none matches.` : "No runs.";
  const rows = runs.map(({ id, workflow, state, createdAt, endedAt, error }) => [
    id,
    workflow,
    state,
    `${createdAt.toISOString().slice(0, 19)}Z`,
    endedAt ? formatDuration(Math.max(0, endedAt.getTime() - createdAt.getTime())) : "",
    error ? `${error.task}: ${error.message.slice(0, 60)}` : "",
  ]);
  return `Runs: ${totals}\n${table([["ID", "WORKFLOW", "STATE", "STARTED", "TOOK", "ERROR"], ...rows])}`;
}
