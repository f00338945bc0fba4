// Measures how soon a stream meets its objective again after a task slows down, or a node dies or hangs. main.ts runs
// it.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { startNats, stopProcess } from "../../test/support/servers.ts";
import { slots } from "./graphs.ts";
import { TimedStream, latencyOf, printRow, withEngine, workFile } from "./harness.ts";

const bin = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));
const watchMs = 13_000;

/**
 * Latency counts from the source, so items are on time only once the backlog is cleared too. The objective is a 95th
 * percentile, which allows some late items. The stream therefore counts as recovered after the last three late items in
 * a row, and the share of late items after that is printed.
 */
async function recovery(name: string, feed: TimedStream, latencyMs: number, injectFault: () => void): Promise<void> {
  await sleep(5000);
  const before = feed.stream.status()!.planned!;
  const faultAt = performance.now();
  injectFault();
  await sleep(watchMs);
  const after = feed.stream.status()!.planned!;
  const timings = feed.timings.filter(({ endedAt }) => endedAt > faultAt);
  await feed.end();
  const late = timings.map((timing) => latencyOf(timing) > latencyMs);
  const last = late.findLastIndex((_, index) => late[index] && late[index - 1] && late[index - 2]);
  const since = late.slice(last + 1);
  const shape = ({ plan, nodes }: typeof before): string => `${plan.processors} on ${new Set(nodes.flat()).size}`;
  const seconds = since.length < 20 ? "never" : ((timings[last]?.endedAt ?? faultAt) - faultAt) / 1000;
  printRow(name, shape(before), shape(after), seconds, `${since.filter(Boolean).length}/${since.length}`);
}

export async function recoveries(): Promise<void> {
  printRow("fault", "before", "after", "holds in s", "late since");
  await withEngine({ slots }, async (engine) => {
    let slow = -1;
    const feed = new TimedStream(engine, "fork", { throughput: "15/s", latency: "175ms" }, 15, () => slow);
    await recovery("3x slower", feed, 175, () => (slow = 1));
  });

  const nats = await startNats();
  for (const signal of ["SIGKILL", "SIGSTOP"] as const) {
    await withEngine({ slots: 2, nats: nats.url }, async (engine, store) => {
      const nodes = [0, 1].map(() =>
        spawn(process.execPath, [bin, "node", workFile, "--store", store, "--slots", "5", "--nats", nats.url]),
      );
      await Promise.all(nodes.map((node) => once(node.stderr, "data")));
      const feed = new TimedStream(engine, "fork", { throughput: "15/s", latency: "100ms" }, 15, () => -1);
      await recovery(signal === "SIGKILL" ? "node dies" : "node hangs", feed, 100, () => {
        const used = feed.stream.status()!.planned!.nodes.flat();
        nodes.find(({ pid }) => used.some((name) => name.endsWith(`:${pid}`)))!.kill(signal);
      });
      await Promise.all(nodes.map((node) => stopProcess(node, "SIGKILL")));
    });
  }
  await nats.remove();
}
