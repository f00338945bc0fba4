// Adds up what the simulated tasks of one name use, and reports it as a real worker's `UsageMeter` does. Each end and
// each sample reports what is new since the last sample. A sample takes constant time, however many tasks are running.
import type { TaskUsage } from "../../src/worker/protocol.ts";
import type { Attempt } from "./attempts.ts";
import { costs } from "./costs.ts";
import type { TaskGroup } from "./workloads.ts";

/** The sum of the time that some tasks have spent since the last sample, on any clock that they share. */
class UnreportedTime {
  count = 0;
  sampledAt = -Infinity;
  #startSum = 0;

  start(now: number): void {
    this.count++;
    this.#startSum += now;
  }

  /** Returns the unreported time of a task that has ended. */
  end(startedAt: number, now: number): number {
    const from = Math.max(startedAt, this.sampledAt);
    this.#startSum = --this.count === 0 ? 0 : this.#startSum - from;
    return now - from;
  }

  sample(now: number): number {
    const ms = Math.max(0, this.count * now - this.#startSum);
    this.#startSum = this.count * now;
    this.sampledAt = now;
    return ms;
  }
}

/** How late a timer usually fires in a worker that is not busy. */
const lagMs = 0.5;

export class GroupMeter {
  readonly bytesEach: number;
  /** The time on the thread for each task that does not compute there. */
  readonly threadMsEach: number;
  /** The tasks that hold their memory now, the most that ever did, and those of them that the last sample saw. */
  holdingCount = 0;
  holdingPeak = 0;
  sampledHoldingCount = 0;
  readonly #group: TaskGroup;
  readonly #active = new UnreportedTime();
  readonly #offThread = new UnreportedTime();
  #unreportedStarts = 0;
  #usage: TaskUsage | undefined;

  constructor(group: TaskGroup) {
    this.#group = group;
    this.bytesEach = group.bytes ?? (group.work === "noop" ? 0 : costs.taskBytes);
    this.threadMsEach = group.opensConnections ? costs.callMs : group.work === "noop" ? costs.noopMs : costs.waitMs;
  }

  /** A task that computes on the thread blocks it, so no sample sees that task. */
  recordBegin(attempt: Attempt): void {
    if (attempt.work === "thread") return;
    this.#active.start(attempt.beganAt);
    this.#unreportedStarts++;
  }

  recordGrowth(): void {
    if (++this.holdingCount > this.holdingPeak) this.holdingPeak = this.holdingCount;
  }

  recordOffThreadStart(progressMs: number): void {
    this.#offThread.start(progressMs);
  }

  recordOffThreadEnd(attempt: Attempt, progressMs: number): void {
    const usage = this.#report;
    usage.offThreadMs = usage.offThreadMs! + this.#offThread.end(attempt.computedFrom, progressMs);
  }

  /** A worker that is killed reports nothing. */
  recordEnd(attempt: Attempt, now: number, isThreadFull: boolean): void {
    const isOnThread = attempt.work === "thread";
    const ms = isOnThread ? now - attempt.beganAt : this.#active.end(attempt.beganAt, now);
    const isSampled = !isOnThread && attempt.beganAt <= this.#active.sampledAt;
    if (!isOnThread && !isSampled) this.#unreportedStarts--;
    const hasGrown = attempt.grewAt <= now;
    if (hasGrown) this.holdingCount--;
    if (isSampled && attempt.grewAt <= this.#active.sampledAt && this.sampledHoldingCount > 0)
      this.sampledHoldingCount--;
    if (attempt.outcome.kind === "crashed" || attempt.outcome.kind === "lost") return;

    const usage = this.#report;
    const threadMs = isOnThread ? ms : isSampled ? 0 : this.threadMsEach;
    usage.activeMs += Math.max(ms, threadMs);
    usage.threadMs += threadMs;
    usage.endedCount++;
    if (isThreadFull) usage.isThreadFull = true;
    const hasSucceeded = attempt.outcome.kind === "done";
    if (!hasSucceeded) usage.failedCount = (usage.failedCount ?? 0) + 1;
    if (!hasGrown || this.bytesEach === 0) return;
    if (hasSucceeded) usage.peakBytesSum = (usage.peakBytesSum ?? 0) + this.bytesEach;
    if (hasSucceeded || !isSampled) usage.peakBytesMax = this.bytesEach;
  }

  /** Returns whether any task is running. */
  sample(now: number, progressMs: number): boolean {
    if (this.#active.count === 0) return false;
    const usage = this.#report;
    const threadMs = this.#unreportedStarts * this.threadMsEach;
    usage.activeMs += Math.max(threadMs, this.#active.sample(now));
    usage.threadMs += threadMs;
    usage.lagMs = lagMs;
    if (usage.offThreadMs !== undefined) usage.offThreadMs += this.#offThread.sample(progressMs);
    if (this.holdingCount > this.sampledHoldingCount && this.bytesEach > 0) usage.peakBytesMax = this.bytesEach;
    this.#unreportedStarts = 0;
    this.sampledHoldingCount = this.holdingCount;
    return true;
  }

  takeUsage(): TaskUsage | undefined {
    const usage = this.#usage;
    this.#usage = undefined;
    return usage;
  }

  get #report(): TaskUsage {
    const { name, work, via, method, opensConnections } = this.#group;
    return (this.#usage ??= {
      signature: name,
      activeMs: 0,
      threadMs: 0,
      endedCount: 0,
      failedCount: undefined,
      offThreadMs: work === "pool" || work === "process" ? 0 : undefined,
      peakBytesSum: undefined,
      peakBytesMax: undefined,
      opensConnections: opensConnections || undefined,
      writesTo: method === "POST" && !via ? destinationOf(0) : undefined,
      isThreadFull: undefined,
      lagMs: undefined,
    });
  }
}

/** The origin of a group's first or second service. */
export function destinationOf(service: number): string {
  return service === 0 ? "https://first.example" : "https://second.example";
}
