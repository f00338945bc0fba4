// Reads the memory and CPU limits of this process's Linux control groups, of version 1 or 2, for `MachineMonitor`.
// Groups form a tree, and the limits of a group's ancestors apply too, so the tightest limit counts.
import { posix } from "node:path";
import { readSystemFile } from "../worker/process-stats.ts";

export interface MemoryReading {
  totalBytes: number;
  freeBytes: number;
}

/** The files that hold the same figures in version 2 and in version 1. `cache` finds the file cache in memory.stat. */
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
      // A group may use `quota` of CPU time in each `period`. Version 2 has both in cpu.max, and version 1 has two
      // files.
      const max = this.#read(`${folder}/cpu.max`);
      const [quota, period] = max
        ? max.split(" ")
        : ["quota", "period"].map((name) => this.#read(`${folder}/cpu.cfs_${name}_us`));
      const cores = Number(quota) / Number(period);
      // A group without a quota has "max" or -1 there.
      if (!(cores > 0)) return [];
      // Version 2 counts in microseconds, and version 1 in nanoseconds.
      const usedMs = max
        ? Number(/^usage_usec (\d+)/m.exec(this.#read(`${folder}/cpu.stat`))?.[1]) / 1e3
        : Number(this.#read(`${this.#cpuAccountFolders[level]}/cpuacct.usage`)) / 1e6;
      return [{ cores, usedMs: usedMs || 0 }];
    });
    return quotas.sort((a, b) => a.cores - b.cores)[0];
  }
}

/**
 * The folders of the process's group and of its mounted ancestors, for one of the kernel's resource controllers, such
 * as "cpu". `groups` is the text of /proc/self/cgroup, and `mounts` is that of /proc/self/mountinfo.
 */
function foldersOf(controller: string, groups: string, mounts: string): string[] {
  // Each line is "id:controllers:path". The line for version 2 has no controllers.
  const memberships = [...groups.matchAll(/^\d+:([^:]*):(.*)$/gm)];
  const version1 = memberships.find(([, controllers]) => controllers!.split(",").includes(controller));
  const path = (version1 ?? memberships.find(([, controllers]) => controllers === ""))?.[2];
  // The captures are the mounted group, the mount point, the file system's type and its options.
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
