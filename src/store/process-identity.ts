import { readFileSync, readlinkSync } from "node:fs";
import { hostname, networkInterfaces } from "node:os";
import type { NodeInfo } from "./cluster.ts";
import { digest } from "../values/names.ts";

type ProcessIdentity = Pick<NodeInfo, "name" | "machine" | "pid" | "birth">;

/** /proc exists only on Linux. */
function tryRead(read: () => string): string {
  try {
    return read();
  } catch {
    return "";
  }
}

/** The process's state and start time. Its name comes before them and may hold anything. */
function readProcessStat(pid: number): { state?: string; birth?: string } {
  const stat = tryRead(() => readFileSync(`/proc/${pid}/stat`, "latin1"));
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  return { state: fields[0], birth: fields[19] };
}

let cached: ProcessIdentity | undefined;

export function ownIdentity(): ProcessIdentity {
  return (cached ??= {
    name: `${hostname()}:${process.pid}`,
    // Containers share a boot, and machines cloned from one snapshot share all but their network addresses.
    machine: digest(
      hostname(),
      tryRead(() => readFileSync("/proc/sys/kernel/random/boot_id", "latin1")),
      tryRead(() => readlinkSync("/proc/self/ns/pid")),
      tryRead(
        () =>
          Object.values(networkInterfaces())
            .flat()
            .find((address) => !address?.internal)!.mac,
      ),
    ),
    pid: process.pid,
    birth: readProcessStat(process.pid).birth ?? "",
  });
}

/** True only where it is certain, which it can be for a process of this machine. Its lease then needs no waiting. */
export function hasExited({ machine, pid, birth }: ProcessIdentity): boolean {
  if (machine !== ownIdentity().machine) return false;
  try {
    process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "ESRCH";
  }
  const stat = readProcessStat(pid);
  return stat.birth !== undefined && (stat.birth !== birth || stat.state === "Z");
}

/** True only where it is certain that the process still exists, even if it is frozen. */
export function isRunningHere(other: ProcessIdentity): boolean {
  return (
    other.machine === ownIdentity().machine && readProcessStat(other.pid).birth === other.birth && !hasExited(other)
  );
}
