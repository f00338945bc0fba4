// Ends a worker the way a Node program ends, so that loggers and clients of metrics can write what they have buffered.
// The worker calls this when its node has no more use for it.
import { setTimeout as sleep } from "node:timers/promises";
import { exitGraceMs } from "../deadlines.ts";

/** A timer that is due this soon still fires. Every run of a workflow that keeps a timer or a pool open waits this long. */
const naturalEndMs = 100;
const pollMs = 5;

/**
 * The caller has released its own handles. If nothing else is open, Node ends the process by itself during one of the
 * waits here, with `beforeExit` and `exit`. A pool or an interval would keep the process alive for ever, so it then gets
 * `beforeExit` and SIGTERM, and exits once the work that those started is done.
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

  // Node has called the hooks, and what keeps the process alive is their work.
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

function hasNewResources(before: string[]): boolean {
  const now = process.getActiveResourcesInfo();
  const count = (types: string[], type: string): number => types.filter((other) => other === type).length;
  return now.some((type) => count(now, type) > count(before, type));
}
