// Watches the runs of a `flyball run` while its node is idle. It tells the user what they wait for, and notices when
// they cannot go on without a person, so that the command ends and does not hang. submission.ts calls it.
import { setTimeout as sleep } from "node:timers/promises";
import { unfinishedStates } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { stepNameOf } from "../workflow/address.ts";
import { whyWaiting, type WaitReason } from "./why.ts";

const noticesMax = 50;
const noticedKinds: WaitReason["kind"][] = ["signal", "message", "unread", "sleep", "start-time", "pause", "limit"];

export interface StallWatch {
  /** Whether the command's node is running a task, or is about to. */
  hasWork: () => boolean;
  notice: (message: string) => void;
  signal: AbortSignal;
}

/** Whether the task is in doubt, or is "unserved", which means that the workflow file no longer has it. */
function needsPerson({ kind }: WaitReason): boolean {
  return kind === "in-doubt" || kind === "unserved";
}

/** A run that waits for a limit is not stalled, because a task of another pool may hold the permit and release it. */
function isStalled(reasons: readonly WaitReason[]): boolean {
  return reasons.some(needsPerson) && !reasons.some(({ kind }) => kind === "limit");
}

/** Returns true once nothing can happen until a person acts, and false if the signal aborts before that. */
export async function watchForStall(store: Store, pool: number, watch: StallWatch): Promise<boolean> {
  const { hasWork, notice, signal } = watch;
  const reported = new Set<string>();
  let stalledChecks = 0;
  while (await sleep(300, true, { signal }).catch(() => false)) {
    if (hasWork()) {
      stalledChecks = 0;
      continue;
    }
    // These count the pool's events that are due, its running tasks, and its events that are due later.
    const { events, running, timers } = await store.history.poolCounts(pool);
    if (events + running > 0 || signal.aborted) continue;
    // `roots` leaves out child runs, because the reasons of a run include those of its children.
    const records = await store.history.runs({ pool, states: unfinishedStates, roots: true }, 20);
    const reasons = (await Promise.all(records.map((record) => whyWaiting(store, record)))).flat();
    // The node may be between two batches, so only two checks in a row prove a stall.
    stalledChecks = timers === 0 && isStalled(reasons) ? stalledChecks + 1 : 0;
    if (stalledChecks > 1) return true;
    for (const reason of reasons) {
      // A loop's later iterations wait in the same way as its first, so the user is told once for each step.
      const key = `${reason.kind} ${needsPerson(reason) ? reason.task : stepNameOf(reason.task ?? "")}`;
      // A reason that ends the command is printed with the run's result, so it is not reported here.
      const isNews = needsPerson(reason) ? stalledChecks === 0 : noticedKinds.includes(reason.kind);
      if (!isNews || reported.has(key) || reported.size >= noticesMax) continue;
      reported.add(key);
      notice(reason.text);
    }
    if (stalledChecks === 0) await sleep(1000, undefined, { signal }).catch(() => {});
  }
  return false;
}
