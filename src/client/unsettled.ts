// Lists what only a person can settle in a run and its children, and words the commands that settle it. `why`, `show`, a
// run's status and the error of a failed run all use this list.
import type { RunRecord } from "../space/records.ts";
import type { Space } from "../space/space.ts";
import type { UnsettledRow } from "../space/unsettled.ts";
import { taskLabel, type Graph } from "../workflow/graph.ts";
import { shellWord } from "./shell-word.ts";

export interface Unsettled {
  /** The run that has the task, which may be a child. */
  run: string;
  task: string;
  /**
   * "doubt": an at-most-once task may have had its effect. "owed-undo": a task with an undo may have had its effect, and its
   * run has failed or was cancelled. "undo-in-doubt": an at-most-once undo may have had its effect. "failed-undo": it threw.
   */
  kind: "doubt" | "owed-undo" | "undo-in-doubt" | "failed-undo";
  /** What happened to the last attempt, if that is known. */
  cause?: string;
  /** False if a fallback's value is stored for the task, so that it cannot run again. */
  repeatable: boolean;
}

/** A list stays short enough to show. The rest of it appears as these are settled. */
const most = { tasks: 1000, children: 20 };

export async function listUnsettled(space: Space, record: RunRecord): Promise<Unsettled[]> {
  const graph = await space.runs.graph(record.graph);
  const calls = graph.steps.some(({ child }) => child);
  const list: Unsettled[] = [];
  for (const run of [record, ...(calls ? await space.unsettled.descendants(record.id, most.children) : [])]) {
    if (!run.inDoubt && !run.owesUndo) continue;
    const rows = await space.unsettled.of(run.key, most.tasks - list.length);
    list.push(...unsettledIn(run, await space.runs.graph(run.graph), rows));
  }
  return list;
}

/** The rows are in the order of their tasks, with an undo before its task. */
export function unsettledIn(
  { id: run, owesUndo }: Pick<RunRecord, "id" | "owesUndo">,
  { steps }: Graph,
  rows: readonly UnsettledRow[],
): Unsettled[] {
  const counted = rows.filter(({ state }) => state !== "owed" || owesUndo);
  return counted.flatMap(({ step, part, state, taskState, error }, index): Unsettled[] => {
    const definition = steps[Math.abs(step)]!;
    const before = counted[index - 1];
    // A child's doubt or undo is listed under the child, and a doubt that owes an undo is listed once.
    const ofChild = definition.child && (step > 0 || !definition.undo || (error && "runId" in error));
    if (ofChild || (step > 0 && before?.step === -step && before.part === part)) return [];
    const kind =
      step > 0 ? "doubt" : state === "owed" ? "owed-undo" : state === "doubt" ? "undo-in-doubt" : "failed-undo";
    const repeatable = taskState !== "fallback" && taskState !== "skipped";
    const cause = error?.message.replace(/^it runs at most once, .*? effect: /, "");
    return [{ run, task: taskLabel(definition, part), kind, cause, repeatable }];
  });
}

export function describeUnsettled({ task, kind, cause }: Unsettled): string {
  const because = cause ? ` (${cause.split("\n")[0]})` : "";
  const unknown = `may or may not have had its effect${because}`;
  if (kind === "doubt")
    return `"${task}" waits for a person, since it is in doubt: it runs at most once, and ${unknown}`;
  if (kind === "owed-undo") return `the undo of "${task}" is owed: the task has no result, and ${unknown}`;
  if (kind === "undo-in-doubt")
    return `the undo of "${task}" is owed and in doubt: it runs at most once, and ${unknown}`;
  return `the undo of "${task}" is owed: it failed${because}`;
}

/** The commands that settle it. */
export function choicesFor({ run, task, kind, repeatable }: Unsettled): string {
  const retry = `flyball retry ${shellWord(run)}`;
  const [assume, repeat, dismiss] = ["assume", "repeat", "dismiss"].map(
    (flag) => `${retry} --${flag} ${shellWord(task)}`,
  );
  if (kind === "doubt")
    return `If it did not, run it again: ${repeat}. If it did, give its result: ${assume} --value JSON`;
  if (kind === "undo-in-doubt") return `If it did not, run it again: ${repeat}. If it did: ${dismiss}`;
  if (kind === "failed-undo") return `To try it again: ${retry}. If you have undone the task yourself: ${dismiss}`;
  const again = repeatable ? ` To run it again and then undo it: ${repeat}.` : "";
  return `If it did, give the result to undo: ${assume} --value JSON.${again} If nothing is left to undo: ${dismiss}`;
}

/** The list for a run that has just been seen to fail or to be cancelled. The run may have been pruned since. */
export async function unsettledAtEnd(space: Space, ended: RunRecord | { id: string }): Promise<Unsettled[]> {
  const [record] = "graph" in ended ? [ended] : await space.runs.get([ended.id]);
  return record ? listUnsettled(space, record) : [];
}
