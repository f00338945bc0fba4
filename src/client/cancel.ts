// Cancels runs, for the library, the command line and the API. Only a navigator changes a run, so a cancel is stored as
// an event, and the caller then waits until a navigator has read it.
import { setTimeout as sleep } from "node:timers/promises";
import { mentionsNewerVersion } from "../runs/navigator/newer-version.ts";
import { isFinished, unfinishedStates, type RunRecord } from "../store/records.ts";
import { inputColumns } from "../store/row-codec.ts";
import type { Store } from "../store/store.ts";
import { ConflictError } from "../values/errors.ts";
import { describeState, findRun, runPages } from "./find-runs.ts";
import { isServed } from "./members.ts";

const pollMs = 10;

/** Stores a cancel for each run that is unfinished, and returns the number of those runs. */
export async function cancelRuns(store: Store, records: readonly RunRecord[]): Promise<number> {
  const ids = records.map(({ id }) => id);
  return (await store.runs.postEvent(ids, { type: "cancel" }, unfinishedStates)).length;
}

/** Cancelling a run twice does no harm. */
export async function cancelRun(store: Store, record: RunRecord): Promise<void> {
  if (await cancelRuns(store, [record])) return;
  const latest = await findRun(store, record.id);
  if (latest.state !== "cancelled") throw new ConflictError(`${describeState(latest)}, so there is nothing to cancel`);
}

/**
 * Cancels the unfinished runs of a group, which is the runs that were started together under one id. Waits as
 * `waitForCancel` does, and returns the number of those runs.
 */
export async function cancelGroup(store: Store, group: string): Promise<number> {
  let count = 0;
  for await (const page of runPages(store, { group, unfinished: true })) {
    await cancelRuns(store, page);
    await waitForCancel(store, page);
    count += page.length;
  }
  return count;
}

/**
 * Waits until a navigator has read the cancel of each run. The runs must share a pool. If no node serves the pool, this
 * process acts as their navigator, and takes them as far as they can go without running a task.
 */
export async function waitForCancel(store: Store, records: readonly RunRecord[], signal?: AbortSignal): Promise<void> {
  const { pool } = records[0]!;
  const readUnfinished = async (): Promise<RunRecord[]> =>
    (await store.runs.get(records.map(({ id }) => id))).filter(({ state }) => !isFinished(state));
  for (; ; await sleep(pollMs)) {
    signal?.throwIfAborted();
    records = (await readUnfinished()).filter(({ state }) => state !== "cancelling");
    // Only the first run that still waits is checked, which saves two queries for each of the others.
    while (records[0] && !(await isCancelDue(store, records[0]))) records = records.slice(1);
    if (records.length === 0) return;
    if (await isServed(store, pool)) continue;
    const { navigateUnserved } = await import("./navigate-unserved.ts");
    return navigateUnserved(store, pool, async () => (signal?.throwIfAborted(), (await readUnfinished()).length === 0));
  }
}

/**
 * Whether the run has an unread cancel event that a navigator can handle. The run's state is not enough to decide this,
 * because someone may have retried the run after the cancel. A run that was set aside (quarantined) because it needs a
 * newer version of Flyball keeps its cancel event until such a node joins.
 */
async function isCancelDue({ history }: Store, { key }: RunRecord): Promise<boolean> {
  const hasCancel = (await history.events(key, { types: ["cancel"], steps: [inputColumns.step] })).length > 0;
  return hasCancel && !mentionsNewerVersion((await history.quarantineReason(key)) ?? "");
}
