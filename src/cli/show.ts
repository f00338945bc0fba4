import { describeFailure } from "../client/errors.ts";
import { countRuns, readStatus, summarizeRun, type TaskStatus } from "../client/status.ts";
import { whyWaiting } from "../client/why.ts";
import type { RunFilter } from "../store/history.ts";
import type { Store } from "../store/store.ts";
import { decode } from "../values/codec.ts";
import { toJson } from "../values/json.ts";
import { formatCount, formatDuration } from "../values/units.ts";
import { describeCode } from "../workflow/code-change.ts";
import { openExistingStore, isStream, resolveId } from "./lookup.ts";
import type { CommonOptions } from "./options.ts";
import { showStream } from "./stream-inspect.ts";
import { print, printJson, sanitize, table, formatCounts } from "./terminal.ts";

const previewChars = 2000;

function preview(value: unknown): string {
  const json = toJson(value);
  return json.length > previewChars ? `${json.slice(0, previewChars)}… (--json gives all of it)` : json;
}

function taskRow({ name, state, attempt, durationMs, parts, undo, error }: TaskStatus): string[] {
  const { total, ...counts } = parts ?? {};
  const notes = [
    parts && `${formatCounts(counts) || "none"} of ${formatCount(total!)}`,
    undo && `undo ${undo}`,
    error && `${parts ? `${error.task}: ` : ""}${error.message.slice(0, 100)}`,
  ];
  return [
    name,
    state,
    attempt ? String(attempt) : "",
    durationMs === undefined ? "" : formatDuration(durationMs),
    notes.filter(Boolean).join("; "),
  ];
}

/** `flyball show`. */
export async function show(id: string, options: CommonOptions): Promise<number> {
  const store = await openExistingStore(options);
  if (await isStream(store, id)) return showStream(store, id, options);
  const found = await resolveId(store, id);
  if ("group" in found) return showGroup(store, id, found.group, options);
  const { record } = found;
  const status = await readStatus(store, record);
  const input = decode(await store.runs.givenInput(record.key));
  const output = record.state === "completed" ? (decode(await store.runs.output(record.key)) ?? null) : undefined;
  const waitingFor = (await whyWaiting(store, record)).map(({ text }) => text);
  if (options.json) return printJson({ ...status, input, output, waitingFor }).then(() => 0);

  const { workflow, version, state, createdAt, endedAt, error, undoError, parent, tasks } = status;
  const took = endedAt ? `, took ${formatDuration(endedAt.getTime() - createdAt.getTime())}` : "";
  const lines = [
    `Run ${id} of "${workflow}"${version ? ` version ${version}` : ""}${parent ? `, called by ${parent}` : ""}: ${state}`,
    `Started ${createdAt.toISOString()}${took}`,
    describeCode(status),
    `Input: ${preview(input)}`,
    output !== undefined && `Output: ${preview(output)}`,
    tasks.length > 0 && `\n${table([["TASK", "STATE", "ATTEMPT", "TOOK", ""], ...tasks.map(taskRow)])}`,
    error && `\n${describeFailure(error, "Task")}`,
    error?.stack,
    undoError && `\n${describeFailure(undoError, "The undo of")}`,
    undoError?.stack,
    waitingFor.length > 0 && `\nWaiting:\n${waitingFor.map((text) => `- ${text}`).join("\n")}`,
  ];
  await print(sanitize(lines.filter(Boolean).join("\n")));
  return 0;
}

async function showGroup(store: Store, id: string, group: RunFilter, { json }: CommonOptions): Promise<number> {
  const counts = await countRuns(store, group);
  const problemRuns = (await store.history.runs({ ...group, states: ["failed", "in-doubt"] }, 20)).map(summarizeRun);
  if (json) return printJson({ id, counts, troubled: problemRuns }).then(() => 0);
  const lines = problemRuns.map(
    (run) => `${run.id}: ${run.error ? describeFailure(run.error).split("\n")[0] : run.state}`,
  );
  await print(sanitize([`Runs ${id}/…: ${formatCounts(counts)}`, ...lines].join("\n")));
  return 0;
}
