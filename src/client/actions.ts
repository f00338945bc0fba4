import { setTimeout as sleep } from "node:timers/promises";
import { Node } from "../node/node.ts";
import { isFinished, type RunRecord, type RunState } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { InputError } from "../values/errors.ts";
import { mentionsNewerVersion } from "../runs/navigator/newer-version.ts";
import { liveMembers } from "./members.ts";

// Finding and cancelling runs. Like a retry or a signal, a cancel is an event for the run's navigator, which alone changes
// a run.

export const forward: RunState[] = ["running", "in-doubt", "retrying"];

export async function findRun(store: Store, id: string): Promise<RunRecord> {
  const [record] = await store.runs.get([id]);
  if (!record) throw new InputError(`there is no run ${id} in ${store.location}`);
  return record;
}

export function already({ id, state }: RunRecord): string {
  if (isFinished(state)) return `the run ${id} ${state === "cancelled" ? "was" : "has"} ${state}`;
  return `the run ${id} is ${state === "retrying" ? "running" : state}`;
}

/** Passes over those that cannot be cancelled, and says how many could. */
export function cancelAll(store: Store, records: readonly RunRecord[]): Promise<number> {
  return store.runs.post(
    records.map(({ id }) => id),
    { type: "cancel" },
    [...forward, "failing", "cancelling"],
  );
}

/** Cancelling twice does no harm. */
export async function cancel(store: Store, record: RunRecord): Promise<void> {
  if (await cancelAll(store, [record])) return;
  const now = await findRun(store, record.id);
  if (now.state !== "cancelled") throw new InputError(`${already(now)}, so there is nothing to cancel`);
}

/**
 * Waits until the runs have heard of their cancel. If no node serves their pool, this process stands in as one that
 * runs no task, for as long as it takes to end all that can end without one.
 */
export async function seeCancelled(store: Store, records: readonly RunRecord[]): Promise<void> {
  const { pool } = records[0]!;
  let standIn: Node | undefined;
  try {
    // `calm` counts the looks in a row at which the stand-in had nothing left to do.
    for (let ids = records.map(({ id }) => id), calm = 0; ids.length > 0 && calm < 3; await sleep(10)) {
      const unheard = (await store.runs.get(ids)).filter(
        ({ state }) => !isFinished(state) && (standIn || state !== "cancelling"),
      );
      ids = unheard.map(({ id }) => id);
      // One that someone has retried since may look as if it had not heard.
      if (!standIn && ids[0] && !(await store.history.events(unheard[0]!.key)).some(({ type }) => type === "cancel"))
        ids.shift();
      // A run that waits for a newer node keeps its cancel until then.
      else if (ids[0] && mentionsNewerVersion((await store.history.fault(unheard[0]!.key)) ?? "")) ids.shift();
      if (ids.length === 0) return;
      const view = await store.cluster.view(pool);
      const live = liveMembers(view, pool).length;
      if (live === 0) standIn ??= await Node.start({ store, pool, notice: () => {} });
      if (!standIn) continue;
      await Promise.race([standIn.done, sleep(10)]);
      // What is left then is undos, which wait for a node with the code.
      const healed = view.members.filter((member) => member.pool === pool).length === live;
      const heard = unheard.every(({ state }) => state === "cancelling");
      calm = healed && heard && (await store.history.sizes(pool)).events === 0 ? calm + 1 : 0;
    }
  } finally {
    await standIn?.stop();
  }
}
