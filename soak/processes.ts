// Reads from Linux's /proc the children, memory and open files of the processes that a soak test or a benchmark has
// started. A process that has just ended counts as having none.
import { readdirSync, readFileSync } from "node:fs";
import type { SeededRandom } from "../sim/random.ts";

function unlessGone<T>(act: () => T): T | undefined {
  try {
    return act();
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code !== "ENOENT" && code !== "ESRCH") throw error;
  }
}

const read = (pid: number, file: string) => unlessGone(() => readFileSync(`/proc/${pid}/${file}`, "utf8")) ?? "";

export const childrenOf = (pid: number) => read(pid, `task/${pid}/children`).split(" ").filter(Boolean).map(Number);
const statusBytes = (pid: number, field: RegExp) => 1024 * Number(field.exec(read(pid, "status"))?.[1] ?? 0);
export const rssOf = (pid: number) => statusBytes(pid, /VmRSS:\s*(\d+)/);
/** Leaves out mapped files, such as Node's own code, which all workers share. */
export const anonymousBytesOf = (pid: number) => statusBytes(pid, /RssAnon:\s*(\d+)/);
export const filesOf = (pid: number) => unlessGone(() => readdirSync(`/proc/${pid}/fd`).length) ?? 0;

export const workersOf = (nodePid: number) =>
  childrenOf(nodePid).filter((pid) => read(pid, "cmdline").includes("worker/child/main.js"));

export function killWorker(nodePid: number, random: SeededRandom) {
  const workers = workersOf(nodePid);
  if (workers.length > 0) unlessGone(() => process.kill(random.pick(workers), "SIGKILL"));
}
