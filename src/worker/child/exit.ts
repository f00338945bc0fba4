// Ends a worker the way a Node program ends, so that loggers and metrics clients can write what they have buffered.
// `main.ts` calls this when the node tells the worker to exit. All the waiting here takes at most `exitGraceMs`.
import { setTimeout as sleep } from "node:timers/promises";
import { exitGraceMs } from "../deadlines.ts";

/**
 * How long Node gets to exit by itself. A longer time lets more timers fire, but delays every worker that keeps a timer
 * or a connection open.
 */
const naturalEndMs = 100;
const pollMs = 5;

/**
 * The caller's own pipes must no longer keep the process alive. If nothing else is open, Node ends the process by
 * itself during one of the waits here, with `beforeExit` and `exit`. A connection pool or an interval would keep the
 * process alive for ever. In that case this function emits `beforeExit` and SIGTERM itself, waits for the work that
 * their listeners start, and exits. `ownSignalListener` is the worker's listener that ignores SIGTERM, which is removed
 * first.
 */
export async function exitNormally(ownSignalListener: () => void): Promise<void> {
  const deadline = performance.now() + exitGraceMs;
  const waitWhile = async (isBusy: () => boolean): Promise<void> => {
    do await sleep(pollMs, undefined, { ref: false });
    while (isBusy() && performance.now() < deadline);
  };
  let hasEndedNaturally = false;
  process.once("beforeExit", () => (hasEndedNaturally = true));
  await sleep(naturalEndMs, undefined, { ref: false });
  await waitWhile(hasPendingIo);

  // Node has already emitted `beforeExit`, so only the work of its listeners keeps the process alive.
  if (hasEndedNaturally) await waitWhile(() => true);
  const before = process.getActiveResourcesInfo();
  if (!hasEndedNaturally) process.emit("beforeExit", 0);
  await waitWhile(() => hasPendingIo() || hasNewResources(before));
  process.off("SIGTERM", ownSignalListener).emit("SIGTERM", "SIGTERM");
  await waitWhile(() => hasPendingIo() || hasNewResources(before));
  process.exit();
}

/** Whether a write, a connect or another request to the system is under way. */
function hasPendingIo(): boolean {
  return process.getActiveResourcesInfo().some((type) => /Req|WriteWrap|ConnectWrap|ShutdownWrap/.test(type));
}

/** Whether more timers, sockets or other resources of some type are active than in the list `before`. */
function hasNewResources(before: string[]): boolean {
  const now = process.getActiveResourcesInfo();
  const count = (types: string[], type: string): number => types.filter((other) => other === type).length;
  return now.some((type) => count(now, type) > count(before, type));
}
