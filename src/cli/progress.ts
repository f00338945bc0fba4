import { setTimeout as sleep } from "node:timers/promises";
import { formatCount, formatDuration } from "../values/units.ts";
import { setStatusLine, printInfo } from "./terminal.ts";

export interface ProgressCounts {
  unit: "tasks" | "runs";
  total: number;
  done: number;
  running: number;
  failed: number;
}

const rateWindowMs = 10_000;

export function describeProgress({ unit, total, done, running, failed }: ProgressCounts, perSecond: number): string {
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

export interface ProgressLine {
  line: string;
  /** What must have changed for the line to be worth writing into a pipe again. */
  changeKey: string;
}

/** Shows a line until the signal aborts: on a terminal as one live line, in a pipe as a plain line now and then. */
export async function showLine(read: () => Promise<ProgressLine>, signal: AbortSignal): Promise<void> {
  const isTerminal = process.stderr.isTTY && process.env.TERM !== "dumb";
  const startedAt = performance.now();
  let last = { at: startedAt, changeKey: "" };
  signal.addEventListener("abort", () => setStatusLine(""));
  for (let pauseMs = 100; await sleep(pauseMs, true, { signal }).catch(() => false);) {
    const readStartedAt = performance.now();
    const { line, changeKey } = await read();
    if (signal.aborted) return;
    const at = performance.now();
    // Counting a huge run takes a while, and must not take the engine's time.
    pauseMs = Math.min(5000, Math.max(isTerminal ? 200 : 1000, 50 * (at - readStartedAt)));
    if (isTerminal) {
      setStatusLine(line);
    } else if (changeKey !== last.changeKey && at - last.at > Math.min(30_000, 1000 + (at - startedAt) / 10)) {
      last = { at, changeKey };
      printInfo(line);
    }
  }
}

export function showProgress(read: () => Promise<ProgressCounts>, signal: AbortSignal): Promise<void> {
  const history: { at: number; ended: number }[] = [];
  return showLine(async () => {
    const counts = await read();
    const at = performance.now();
    const ended = counts.done + counts.failed;
    history.push({ at, ended });
    // The window reaches back to the last change, or slow tasks would show no rate between their ends.
    while (history.length > 2 && at - history[1]!.at > rateWindowMs && history[1]!.ended < ended) history.shift();
    const line = describeProgress(counts, (1000 * (ended - history[0]!.ended)) / (at - history[0]!.at));
    return { line, changeKey: describeProgress(counts, 0) };
  }, signal);
}
