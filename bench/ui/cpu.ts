// Reads from Linux's /proc the CPU time of a dashboard's server, database sessions and browser, for overhead.ts.
import { readdirSync, readFileSync } from "node:fs";
import type { Browser } from "playwright-core";

/** CPU seconds for each thread that is still alive. */
export type Usage = Map<string, number>;

function orEmpty<T>(read: () => T[]): T[] {
  try {
    return read();
  } catch {
    return [];
  }
}

export function usageOf(pids: readonly number[]): Usage {
  const threads = pids.flatMap((pid) =>
    orEmpty(() => readdirSync(`/proc/${pid}/task`).map((id) => `${pid}/task/${id}`)),
  );
  const ranFor = (thread: string): number => parseInt(readFileSync(`/proc/${thread}/schedstat`, "latin1")) / 1e9;
  return new Map(threads.flatMap((thread) => orEmpty(() => [[thread, ranFor(thread)] as const])));
}

export function secondsUsed(before: Usage, after: Usage): number {
  return [...after].reduce((sum, [thread, seconds]) => sum + seconds - (before.get(thread) ?? 0), 0);
}

export async function processesOf(browser: Browser): Promise<number[]> {
  const session = await browser.newBrowserCDPSession();
  const { processInfo } = await session.send("SystemInfo.getProcessInfo");
  await session.detach();
  return processInfo.map(({ id }) => id);
}

/** PostgreSQL names each of its processes after the role that it serves. */
export function backendsOf(role: string): number[] {
  const serves = (pid: string): boolean[] => [
    readFileSync(`/proc/${pid}/cmdline`, "latin1").startsWith(`postgres: ${role} `),
  ];
  return readdirSync("/proc")
    .filter((name) => /^\d+$/.test(name) && orEmpty(() => serves(name))[0])
    .map(Number);
}
