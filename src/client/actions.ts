import { setTimeout as sleep } from "node:timers/promises";
import { Node } from "../node/node.ts";
import { isFinished, type RunRecord, type RunState } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { InputError } from "../values/errors.ts";
import { mentionsNewerVersion } from "../runs/navigator/newer-version.ts";
import { liveMembers } from "./members.ts";

// Finding and cancelling runs. Like a retry or a signal, a cancel is an event for the run's navigator, which alone changes
// a run.

export const activeStates: RunState[] = ["running", "in-doubt", "retrying"];

export async function findRun(store: Store, id: string): Promise<RunRecord> {
  const [record] = await store.runs.get([id]);
  if (!record) throw new InputError(`there is no run ${id} in ${store.location}`);
  return record;
}

export function describeState({ id, state }: RunRecord): string {
  if (isFinished(state)) return `the run ${id} ${state === "cancelled" ? "was" : "has"} ${state}`;
  return `the run ${id} is ${state === "retrying" ? "running" : state}`;
}

/** Passes over those that cannot be cancelled, and says how many could. */
export function cancelAll(store: Store, records: readonly RunRecord[]): Promise<number> {
  return store.runs.postEvent(
    records.map(({ id }) => id),
    { type: "cancel" },
    [...activeStates, "failing", "cancelling"],
  );
}

/** Cancelling twice does no harm. */
export async function cancelRun(store: Store, record: RunRecord): Promise<void> {
  if (await cancelAll(store, [record])) return;
  const latest = await findRun(store, record.id);
  if (latest.state !== "cancelled") throw new InputError(`${describeState(latest)}, so there is nothing to cancel`);
}

/**
 * Waits until the runs have heard of their cancel. If no node serves their pool, this process stands in as one that
 * runs no task, for as long as it takes to end all that can end without one.
 */
export async function waitForCancel(store: Store, records: readonly RunRecord[]): Promise<void> {
  const { pool } = records[0]!;
  let temporaryNode: Node | undefined;
  try {
    // `calm` counts the looks in a row at which the stand-in had nothing left to do.
    for (let ids = records.map(({ id }) => id), idlePolls = 0; ids.length > 0 && idlePolls < 3; await sleep(10)) {
      const pending = (await store.runs.get(ids)).filter(
        ({ state }) => !isFinished(state) && (temporaryNode || state !== "cancelling"),
      );
      ids = pending.map(({ id }) => id);
      // One that someone has retried since may look as if it had not heard.
      if (
        !temporaryNode &&
        ids[0] &&
        !(await store.history.events(pending[0]!.key)).some(({ type }) => type === "cancel")
      )
        ids.shift();
      // A run that waits for a newer node keeps its cancel until then.
      else if (ids[0] && mentionsNewerVersion((await store.history.quarantineReason(pending[0]!.key)) ?? ""))
        ids.shift();
      if (ids.length === 0) return;
      const view = await store.cluster.view(pool);
      const liveCount = liveMembers(view, pool).length;
      if (liveCount === 0) temporaryNode ??= await Node.start({ store, pool, notice: () => {} });
      if (!temporaryNode) continue;
      await Promise.race([temporaryNode.done, sleep(10)]);
      // What is left then is undos, which wait for a node with the code.
      const hasNoDeadNodes = view.members.filter((member) => member.pool === pool).length === liveCount;
      const allCancelling = pending.every(({ state }) => state === "cancelling");
      idlePolls =
        hasNoDeadNodes && allCancelling && (await store.history.poolCounts(pool)).events === 0 ? idlePolls + 1 : 0;
    }
  } finally {
    await temporaryNode?.stop();
  }
}
