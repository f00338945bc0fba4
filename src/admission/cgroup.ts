// Reads the memory and CPU limits of this process's Linux control groups, of version 1 or 2, for `MachineMonitor`.
// The limits of the groups above it hold too, so the tightest one counts.
import { posix } from "node:path";
import { readSystemFile } from "../worker/process-stats.ts";

export interface MemoryReading {
  totalBytes: number;
  freeBytes: number;
}

/** Where version 2 and version 1 keep the same figures. */
const memoryFiles = [
  { limit: "memory.max", usage: "memory.current", cache: /^(?:in)?active_file (\d+)/gm },
  { limit: "memory.limit_in_bytes", usage: "memory.usage_in_bytes", cache: /^total_(?:in)?active_file (\d+)/gm },
];

export class Cgroup {
  readonly #read: typeof readSystemFile;
  readonly #memoryFolders: string[];
  readonly #cpuFolders: string[];
  readonly #cpuAccountFolders: string[];

  constructor(read = readSystemFile) {
    this.#read = read;
    const [groups, mounts] = [read("/proc/self/cgroup"), read("/proc/self/mountinfo")];
    this.#memoryFolders = foldersOf("memory", groups, mounts);
    this.#cpuFolders = foldersOf("cpu", groups, mounts);
    this.#cpuAccountFolders = foldersOf("cpuacct", groups, mounts);
  }

  /** The memory of the group with the least to spare, if any group has a limit. Cached files count as free. */
  memory(): MemoryReading | undefined {
    const readings = this.#memoryFolders.flatMap((folder) =>
      memoryFiles.flatMap(({ limit, usage, cache }) => {
        const totalBytes = parseInt(this.#read(`${folder}/${limit}`));
        // Version 1 writes "no limit" as a number near 2^63.
        if (!Number.isSafeInteger(totalBytes)) return [];
        const cached = [...this.#read(`${folder}/memory.stat`).matchAll(cache)].map(([, bytes]) => Number(bytes));
        const used = cached.reduce((rest, bytes) => rest - bytes, Number(this.#read(`${folder}/${usage}`)));
        return [{ totalBytes, freeBytes: totalBytes - Math.max(0, used) }];
      }),
    );
    return readings.sort((a, b) => a.freeBytes - b.freeBytes)[0];
  }

  /** The tightest quota, and the CPU time that its group has used. */
  cpu(): { cores: number; usedMs: number } | undefined {
    const quotas = this.#cpuFolders.flatMap((folder, level) => {
      const max = this.#read(`${folder}/cpu.max`);
      const [quota, period] = max
        ? max.split(" ")
        : ["quota", "period"].map((name) => this.#read(`${folder}/cpu.cfs_${name}_us`));
      const cores = Number(quota) / Number(period);
      if (!(cores > 0)) return [];
      const usedMs = max
        ? Number(/^usage_usec (\d+)/m.exec(this.#read(`${folder}/cpu.stat`))?.[1]) / 1e3
        : Number(this.#read(`${this.#cpuAccountFolders[level]}/cpuacct.usage`)) / 1e6;
      return [{ cores, usedMs: usedMs || 0 }];
    });
    return quotas.sort((a, b) => a.cores - b.cores)[0];
  }
}

/**
 * The folder of the process's group for a cgroup controller, such as "cpu", and those above it as far as they are
 * mounted.
 */
function foldersOf(controller: string, groups: string, mounts: string): string[] {
  const memberships = [...groups.matchAll(/^\d+:([^:]*):(.*)$/gm)];
  const version1 = memberships.find(([, controllers]) => controllers!.split(",").includes(controller));
  const path = (version1 ?? memberships.find(([, controllers]) => controllers === ""))?.[2];
  const mount = [...mounts.matchAll(/^\S+ \S+ \S+ (\S+) (\S+) .* - (cgroup2?) \S+ (\S+)$/gm)].find(
    ([, , , type, options]) => (version1 ? options!.split(",").includes(controller) : type === "cgroup2"),
  );
  if (path === undefined || !mount) return [];
  // A container has its own group mounted as the root.
  const below = posix.relative(mount[1]!, path);
  const names = below === "" || below.startsWith("..") ? [] : below.split("/");
  return Array.from({ length: names.length + 1 }, (_, up) =>
    posix.join(mount[2]!, ...names.slice(0, names.length - up)),
  );
}
