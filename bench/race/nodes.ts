import { spawn, type ChildProcess } from "node:child_process";
import { readFileSync } from "node:fs";
import { stopProcess } from "../../test/support/servers.ts";
import { until } from "../../test/support/until.ts";
import { bin, here } from "./arena.ts";

/** Runs `body` with a way to start nodes that serve flows.mjs, and ends them after. */
export async function withNodes(
  body: (start: (store: string, ...args: string[]) => Promise<ChildProcess>) => Promise<void>,
): Promise<void> {
  const nodes: ChildProcess[] = [];
  const start = async (store: string, ...args: string[]): Promise<ChildProcess> => {
    const node = spawn(process.execPath, [bin, "node", here("flows.mjs"), "--store", store, ...args], {
      stdio: ["ignore", "ignore", "pipe"],
    });
    nodes.push(node);
    let said = "";
    node.stderr.on("data", (text: Buffer) => (said += String(text)));
    await until("the node to serve", () => said.includes("is serving"));
    return node;
  };
  await body(start).finally(() => Promise.all(nodes.map((node) => stopProcess(node, "SIGKILL"))));
}

/** Of all its threads. Linux only. */
export function cpuMs({ pid }: ChildProcess): number {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1]!.split(" ");
  return 10 * (Number(fields[11]) + Number(fields[12]));
}

export function residentBytes({ pid }: ChildProcess, peak = false): number {
  return (
    1024 *
    Number(new RegExp(`${peak ? "VmHWM" : "VmRSS"}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8"))![1])
  );
}
