// Identifies this process in its lease, and tells whether another node's process on this machine still exists. Nodes
// and migrations use that to avoid waiting for a dead node's lease to expire.
import { readFileSync, readlinkSync } from "node:fs";
import { hostname, networkInterfaces } from "node:os";
import type { NodeInfo } from "./cluster.ts";
import { digest } from "../values/names.ts";

/** `birth` is the process's start time, which distinguishes it from a later process with the same id. */
type ProcessIdentity = Pick<NodeInfo, "name" | "machine" | "pid" | "birth">;

/** Returns "" if the read fails, as it does for /proc on systems other than Linux. */
function tryRead(read: () => string): string {
  try {
    return read();
  } catch {
    return "";
  }
}

/** Reads the process's state and start time. They follow its name, which may hold any characters. */
function readProcessStat(pid: number): { state?: string; birth?: string } {
  const stat = tryRead(() => readFileSync(`/proc/${pid}/stat`, "latin1"));
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  return { state: fields[0], birth: fields[19] };
}

function readMacAddress(): string {
  const addresses = Object.values(networkInterfaces()).flat();
  return addresses.find((address) => !address?.internal)!.mac;
}

let cached: ProcessIdentity | undefined;

export function ownIdentity(): ProcessIdentity {
  return (cached ??= {
    name: `${hostname()}:${process.pid}`,
    // No single value is enough. Containers share a boot id, and cloned machines differ only in their network
    // addresses.
    machine: digest(
      hostname(),
      tryRead(() => readFileSync("/proc/sys/kernel/random/boot_id", "latin1")),
      tryRead(() => readlinkSync("/proc/self/ns/pid")),
      tryRead(readMacAddress),
    ),
    pid: process.pid,
    birth: readProcessStat(process.pid).birth ?? "",
  });
}

/** Returns true only if the process has certainly exited, which can be known only for a process on this machine. */
export function hasExited({ machine, pid, birth }: ProcessIdentity): boolean {
  if (machine !== ownIdentity().machine) return false;
  try {
    process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "ESRCH";
  }
  const stat = readProcessStat(pid);
  // Another start time means that the id was reused. "Z" is a zombie, which has exited.
  return stat.birth !== undefined && (stat.birth !== birth || stat.state === "Z");
}

/** Returns true only if it is certain that the process still exists, even if it is frozen. */
export function isRunningHere(other: ProcessIdentity): boolean {
  return (
    other.machine === ownIdentity().machine && readProcessStat(other.pid).birth === other.birth && !hasExited(other)
  );
}
