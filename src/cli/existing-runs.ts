// Tells the user when an id leads to runs that exist already: that a stored result is not computed again, and that the
// code has changed since. `flyball run`, `start` and `retry` call this.
import { findCodeChange } from "../client/code-change.ts";
import { itemId } from "../client/run-starter.ts";
import { finishedStates, isFinished, type RunRecord } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { plural } from "../values/units.ts";
import { describeCodeChange } from "../workflow/code-change.ts";
import { notice } from "./terminal.ts";

export interface ExistingRuns {
  id: string;
  /** The run with the id, or the first of those that `--inputs` made. */
  first: RunRecord;
  finished: number;
}

/** To be called before any run is stored under the id. */
export async function findExistingRuns(store: Store, id: string): Promise<ExistingRuns | undefined> {
  const records = await store.runs.get([id, itemId(id, 0)]);
  const single = records.find((record) => record.id === id);
  if (single) return { id, first: single, finished: Number(isFinished(single.state)) };
  if (!records[0]) return undefined;
  const counts = await store.history.runCounts({ group: id });
  return { id, first: records[0], finished: finishedStates.reduce((sum, state) => sum + (counts[state] ?? 0), 0) };
}

/** `count` is how many runs the id stands for now, unless that is a single run. */
export function warnOfExistingRuns(
  { id, first, finished }: ExistingRuns,
  count: number | undefined,
  currentCode: string | undefined,
): void {
  const isFinal = finished >= (count ?? 1);
  if (isFinal) notice(`${id} has finished already, so nothing ran; its result is the stored one`);
  else if (finished > 0)
    notice(`${plural(finished, "run")} of ${id} had finished already; their results are the stored ones`);
  const change = describeCodeChange(`the run ${id}`, first, currentCode, isFinal && first.state === "completed");
  if (change) notice(change);
}

export async function warnOfCodeChange(store: Store, record: RunRecord): Promise<void> {
  const change = await findCodeChange(store, record);
  if (change) notice(change);
}
