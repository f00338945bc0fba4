// `flyball show`: prints a run with its tasks, a stream with its plan, or the counts of runs started together.
import { describeFailure } from "../client/errors.ts";
import type { RunSummary, TaskStatus } from "../client/status.ts";
import { noRetryNote } from "../values/failure.ts";
import { toJson } from "../values/json.ts";
import { formatCount, formatDuration } from "../values/units.ts";
import { describeCode } from "../workflow/code-change.ts";
import { describeProgress } from "../values/progress.ts";
import { openExisting } from "./open-client.ts";
import type { CommonOptions } from "./options.ts";
import { streamText } from "./stream-text.ts";
import { formatCounts, printJson, printReport, table } from "./terminal.ts";

const previewChars = 2000;

function preview(value: unknown): string {
  const json = toJson(value);
  return json.length > previewChars ? `${json.slice(0, previewChars)}… (--json gives all of it)` : json;
}

/** For a map, `parts` counts its parts in each state. `undo` is the state of the task's undo. */
function taskRow({ name, state, attempt, durationMs, parts, undo, error, progress }: TaskStatus): string[] {
  const { total, ...counts } = parts ?? {};
  const notes = [
    parts && `${formatCounts(counts) || "none"} of ${formatCount(total!)}`,
    progress && `${progress.task === name ? "" : `${progress.task}: `}${describeProgress(progress)}`,
    undo && `undo ${undo}`,
    error && `${parts ? `${error.task}: ` : ""}${error.message.slice(0, 100)}${noRetryNote(error)}`,
  ];
  const took = durationMs === undefined ? "" : formatDuration(durationMs);
  return [name, state, attempt ? String(attempt) : "", took, notes.filter(Boolean).join("; ")];
}

function failureLine({ id, state, error }: RunSummary): string {
  return `${id}: ${error ? describeFailure(error).split("\n")[0] : state}`;
}

export async function show(id: string, options: CommonOptions): Promise<void> {
  const client = await openExisting(options);
  if (await client.isStream(id)) {
    const { graph: _, ...stream } = await client.readStream(id);
    return printReport(options, stream, streamText(stream));
  }
  const record = await client.resolveId(id);
  if (!record) {
    // The id names a group: the runs that were started together as `ID/0`, `ID/1` and so on. `troubled` lists the
    // latest of them that have failed or are in doubt.
    const { counts, troubled } = await client.readGroup(id);
    const lines = [`Runs ${id}/…: ${formatCounts(counts)}`, ...troubled.map(failureLine)];
    return printReport(options, { id, counts, troubled }, lines.join("\n"));
  }
  const run = await client.readRunReport(record);
  // With --json the text is not built, because that would encode a large input and output a second time.
  if (options.json) return printJson(run);
  const { workflow, version, state, createdAt, endedAt, error, undoError, parent, tasks, output, waitingFor } = run;
  const took = endedAt ? `, took ${formatDuration(endedAt.getTime() - createdAt.getTime())}` : "";
  const lines = [
    `Run ${id} of "${workflow}"${version ? ` version ${version}` : ""}${parent ? `, called by ${parent}` : ""}: ${state}`,
    `Started ${createdAt.toISOString()}${took}`,
    // This line identifies the version of the workflow's code that the run has used.
    describeCode(run),
    `Input: ${preview(run.input)}`,
    output !== undefined && `Output: ${preview(output)}`,
    tasks.length > 0 && `\n${table([["TASK", "STATE", "ATTEMPT", "TOOK", ""], ...tasks.map(taskRow)])}`,
    error && `\n${describeFailure(error, "Task")}`,
    error?.stack,
    undoError && `\n${describeFailure(undoError, "The undo of")}`,
    undoError?.stack,
    waitingFor.length > 0 && `\nWhat it waits for:\n${waitingFor.map((text) => `- ${text}`).join("\n")}`,
  ];
  return printReport(options, run, lines.filter(Boolean).join("\n"));
}
