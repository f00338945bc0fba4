import { setTimeout as sleep } from "node:timers/promises";
import { formatCount, formatDuration } from "../values/units.ts";
import { setLive, tell } from "./terminal.ts";

export interface Counts {
  unit: "tasks" | "runs";
  total: number;
  done: number;
  running: number;
  failed: number;
}

const rateWindowMs = 10_000;

export function describeProgress({ unit, total, done, running, failed }: Counts, perSecond: number): string {
  const parts = [
    `${formatCount(done)}/${formatCount(total)} ${unit} done`,
    `${formatCount(running)} running`,
    `${formatCount(failed)} failed`,
  ];
  if (perSecond > 0) {
    parts.push(`${formatCount(Number(perSecond.toPrecision(3)))}/s`);
    parts.push(`${formatDuration(Math.ceil((total - done - failed) / perSecond) * 1000)} left`);
  }
  return parts.join(", ");
}

export interface Line {
  line: string;
  /** What must have changed for the line to be worth writing into a pipe again. */
  gist: string;
}

/** Shows a line until the signal aborts: on a terminal as one live line, in a pipe as a plain line now and then. */
export async function showLine(read: () => Promise<Line>, signal: AbortSignal): Promise<void> {
  const live = process.stderr.isTTY && process.env.TERM !== "dumb";
  const began = performance.now();
  let last = { at: began, gist: "" };
  signal.addEventListener("abort", () => setLive(""));
  for (let pauseMs = 100; await sleep(pauseMs, true, { signal }).catch(() => false);) {
    const asked = performance.now();
    const { line, gist } = await read();
    if (signal.aborted) return;
    const at = performance.now();
    // Counting a huge run takes a while, and must not take the engine's time.
    pauseMs = Math.min(5000, Math.max(live ? 200 : 1000, 50 * (at - asked)));
    if (live) {
      setLive(line);
    } else if (gist !== last.gist && at - last.at > Math.min(30_000, 1000 + (at - began) / 10)) {
      last = { at, gist };
      tell(line);
    }
  }
}

export function showProgress(read: () => Promise<Counts>, signal: AbortSignal): Promise<void> {
  const history: { at: number; ended: number }[] = [];
  return showLine(async () => {
    const counts = await read();
    const at = performance.now();
    const ended = counts.done + counts.failed;
    history.push({ at, ended });
    // The window reaches back to the last change, or slow tasks would show no rate between their ends.
    while (history.length > 2 && at - history[1]!.at > rateWindowMs && history[1]!.ended < ended) history.shift();
    const line = describeProgress(counts, (1000 * (ended - history[0]!.ended)) / (at - history[0]!.at));
    return { line, gist: describeProgress(counts, 0) };
  }, signal);
}
