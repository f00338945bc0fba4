import { readFileSync, readlinkSync } from "node:fs";
import { hostname, networkInterfaces } from "node:os";
import type { NodeInfo } from "./cluster.ts";
import { digest } from "../values/names.ts";

type Identity = Pick<NodeInfo, "name" | "machine" | "pid" | "birth">;

/** /proc exists only on Linux. */
function orNothing(read: () => string): string {
  try {
    return read();
  } catch {
    return "";
  }
}

/** The process's state and start time. Its name comes before them and may hold anything. */
function statOf(pid: number): { state?: string; birth?: string } {
  const stat = orNothing(() => readFileSync(`/proc/${pid}/stat`, "latin1"));
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  return { state: fields[0], birth: fields[19] };
}

let own: Identity | undefined;

export function identity(): Identity {
  return (own ??= {
    name: `${hostname()}:${process.pid}`,
    // Containers share a boot, and machines cloned from one snapshot share all but their network addresses.
    machine: digest(
      hostname(),
      orNothing(() => readFileSync("/proc/sys/kernel/random/boot_id", "latin1")),
      orNothing(() => readlinkSync("/proc/self/ns/pid")),
      orNothing(
        () =>
          Object.values(networkInterfaces())
            .flat()
            .find((address) => !address?.internal)!.mac,
      ),
    ),
    pid: process.pid,
    birth: statOf(process.pid).birth ?? "",
  });
}

/** True only where it is certain, which it can be for a process of this machine. Its lease then needs no waiting. */
export function hasExited({ machine, pid, birth }: Identity): boolean {
  if (machine !== identity().machine) return false;
  try {
    process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "ESRCH";
  }
  const now = statOf(pid);
  return now.birth !== undefined && (now.birth !== birth || now.state === "Z");
}

/** True only where it is certain that the process still exists, even if it is frozen. */
export function isRunningHere(other: Identity): boolean {
  return other.machine === identity().machine && statOf(other.pid).birth === other.birth && !hasExited(other);
}
