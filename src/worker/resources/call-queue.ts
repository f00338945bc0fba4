// The relayed attempts of one signature that wait for a holder, with what the node has measured of such attempts.
import type { WorkerTask } from "../parent/worker-handle.ts";
import type { WorkerProcess } from "../parent/worker-process.ts";
import type { TaskUsage } from "../protocol.ts";
import type { Need, RelayedCall } from "./messages.ts";

export interface Call extends WorkerTask, Pick<RelayedCall, "id" | "exclusive"> {
  /** The worker that has relayed the attempt. */
  origin: WorkerProcess;
  queue: CallQueue;
  arrivedAt: number;
  /** When the attempt's own time began, which is after any wait for a set-up. */
  startedAt?: number;
  isRecalled?: boolean;
}

/** Measurements fade over this long. A shorter time follows changes sooner, but is noisier. */
const memoryMs = 1000;
/** Tasks shorter than this are queued in their holder, because a message for each would leave the holder idle. */
const shortMs = 5;
/** A holder takes a task while its load is below this. A load of 1 keeps its thread, or its Python process, busy. */
const loadMax = { short: 8, other: 0.75 };
/** A thousand tasks that only wait fill a holder too. */
const shareMin = 0.001;

export class CallQueue {
  readonly need: Need;
  /** Oldest first. */
  waiting = new Set<Call>();
  /** Since when a holder has been able to run the tasks. It is undefined while they wait for a set-up. */
  servedSince: number | undefined;
  readonly #isAction: boolean;
  readonly #measured = { activeMs: 0, busyMs: 0, ends: 0 };
  readonly #waited = { ms: 0, at: 0 };

  constructor({ uses, gpu, isAction }: RelayedCall) {
    this.need = { uses, gpu };
    this.#isAction = isAction;
  }

  get oldest(): Call | undefined {
    return this.waiting.values().next().value;
  }

  /** The load that one task puts on its holder. A task counts as computing until it is seen to wait. */
  get share(): number {
    const { activeMs, busyMs } = this.#measured;
    return activeMs > 0 ? Math.min(1, Math.max(shareMin, busyMs / activeMs)) : 1;
  }

  get loadMax(): number {
    const { activeMs, ends } = this.#measured;
    return activeMs < shortMs * ends ? loadMax.short : loadMax.other;
  }

  recordUsage({ activeMs, threadMs, offThreadMs = 0, endedCount, isThreadFull }: TaskUsage): void {
    if (activeMs <= 0) return;
    const busyMs = threadMs + (this.#isAction ? 0 : offThreadMs);
    // Tasks that queue for a full thread seem to wait, and taking more of them would only lengthen that queue.
    const countedMs = isThreadFull && this.#measured.activeMs > 0 ? Math.min(activeMs, busyMs / this.share) : activeMs;
    const kept = Math.exp(-countedMs / memoryMs);
    const measured = this.#measured;
    measured.activeMs = kept * measured.activeMs + countedMs;
    measured.busyMs = kept * measured.busyMs + busyMs;
    measured.ends = kept * measured.ends + endedCount;
  }

  /** Records that a call leaves the queue for a holder. */
  take(call: Call, now: number): void {
    this.waiting.delete(call);
    call.startedAt = this.#waitingSince(call, now);
    this.#waited.ms = this.#recentWaitMs(now) + now - call.startedAt;
    this.#waited.at = now;
  }

  /** How long the tasks have lately waited for busy holders, all together. */
  backlogMs(now: number): number {
    const { oldest } = this;
    return this.#recentWaitMs(now) + (oldest ? now - this.#waitingSince(oldest, now) : 0);
  }

  #waitingSince({ arrivedAt }: Call, now: number): number {
    return Math.max(arrivedAt, this.servedSince ?? now);
  }

  #recentWaitMs(now: number): number {
    return this.#waited.ms * Math.exp((this.#waited.at - now) / memoryMs);
  }
}
