// Decides whether a process died because memory ran out, and raises the memory estimates of its tasks. `Budget` calls
// it. The text of a task's error is no evidence, since it may come from another machine, and neither is a SIGKILL,
// since anyone can send one. The evidence is the kernel's count of its own kills, or V8's abort of a worker.
import { getHeapStatistics } from "node:v8";
import { fullHeapCause } from "../policy/crash.ts";
import type { AttemptResult } from "../workflow/attempt.ts";
import type { TaskLimiter } from "./task-limiter.ts";

/**
 * The kernel's count is read this often, and a rise explains the deaths that are reported within this time. A longer
 * time allows for slower reports, but may blame a kill on the wrong process.
 */
const evidenceMs = 1000;
/** A shell exits with 137 when its program gets SIGKILL. */
const killedPattern = /was killed by SIGKILL|exited with code 137/;

export class OutOfMemoryDetector {
  readonly #countKills: () => number;
  #kills: { count: number; readAt: number; roseAt: number };
  /** By signature, for the deaths that are not yet in the estimates: how many tasks died, and how many ran before. */
  readonly #deaths = new Map<TaskLimiter, { count: number; inFlight: number }>();
  #limitBytes = Infinity;

  /** `countKills` says how many processes the kernel has killed for lack of memory. */
  constructor(countKills: () => number) {
    this.#countKills = countKills;
    this.#kills = { count: countKills(), readAt: -Infinity, roseAt: -Infinity };
  }

  /** Call this before the limiter hears of the end. Returns whether the task's process died for lack of memory. */
  recordEnd(limiter: TaskLimiter, { outcome, ms }: Pick<AttemptResult, "outcome" | "ms">, now: number): boolean {
    if (outcome.kind !== "crashed" && outcome.kind !== "failed") return false;
    const { message } = outcome.error;
    const isHeapFull = outcome.kind === "crashed" && message.includes(fullHeapCause);
    if (isHeapFull) this.#limitBytes = getHeapStatistics().heap_size_limit;
    else if (!killedPattern.test(message) || !this.#hasKernelKilled(now, ms)) return false;
    const { count, inFlight } = this.#deaths.get(limiter) ?? { count: 0, inFlight: limiter.inFlight };
    this.#deaths.set(limiter, { count: count + 1, inFlight });
    return true;
  }

  /**
   * Raises the estimates once for all the tasks that died together. `capacityBytes` is the most that all tasks together
   * could have held.
   */
  update(now: number, capacityBytes: number): void {
    if (now - this.#kills.readAt >= evidenceMs) this.#readKills(now);
    if (this.#deaths.size === 0) return;
    const limitBytes = Math.max(0, Math.min(capacityBytes, this.#limitBytes));
    const deadCount = [...this.#deaths.values()].reduce((sum, { count }) => sum + count, 0);
    for (const [limiter, { inFlight }] of this.#deaths) {
      // A full heap says nothing about the tasks of other workers.
      const sharers = this.#limitBytes < capacityBytes ? deadCount : Math.max(deadCount, inFlight);
      // The memory did not suffice for that many tasks, so it is now divided among half as many.
      limiter.memory.recordOutOfMemory(limitBytes / Math.ceil(sharers / 2));
    }
    this.#deaths.clear();
    this.#limitBytes = Infinity;
  }

  /** A pipeline may end long after one of its programs was killed, so all of the attempt's `ms` count. */
  #hasKernelKilled(now: number, ms: number): boolean {
    // One reading serves all the tasks of a dead worker.
    if (now > this.#kills.readAt + 1) this.#readKills(now);
    return now - this.#kills.roseAt < ms + evidenceMs;
  }

  #readKills(now: number): void {
    const count = this.#countKills();
    const before = this.#kills;
    // A reading fails while no file descriptor is free.
    if (Number.isNaN(count)) return void (before.readAt = now);
    // After an idle time, a rise may be of any age.
    const hasRisen = count > before.count && now - before.readAt < 10 * evidenceMs;
    this.#kills = { count, readAt: now, roseAt: hasRisen ? now : before.roseAt };
  }
}
