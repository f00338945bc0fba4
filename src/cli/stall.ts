import { setTimeout as sleep } from "node:timers/promises";
import type { ClientEngine } from "../client/engine.ts";
import type { FinishedRun } from "../client/run-waiter.ts";
import { whyWaiting, type WaitReason } from "../client/why.ts";
import type { Node } from "../node/node.ts";
import { isFinished, unfinishedStates } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { notice } from "./terminal.ts";

const noticesMax = 50;

function needsPerson({ kind }: WaitReason): boolean {
  return kind === "in-doubt" || kind === "unserved";
}

/** A limit may be held from another pool, and then opens by itself. */
function isStalled(reasons: readonly WaitReason[]): boolean {
  return reasons.some(needsPerson) && !reasons.some(({ kind }) => kind === "limit");
}

/**
 * Says what the runs wait for whenever this node falls idle. Resolves if nothing can happen until a person acts: a task
 * is in doubt, or the file no longer has it.
 */
export async function watchForStall(store: Store, node: Node, pool: number, signal: AbortSignal): Promise<void> {
  const reported = new Set<string>();
  let stalledChecks = 0;
  while (await sleep(300, true, { signal }).catch(() => false)) {
    if (node.hasWork) {
      stalledChecks = 0;
      continue;
    }
    const { events, running, timers } = await store.history.poolCounts(pool);
    if (events + running > 0 || signal.aborted) continue;
    const records = await store.history.runs({ pool, states: unfinishedStates, roots: true }, 20);
    const reasons = (await Promise.all(records.map((record) => whyWaiting(store, record)))).flat();
    // A node may be between two steps, so it takes two looks to be sure.
    stalledChecks = timers === 0 && isStalled(reasons) ? stalledChecks + 1 : 0;
    if (stalledChecks > 1) return;
    for (const reason of reasons) {
      const key = `${reason.kind} ${reason.task}`;
      // What ends the command is told with its result.
      const shouldReport = needsPerson(reason)
        ? stalledChecks === 0
        : ["signal", "sleep", "limit"].includes(reason.kind);
      if (!shouldReport || reported.has(key) || reported.size >= noticesMax) continue;
      reported.add(key);
      notice(reason.text);
    }
    if (stalledChecks === 0) await sleep(1000, undefined, { signal }).catch(() => {});
  }
  // The command is over, and nothing was stuck.
  await new Promise(() => {});
}

/** Waits for a run, or gives the reason why it cannot finish once all is stuck. */
export function waitUnlessStalled(
  stalled: Promise<void>,
  { waiter, store }: ClientEngine,
): (id: string) => Promise<FinishedRun | string> {
  const stallMarker = Symbol();
  stalled.then(
    () => waiter.failAll(stallMarker),
    (error: unknown) => waiter.failAll(error),
  );
  return (id) =>
    waiter.wait(id).catch(async (error: unknown) => {
      if (error !== stallMarker) throw error;
      const [record] = await store.runs.get([id]);
      return isFinished(record!.state)
        ? record!
        : (await whyWaiting(store, record!)).map(({ text }) => text).join("\n");
    });
}
