// Reads the CPU time and the memory of processes from Linux's /proc. Workers measure their tasks' child processes with
// it, and the node measures its workers. On other systems every reading is empty.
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

/** Linux gives CPU times in ticks of this length. */
const tickMs = 10;

/** `reapedCpuMs` is the CPU time of the children that the process has waited for. */
export function readProcessStat(
  pid: number | "self",
): { parentPid: number; ownCpuMs: number; reapedCpuMs: number } | undefined {
  const stat = readSystemFile(`/proc/${pid}/stat`);
  if (!stat) return undefined;
  // The name of the program comes first, and may hold spaces and parentheses.
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ", 15);
  const cpuMsAt = (index: number): number => (Number(fields[index]) + Number(fields[index + 1])) * tickMs;
  return { parentPid: Number(fields[1]), ownCpuMs: cpuMsAt(11), reapedCpuMs: cpuMsAt(13) };
}

/** Mapped files are left out, because the system can drop them and several processes may share them. */
export function readPrivateBytes(pid: number): number {
  const [, anonymous = 0, shared = 0] =
    /RssAnon:\s*(\d+)[^]*RssShmem:\s*(\d+)/.exec(readSystemFile(`/proc/${pid}/status`)) ?? [];
  return 1024 * (Number(anonymous) + Number(shared));
}

/** The list is empty while this process has no file descriptor to spare. */
function listProcesses(): number[] {
  try {
    return readdirSync("/proc").map(Number).filter(Number.isInteger);
  } catch {
    return [];
  }
}

/** Finds the descendants of this process. The parent of each process is read only once. */
export class Descendants {
  /** For each process, the child of this process that it descends from, or 0. */
  #rootByPid = new Map<number, number>();

  /** Returns what each child of this process has used, together with its own descendants. */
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
      const usage = usageByChild.get(root) ?? { cpuMs: 0, bytes: 0 };
      usage.cpuMs += stat.ownCpuMs + stat.reapedCpuMs;
      if (withMemory) usage.bytes += readPrivateBytes(pid);
      usageByChild.set(root, usage);
    }
    return usageByChild;
  }
}

export const canReadProcesses = readProcessStat("self") !== undefined;
