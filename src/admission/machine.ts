import { availableParallelism, freemem, totalmem } from "node:os";
import { canReadProcesses, Descendants, readSystemFile, readProcessStat } from "../worker/process-stats.ts";
import type { MemoryReading } from "./budget.ts";
import { Cgroup } from "./cgroup.ts";

interface CpuReading {
  at: number;
  idleMs: number;
  groupMs: number;
}

const everyMs = { saturation: 200, others: 1000 };

/** The numbers of the cores that this process may run on. */
function allowedCores(): Set<number> {
  const list = /^Cpus_allowed_list:\s*(.*)$/m.exec(readSystemFile("/proc/self/status"))?.[1] ?? "";
  const ranges = list.split(",").map((range) => range.split("-").map(Number) as [number, number?]);
  return new Set(ranges.flatMap(([from, to = from]) => Array.from({ length: to - from + 1 }, (_, at) => from + at)));
}

/** Reads what the machine and the process's cgroup have to give. Only Linux says what is in use. */
export class MachineMonitor {
  /** What this process may use. A quota can make it a fraction. */
  readonly cores: number;
  isSaturated = false;
  /** What other programs take of `cores`. */
  externalCores = 0;
  readonly #cgroup = new Cgroup();
  readonly #allowed = allowedCores();
  readonly #descendants = new Descendants();
  #last: CpuReading | undefined;
  #lastOwn: (CpuReading & { ownMs: number }) | undefined;

  constructor() {
    this.cores = Math.min(availableParallelism(), this.#cgroup.cpu()?.cores ?? Infinity);
  }

  memory(): MemoryReading {
    const totalBytes = totalmem();
    // Elsewhere the file cache counts as used.
    const freeBytes = process.platform === "linux" ? freemem() : Math.max(freemem(), totalBytes / 2);
    const group = this.#cgroup.memory();
    return group && group.freeBytes < freeBytes ? group : { totalBytes, freeBytes };
  }

  /** To be called often while tasks run. */
  sampleCores(now: number): void {
    if (!canReadProcesses || now - (this.#last?.at ?? -Infinity) < everyMs.saturation) return;
    const idleTicks = [...readSystemFile("/proc/stat").matchAll(/^cpu(\d+) \d+ \d+ \d+ (\d+) (\d+)/gm)]
      .filter(([, core]) => this.#allowed.has(Number(core)))
      .reduce((sum, [, , idle, waiting]) => sum + Number(idle) + Number(waiting), 0);
    // Some sandboxes show no figures.
    if (idleTicks === 0) return;
    const reading = { at: now, idleMs: 10 * idleTicks, groupMs: this.#cgroup.cpu()?.usedMs ?? 0 };
    if (this.#last) this.isSaturated = this.#idleCores(this.#last, reading) < Math.min(0.5, this.cores / 12);
    this.#last = reading;

    const before = this.#lastOwn;
    if (before && now - before.at < everyMs.others) return;
    const { ownCpuMs, reapedCpuMs } = readProcessStat("self")!;
    const ownMs = [...this.#descendants.read(false).values()].reduce(
      (sum, use) => sum + use.cpuMs,
      ownCpuMs + reapedCpuMs,
    );
    this.#lastOwn = { ...reading, ownMs };
    if (!before) return;
    const others = this.cores - this.#idleCores(before, reading) - (ownMs - before.ownMs) / (now - before.at);
    this.externalCores += (Math.max(0, others) - this.externalCores) / 2;
  }

  #idleCores(from: CpuReading, to: CpuReading): number {
    const elapsedMs = to.at - from.at;
    return Math.max(
      0,
      Math.min((to.idleMs - from.idleMs) / elapsedMs, this.cores - (to.groupMs - from.groupMs) / elapsedMs),
    );
  }
}
