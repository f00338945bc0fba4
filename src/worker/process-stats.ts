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
export function readProcessStat(pid: number | "self"): { parent: number; ownMs: number; reapedMs: number } | undefined {
  const stat = readSystemFile(`/proc/${pid}/stat`);
  if (!stat) return undefined;
  // Its name comes first and may hold anything.
  const fields = stat
    .slice(stat.lastIndexOf(")") + 2)
    .split(" ", 15)
    .map(Number);
  const [parent, ownMs] = [fields[1]!, (fields[11]! + fields[12]!) * tickMs];
  return { parent, ownMs, reapedMs: (fields[13]! + fields[14]!) * tickMs };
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
  #heads = new Map<number, number>();

  /** By child of this process: what it and its descendants have used. Linux only. */
  read(withMemory: boolean): Map<number, ProcessUsage> {
    const known = this.#heads;
    const headOf = (pid: number): number => {
      if (!known.has(pid)) {
        const parent = readProcessStat(pid)?.parent;
        known.set(pid, parent === process.pid ? pid : parent ? headOf(parent) : 0);
      }
      return known.get(pid)!;
    };
    const pids = listProcesses();
    this.#heads = new Map(pids.map((pid) => [pid, headOf(pid)]));

    const uses = new Map<number, ProcessUsage>();
    for (const [pid, head] of this.#heads) {
      const stat = head > 0 && readProcessStat(pid);
      if (!stat) continue;
      const { cpuMs, bytes } = uses.get(head) ?? { cpuMs: 0, bytes: 0 };
      uses.set(head, {
        cpuMs: cpuMs + stat.ownMs + stat.reapedMs,
        bytes: bytes + (withMemory ? readPrivateBytes(pid) : 0),
      });
    }
    return uses;
  }
}

export const canReadProcesses = readProcessStat("self") !== undefined;
