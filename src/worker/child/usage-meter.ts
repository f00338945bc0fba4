import { canReadProcesses, Descendants, readProcessStat } from "../process-stats.ts";
import type { MemoryTracker } from "./memory-tracker.ts";
import type { TrackedTask } from "./thread-tracker.ts";
import type { TaskUsage } from "../protocol.ts";

export interface MeteredTask extends TrackedTask {
  signature: string;
  /** Its `threadMs` counts from here. */
  meteredAt: number;
  /** What its processes have used, as far as it is booked, and what they hold. */
  processMs?: number;
  processBytes?: number;
  mostBytes?: number;
}

/** Whether the thread is full is judged over this long. */
const crowdingMs = 50;

/** Adds up what the tasks of each signature use, while they run: one that takes minutes shows its kind at once. */
export class UsageMeter {
  /** What running tasks held at the last sample, less those that have ended. */
  heldBytes = 0;
  readonly #footprint: MemoryTracker;
  readonly #usage = new Map<string, TaskUsage>();
  /** The time in flight of tasks that use the thread pool. */
  readonly #pooledMs = new Map<TaskUsage, number>();
  readonly #descendants = new Descendants();
  readonly #held = new WeakMap<MeteredTask, number>();
  #reapedMs = readProcessStat("self")?.reapedMs ?? 0;
  #offThreadMs = offThreadMs();
  #loop = performance.eventLoopUtilization();
  #crowded = false;

  constructor(footprint: MemoryTracker) {
    this.#footprint = footprint;
  }

  sample(tasks: readonly MeteredTask[], now: number, lagMs?: number): void {
    this.#footprint.share(tasks);
    if (canReadProcesses && tasks.some((task) => task.processes)) {
      const uses = this.#descendants.read(true);
      for (const task of tasks) {
        const own = task.processes?.flatMap(({ pid }) => uses.get(pid!) ?? []);
        if (!own) continue;
        task.processBytes = own.reduce((sum, { bytes }) => sum + bytes, 0);
        const cpuMs = own.reduce((sum, use) => sum + use.cpuMs, 0);
        if (cpuMs > (task.processMs ?? 0)) this.#bookProcesses(task, cpuMs);
      }
    }
    this.heldBytes = 0;
    for (const task of tasks) {
      this.#count(task, now).lagMs = lagMs;
      const bytes = task.bytes + (task.processBytes ?? 0);
      if (bytes > 0 || this.#held.has(task)) this.#held.set(task, bytes);
      this.heldBytes += bytes;
    }
  }

  end(task: MeteredTask, now: number): void {
    if (task.pooled) this.#footprint.charge(task);
    // A process that has been waited for leaves its whole time with its parent. Reading that takes a spare descriptor.
    const reapedMs = task.processes && readProcessStat("self")?.reapedMs;
    if (reapedMs !== undefined) {
      this.#bookProcesses(task, reapedMs - this.#reapedMs);
      this.#reapedMs = reapedMs;
    }
    const usage = this.#count(task, now);
    usage.ended++;
    if (task.mostBytes) usage.bytes = (usage.bytes ?? 0) + task.mostBytes;
    if (this.heldBytes > 0) this.heldBytes -= this.#held.get(task) ?? 0;
  }

  /** Tasks that were sent as brief have turned out to wait. */
  misjudged(signature: string): void {
    this.#usageOf(signature).misjudged = true;
  }

  take(): TaskUsage[] {
    if (this.#usage.size === 0) return [];
    const before = this.#offThreadMs;
    this.#offThreadMs = offThreadMs();
    const pooledMs = [...this.#pooledMs.values()].reduce((sum, ms) => sum + ms, 0);
    for (const [usage, ms] of this.#pooledMs)
      usage.elsewhereMs = (usage.elsewhereMs ?? 0) + (Math.max(0, this.#offThreadMs - before) * ms) / pooledMs;
    const { idle, active, utilization } = performance.eventLoopUtilization(this.#loop);
    if (idle + active >= crowdingMs)
      [this.#crowded, this.#loop] = [utilization > 0.95, performance.eventLoopUtilization()];

    const usages = [...this.#usage.values()];
    if (this.#crowded) for (const usage of usages) usage.crowded = true;
    this.#usage.clear();
    this.#pooledMs.clear();
    return usages;
  }

  #count(task: MeteredTask, now: number): TaskUsage {
    const usage = this.#usageOf(task.signature);
    const ms = now - task.meteredAt;
    usage.activeMs += ms;
    usage.threadMs += task.threadMs;
    task.meteredAt = now;
    task.threadMs = 0;
    if (task.calls) usage.calls = true;
    if (task.pooled && ms > 0) this.#pooledMs.set(usage, (this.#pooledMs.get(usage) ?? 0) + ms);
    // Where processes cannot be read, each task that has some counts as one core.
    if (task.processes) usage.elsewhereMs = (usage.elsewhereMs ?? 0) + (canReadProcesses ? 0 : ms);
    const bytes = Math.max(task.peakBytes, task.bytes + (task.processBytes ?? 0), task.mostBytes ?? 0);
    if (bytes > 0) usage.mostBytes = Math.max(usage.mostBytes ?? 0, (task.mostBytes = bytes));
    return usage;
  }

  #bookProcesses(task: MeteredTask, totalMs: number): void {
    const usage = this.#usageOf(task.signature);
    usage.elsewhereMs = (usage.elsewhereMs ?? 0) + totalMs - (task.processMs ?? 0);
    task.processMs = totalMs;
  }

  #usageOf(signature: string): TaskUsage {
    let usage = this.#usage.get(signature);
    if (!usage) this.#usage.set(signature, (usage = { signature, activeMs: 0, threadMs: 0, ended: 0 }));
    return usage;
  }
}

/** The process's CPU time beyond that for which its own thread was at work. */
function offThreadMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000 - performance.eventLoopUtilization().active;
}
