// Reads how many cores and how much memory the machine and the process's cgroup (Linux control group) have free. The
// node's `Budget` uses the figures to admit tasks, and the dispatcher calls `sampleCores` on a timer. Only Linux shows
// which cores are in use.
import { availableParallelism, freemem, totalmem } from "node:os";
import { canReadProcesses, Descendants, readSystemFile, readProcessStat } from "../worker/process-stats.ts";
import { Cgroup, type MemoryReading } from "./cgroup.ts";
import { Neighbours } from "./neighbours.ts";

interface CpuReading {
  at: number;
  idleMs: number;
  /** The CPU time that the cgroup has used. */
  groupMs: number;
}

/** Running totals: the CPU time of this process with all its descendants, and the time for which cores were idle. */
export interface CpuUse {
  cpuMs: number;
  idleMs: number;
}

/**
 * The time between updates of `isSaturated` and of `externalCores`. Shorter reacts sooner, but is noisier, because the
 * system counts in ticks of 10 ms.
 */
const everyMs = { saturation: 200, others: 1000 };

/** The numbers of the cores that this process may run on. */
function allowedCores(): Set<number> {
  const list = /^Cpus_allowed_list:\s*(.*)$/m.exec(readSystemFile("/proc/self/status"))?.[1] ?? "";
  const ranges = list.split(",").map((range) => range.split("-").map(Number) as [number, number?]);
  return new Set(ranges.flatMap(([from, to = from]) => Array.from({ length: to - from + 1 }, (_, at) => from + at)));
}

export class MachineMonitor {
  /** Whether the machine has no idle core. */
  isSaturated = false;
  /** How many of `cores` other programs use. */
  externalCores = 0;
  readonly #cgroup = new Cgroup();
  /** The cores that this process may use. A quota can make it a fraction. */
  readonly cores = Math.min(availableParallelism(), this.#cgroup.cpu()?.cores ?? Infinity);
  readonly #allowed = allowedCores();
  /** Processes with the same value compete for the same cores. */
  readonly coreScope = `${[...this.#allowed].join()} ${this.#cgroup.cpu()?.scope ?? ""}`;
  /** The cgroups whose memory limits apply to this process. */
  readonly memoryScopes = this.#cgroup.memoryScopes;
  readonly neighbours = new Neighbours();
  readonly #descendants = new Descendants();
  #last: CpuReading | undefined;
  /** The reading at the last update of `externalCores`. `ownMs` is the CPU time of this process and its descendants. */
  #lastOwn: (CpuReading & { ownMs: number }) | undefined;

  memory(): MemoryReading {
    const totalBytes = totalmem();
    // On Linux, `freemem` is MemAvailable, which includes what the kernel can reclaim. Other systems count the file
    // cache as used, so assume that at least half of their memory can be freed.
    const freeBytes = process.platform === "linux" ? freemem() : Math.max(freemem(), totalBytes / 2);
    const group = this.#cgroup.memory();
    return group && group.freeBytes < freeBytes ? group : { totalBytes, freeBytes };
  }

  /** How many processes the kernel has killed for lack of memory, or NaN if the system does not say. */
  oomKills(): number {
    return this.#cgroup.oomKills();
  }

  /** Updates `isSaturated` and `externalCores`. Call it often while tasks run. */
  sampleCores(now: number): void {
    if (!canReadProcesses || now - (this.#last?.at ?? -Infinity) < everyMs.saturation) return;
    const idleMs = this.#readIdleMs();
    // Some sandboxes show no figures.
    if (idleMs === 0) return;
    const reading = { at: now, idleMs, groupMs: this.#cgroup.cpu()?.usedMs ?? 0 };
    // Saturated means that less than half a core is idle, or less than a twelfth of the cores on a small machine.
    if (this.#last) this.isSaturated = this.#idleCores(this.#last, reading) < Math.min(0.5, this.cores / 12);
    this.#last = reading;

    const before = this.#lastOwn;
    if (before && now - before.at < everyMs.others) return;
    const ownMs = this.#readOwnMs();
    this.#lastOwn = { ...reading, ownMs };
    if (!before) return;
    // Other programs use the cores that are neither idle nor ours. `externalCores` is a moving average of that.
    const others = this.cores - this.#idleCores(before, reading) - (ownMs - before.ownMs) / (now - before.at);
    this.externalCores += (Math.max(0, others) - this.externalCores) / 2;
  }

  /** Where the system shows neither other processes nor idle cores, this process's own time is all that counts. */
  readCpuUse(): CpuUse {
    const { user, system } = process.cpuUsage();
    const cpuMs = canReadProcesses ? this.#readOwnMs() : (user + system) / 1000;
    return { cpuMs, idleMs: (canReadProcesses && this.#readIdleMs()) || this.cores * performance.now() - cpuMs };
  }

  #readIdleMs(): number {
    // The fourth and fifth numbers of a core's line are its ticks spent idle and waiting for I/O. A tick is 10 ms.
    return [...readSystemFile("/proc/stat").matchAll(/^cpu(\d+) \d+ \d+ \d+ (\d+) (\d+)/gm)]
      .filter(([, core]) => this.#allowed.has(Number(core)))
      .reduce((sum, [, , idle, waiting]) => sum + 10 * (Number(idle) + Number(waiting)), 0);
  }

  #readOwnMs(): number {
    // `reapedCpuMs` is the time of children that have exited. `read(false)` reads the live descendants without their
    // memory.
    const { ownCpuMs, reapedCpuMs } = readProcessStat("self")!;
    return [...this.#descendants.read(false).values()].reduce((sum, { cpuMs }) => sum + cpuMs, ownCpuMs + reapedCpuMs);
  }

  /** The average number of idle cores between two readings, but no more than the cgroup's quota leaves. */
  #idleCores(from: CpuReading, to: CpuReading): number {
    const elapsedMs = to.at - from.at;
    const leftOfQuota = this.cores - (to.groupMs - from.groupMs) / elapsedMs;
    return Math.max(0, Math.min((to.idleMs - from.idleMs) / elapsedMs, leftOfQuota));
  }
}
