// Reads from Linux's /proc the children, memory and open files of a soak test's own processes. A process that has just
// ended counts as having none.
import { readdirSync, readFileSync } from "node:fs";
import type { SeededRandom } from "../sim/random.ts";

function unlessGone<T>(act: () => T): T | undefined {
  try {
    return act();
  } catch (error) {
    if (error.code !== "ENOENT" && error.code !== "ESRCH") throw error;
  }
}

const read = (pid: number, file: string) => unlessGone(() => readFileSync(`/proc/${pid}/${file}`, "utf8")) ?? "";

export const childrenOf = (pid: number) => read(pid, `task/${pid}/children`).split(" ").filter(Boolean).map(Number);
export const rssOf = (pid: number) => 1024 * Number(/VmRSS:\s*(\d+)/.exec(read(pid, "status"))?.[1] ?? 0);
export const filesOf = (pid: number) => unlessGone(() => readdirSync(`/proc/${pid}/fd`).length) ?? 0;

export function killWorker(nodePid: number, random: SeededRandom) {
  const workers = childrenOf(nodePid).filter((pid) => read(pid, "cmdline").includes("worker/child/main.js"));
  if (workers.length > 0) unlessGone(() => process.kill(random.pick(workers), "SIGKILL"));
}
