// Reads the memory and CPU limits of this process's Linux control groups, of version 1 or 2, for `MachineMonitor`.
// Groups form a tree, and the limits of a group's ancestors apply too, so the tightest limit counts.
import { posix } from "node:path";
import { readSystemFile } from "../worker/process-stats.ts";

export interface MemoryReading {
  totalBytes: number;
  freeBytes: number;
  /** The folder of the cgroup that has this limit. It is absent for the machine's own memory. */
  scope?: string;
}

/**
 * The files that hold the same figures in version 2 and in version 1. Above `memory.high` the kernel slows the group
 * down severely, so that is a limit too. `reclaimable` finds in memory.stat what the kernel frees before it kills: the
 * file cache, which does not include shared memory, and the caches of names and inodes.
 */
const memoryFiles = [
  {
    limits: ["memory.max", "memory.high"],
    usage: "memory.current",
    reclaimable: /^(?:(?:in)?active_file|slab_reclaimable) (\d+)/gm,
  },
  {
    limits: ["memory.limit_in_bytes"],
    usage: "memory.usage_in_bytes",
    reclaimable: /^total_(?:in)?active_file (\d+)/gm,
  },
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

  /** The folders of the process's memory group and of its ancestors. */
  get memoryScopes(): readonly string[] {
    return this.#memoryFolders;
  }

  /** The memory of the group with the least to spare, if any group has a limit. Reclaimable memory counts as free. */
  memory(): MemoryReading | undefined {
    const readings = this.#memoryFolders.flatMap((folder) => {
      const stat = this.#read(`${folder}/memory.stat`);
      // Version 1 shows the tightest limit above a group, even if the group that has it is outside the container.
      const inherited = /^hierarchical_memory_limit (\d+)/m.exec(stat)?.[1] ?? "";
      return memoryFiles.flatMap(({ limits, usage, reclaimable }) => {
        const texts = [...limits.map((name) => this.#read(`${folder}/${name}`)), inherited];
        // Version 2 writes "no limit" as "max", and version 1 as a number near 2^63.
        const totalBytes = Math.min(...texts.map((text) => parseInt(text)).filter(Number.isSafeInteger));
        const usedBytes = totalBytes < Infinity ? parseInt(this.#read(`${folder}/${usage}`)) : NaN;
        if (Number.isNaN(usedBytes)) return [];
        const cachedBytes = sumOf(stat, reclaimable) + this.#reclaimableKernelBytes(folder);
        return [{ totalBytes, freeBytes: totalBytes - Math.max(0, usedBytes - cachedBytes), scope: folder }];
      });
    });
    return readings.sort((a, b) => a.freeBytes - b.freeBytes)[0];
  }

  /**
   * How many processes the kernel has killed for lack of memory. A group counts its own processes, whichever limit they
   * hit. Without a group, the count is that of the whole machine.
   */
  oomKills(): number {
    const inGroups = this.#memoryFolders.flatMap((at) => [`${at}/memory.events`, `${at}/memory.oom_control`]);
    for (const path of [...inGroups, "/proc/vmstat"]) {
      const count = /^oom_kill (\d+)/m.exec(this.#read(path))?.[1];
      if (count) return Number(count);
    }
    return NaN;
  }

  /** Version 1 does not say how much of a group's kernel memory is a cache, so the machine's proportion is assumed. */
  #reclaimableKernelBytes(folder: string): number {
    const kernelBytes = Number(this.#read(`${folder}/memory.kmem.usage_in_bytes`));
    const info = kernelBytes > 0 ? this.#read("/proc/meminfo") : "";
    const share = sumOf(info, /^SReclaimable: +(\d+)/gm) / sumOf(info, /^(?:Slab|KernelStack|PageTables): +(\d+)/gm);
    return Math.floor(kernelBytes * share) || 0;
  }

  /** The tightest quota, and the CPU time that its group has used. */
  cpu(): { cores: number; usedMs: number; scope: string } | undefined {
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
      return [{ cores, usedMs: usedMs || 0, scope: folder }];
    });
    return quotas.sort((a, b) => a.cores - b.cores)[0];
  }
}

/** Adds up the numbers that the pattern captures. */
function sumOf(text: string, pattern: RegExp): number {
  return [...text.matchAll(pattern)].reduce((sum, [, figure]) => sum + Number(figure), 0);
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
