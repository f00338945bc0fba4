import { setTimeout as sleep } from "node:timers/promises";
import type { Client } from "../client/client.ts";
import type { Ended } from "../client/waiter.ts";
import { whyWaiting, type Reason } from "../client/why.ts";
import type { Node } from "../node/node.ts";
import { isFinished, unfinishedStates } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { notice } from "./terminal.ts";

const toldMax = 50;

function needsPerson({ kind }: Reason): boolean {
  return kind === "in-doubt" || kind === "unserved";
}

/** A limit may be held from another pool, and then opens by itself. */
function isStuck(reasons: readonly Reason[]): boolean {
  return reasons.some(needsPerson) && !reasons.some(({ kind }) => kind === "limit");
}

/**
 * Says what the runs wait for whenever this node falls idle. Resolves if nothing can happen until a person acts: a task
 * is in doubt, or the file no longer has it.
 */
export async function watchForStall(store: Store, node: Node, pool: number, signal: AbortSignal): Promise<void> {
  const told = new Set<string>();
  let strikes = 0;
  while (await sleep(300, true, { signal }).catch(() => false)) {
    if (node.hasWork) {
      strikes = 0;
      continue;
    }
    const { events, running, timers } = await store.history.sizes(pool);
    if (events + running > 0 || signal.aborted) continue;
    const records = await store.history.runs({ pool, states: unfinishedStates, roots: true }, 20);
    const reasons = (await Promise.all(records.map((record) => whyWaiting(store, record)))).flat();
    // A node may be between two steps, so it takes two looks to be sure.
    strikes = timers === 0 && isStuck(reasons) ? strikes + 1 : 0;
    if (strikes > 1) return;
    for (const reason of reasons) {
      const key = `${reason.kind} ${reason.task}`;
      // What ends the command is told with its result.
      const worthTelling = needsPerson(reason) ? strikes === 0 : ["signal", "sleep", "limit"].includes(reason.kind);
      if (!worthTelling || told.has(key) || told.size >= toldMax) continue;
      told.add(key);
      notice(reason.text);
    }
    if (strikes === 0) await sleep(1000, undefined, { signal }).catch(() => {});
  }
  // The command is over, and nothing was stuck.
  await new Promise(() => {});
}

/** Waits for a run, or gives the reason why it cannot finish once all is stuck. */
export function waitUnless(stuck: Promise<void>, { waiter, store }: Client): (id: string) => Promise<Ended | string> {
  const givenUp = Symbol();
  stuck.then(
    () => waiter.fail(givenUp),
    (error: unknown) => waiter.fail(error),
  );
  return (id) =>
    waiter.wait(id).catch(async (error: unknown) => {
      if (error !== givenUp) throw error;
      const [record] = await store.runs.get([id]);
      return isFinished(record!.state)
        ? record!
        : (await whyWaiting(store, record!)).map(({ text }) => text).join("\n");
    });
}
