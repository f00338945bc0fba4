// Starts real nodes for the benchmarks, and reads their CPU time and memory from Linux's /proc.
import { spawn, type ChildProcess } from "node:child_process";
import { readFileSync } from "node:fs";
import { stopProcess } from "../../test/support/servers.ts";
import { until } from "../../test/support/until.ts";
import { bin, localPath } from "./harness.ts";

/** Gives `body` a function that starts a node to serve the file, and kills those nodes afterwards. */
export async function withNodes(
  body: (start: (store: string, ...args: string[]) => Promise<ChildProcess>) => Promise<void>,
  file = localPath("flows.mjs"),
): Promise<void> {
  const nodes: ChildProcess[] = [];
  const start = async (store: string, ...args: string[]): Promise<ChildProcess> => {
    const node = spawn(process.execPath, [bin, "node", file, "--store", store, ...args], {
      stdio: ["ignore", "ignore", "pipe"],
    });
    nodes.push(node);
    let stderr = "";
    node.stderr.on("data", (text: Buffer) => (stderr += String(text)));
    await until("the node to serve", () => stderr.includes("is serving"));
    return node;
  };
  await body(start).finally(() => Promise.all(nodes.map((node) => stopProcess(node, "SIGKILL"))));
}

/** Returns the CPU time of all threads of the process. */
export function cpuMs({ pid }: ChildProcess): number {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1]!.split(" ");
  return 10 * (Number(fields[11]) + Number(fields[12]));
}

export function residentBytes({ pid }: Pick<ChildProcess, "pid">, peak = false): number {
  return (
    1024 *
    Number(new RegExp(`${peak ? "VmHWM" : "VmRSS"}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8"))![1])
  );
}
