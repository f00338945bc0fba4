import { readdirSync, readFileSync } from "node:fs";

/** The text of a file of /proc or /sys, which may be gone, and which only Linux has. */
export function readSystemFile(path: string): string {
  try {
    return readFileSync(path, "latin1");
  } catch {
    return "";
  }
}

export interface ProcessUsage {
  cpuMs: number;
  bytes: number;
}

const tickMs = 10;

/** `reapedMs` is the CPU time of the children that it has waited for. */
export function readProcessStat(
  pid: number | "self",
): { parentPid: number; ownCpuMs: number; reapedCpuMs: number } | undefined {
  const stat = readSystemFile(`/proc/${pid}/stat`);
  if (!stat) return undefined;
  // Its name comes first and may hold anything.
  const fields = stat
    .slice(stat.lastIndexOf(")") + 2)
    .split(" ", 15)
    .map(Number);
  const [parentPid, ownCpuMs] = [fields[1]!, (fields[11]! + fields[12]!) * tickMs];
  return { parentPid, ownCpuMs, reapedCpuMs: (fields[13]! + fields[14]!) * tickMs };
}

/** Memory that cannot be dropped: a mapped file can, and its readers share it. */
export function readPrivateBytes(pid: number): number {
  const [, anonymous = 0, shared = 0] =
    /RssAnon:\s*(\d+)[^]*RssShmem:\s*(\d+)/.exec(readSystemFile(`/proc/${pid}/status`)) ?? [];
  return 1024 * (Number(anonymous) + Number(shared));
}

/** None while this process has no descriptor to spare. */
function listProcesses(): number[] {
  try {
    return readdirSync("/proc").map(Number).filter(Number.isInteger);
  } catch {
    return [];
  }
}

/** Finds the descendants of this process. Each other process is read once. */
export class Descendants {
  /** By process: the child of ours that it descends from, or 0. */
  #rootByPid = new Map<number, number>();

  /** By child of this process: what it and its descendants have used. Linux only. */
  read(withMemory: boolean): Map<number, ProcessUsage> {
    const known = this.#rootByPid;
    const rootOf = (pid: number): number => {
      if (!known.has(pid)) {
        const parent = readProcessStat(pid)?.parentPid;
        known.set(pid, parent === process.pid ? pid : parent ? rootOf(parent) : 0);
      }
      return known.get(pid)!;
    };
    const pids = listProcesses();
    this.#rootByPid = new Map(pids.map((pid) => [pid, rootOf(pid)]));

    const usageByChild = new Map<number, ProcessUsage>();
    for (const [pid, root] of this.#rootByPid) {
      const stat = root > 0 && readProcessStat(pid);
      if (!stat) continue;
      const { cpuMs, bytes } = usageByChild.get(root) ?? { cpuMs: 0, bytes: 0 };
      usageByChild.set(root, {
        cpuMs: cpuMs + stat.ownCpuMs + stat.reapedCpuMs,
        bytes: bytes + (withMemory ? readPrivateBytes(pid) : 0),
      });
    }
    return usageByChild;
  }
}

export const canReadProcesses = readProcessStat("self") !== undefined;
