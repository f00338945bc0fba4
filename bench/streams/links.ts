// Measures whether streams with large values reach their plans, on one host and on three, and how much sooner a split
// list ends. main.ts runs these parts. Each takes the numbers of its first and last case.
import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import type { StreamOptions } from "flyball";
import { makeHosts } from "../../soak/hosts.ts";
import { Random } from "../../src/planner/random.ts";
import { startNats, stopProcess } from "../../test/support/servers.ts";
import { TimedStream, latencyOf, printRow, quantile, rateOf, withEngine } from "./harness.ts";
import { linkWorkFile, runTrial, type Trial, type TrialResult } from "./link-trial.ts";

const pathOf = (relative: string): string => fileURLToPath(new URL(relative, import.meta.url));

function pick<Case>(cases: Case[], first = 0, last = Infinity): Case[] {
  return cases.slice(first, last + 1);
}

function printHeader(): void {
  printRow("workflow", "objective", "processors", "plan/s", "got/s", "plan s", "p95 s");
}

function printTrial({ name, options }: Trial, { shape, plannedRate, rate, plannedLatency, p95 }: TrialResult): void {
  printRow(name, String(options.throughput ?? "none"), shape, plannedRate, rate, plannedLatency, p95);
}

export async function largeEdges(...range: number[]): Promise<void> {
  const cases: Trial[] = [
    { name: "eight", options: {}, warmUp: 40, seconds: 20 },
    { name: "1MB", options: {}, warmUp: 8, seconds: 6 },
    { name: "1MB", options: { throughput: "7/s" }, warmUp: 8, seconds: 6 },
    { name: "3MB", options: {}, warmUp: 10, seconds: 8 },
    { name: "3MB", options: { throughput: "3.5/s" }, warmUp: 10, seconds: 8 },
    { name: "10MB", options: {}, warmUp: 16, seconds: 12 },
    { name: "10MB", options: { throughput: "1.7/s" }, warmUp: 16, seconds: 12 },
  ];
  printHeader();
  for (const trial of pick(cases, ...range)) printTrial(trial, await runTrial(trial, { slots: 9 }));
}

/** The owner's host is behind a link of 12.5 MB/s. `isAllSlow` gives the other two hosts such links as well. */
export async function threeHosts(...range: number[]): Promise<void> {
  const cases: (Trial & { slots: number[]; isAllSlow?: boolean })[] = [
    { name: "twelve", options: {}, slots: [1, 6, 6], warmUp: 32, seconds: 12 },
    { name: "twelve", options: { throughput: "1.8/s" }, slots: [4, 4, 4], warmUp: 36, seconds: 14 },
    { name: "uneven", options: {}, slots: [4, 4, 4], isAllSlow: true, warmUp: 20, seconds: 8 },
    { name: "replicated", options: {}, inputBytes: 2e6, slots: [2, 4, 4], warmUp: 16, seconds: 10 },
    { name: "replicated", options: { throughput: "7/s" }, inputBytes: 1e6, slots: [2, 4, 4], warmUp: 16, seconds: 10 },
  ];
  printHeader();
  for (const trial of pick(cases, ...range)) printTrial(trial, await onThreeHosts(trial, trial.slots, trial.isAllSlow));
}

async function onThreeHosts(trial: Trial, slots: number[], isAllSlow = false): Promise<TrialResult> {
  const cleanUps: (() => unknown)[] = [];
  try {
    const { gateway, hosts, remove } = makeHosts(3);
    const folder = mkdtempSync(join(tmpdir(), "flyball-bench-"));
    cleanUps.push(remove, () => rmSync(folder, { recursive: true }));
    const nats = await startNats([], gateway);
    cleanUps.push(nats.remove);
    const shaping = "root tbf rate 100mbit burst 32kb latency 100ms".split(" ");
    for (const { name } of hosts.slice(0, isAllSlow ? 3 : 1)) {
      execFileSync("tc", ["qdisc", "add", "dev", name, ...shaping]);
      execFileSync("tc", ["-n", name, "qdisc", "add", "dev", "eth0", ...shaping]);
    }
    const store = join(folder, "store.db");
    const nodeOn = (host: number, ...args: string[]): [string, string[]] => {
      const [program, ...words] = hosts[host]!.via;
      return [program!, [...words, process.execPath, ...args]];
    };
    for (const host of [1, 2]) {
      const flags = ["--store", store, "--slots", String(slots[host]), "--nats", nats.url];
      const node = spawn(...nodeOn(host, pathOf("../../dist/cli/main.js"), "node", linkWorkFile, ...flags));
      cleanUps.push(() => stopProcess(node, "SIGKILL"));
      await once(node.stderr, "data");
    }
    const request = JSON.stringify([trial, { store, slots: slots[0], nats: nats.url }]);
    const owner = nodeOn(0, pathOf("../../node_modules/.bin/jiti"), pathOf("link-trial.ts"), "trial", request);
    return JSON.parse((await promisify(execFile)(...owner)).stdout) as TrialResult;
  } finally {
    for (const cleanUp of cleanUps.reverse()) await cleanUp();
  }
}

/** On 8 slots. Latency counts from the source. A rate of Infinity means that the stream always has a backlog. */
export async function splitLists(...range: number[]): Promise<void> {
  const random = new Random(1);
  const listOf = (length: number, ms: number): number[] => Array<number>(length).fill(ms);
  const cases: [name: string, list: string, input: () => number[], options: StreamOptions, rate: number][] = [
    ["map", "6 x 50 ms", () => listOf(6, 50), { throughput: "5/s" }, 5],
    ["map", "6 x 50 ms", () => listOf(6, 50), { latency: "80ms" }, 5],
    ["map", "6 x 50 ms", () => listOf(6, 50), {}, 2],
    ["each", "6 x 50 ms", () => listOf(6, 50), { throughput: "5/s" }, 5],
    ["map", "0-8 x 50ms", () => listOf(random.below(9), 50), { throughput: "5/s" }, 5],
    ["map", "100 x 4 ms", () => listOf(100, 4), { throughput: "5/s" }, 5],
    ["map", "6 x 0 ms", () => listOf(6, 0), { throughput: "100/s" }, 100],
    ["map", "6 x 50 ms", () => listOf(6, 50), {}, Infinity],
  ];
  printRow("step", "list", "objective", "processors", "got/s", "median ms", "p95 ms");
  for (const [name, list, input, options, rate] of pick(cases, ...range)) {
    await withEngine({ slots: 8, workflows: [linkWorkFile] }, async (engine) => {
      const feed = new TimedStream(engine, name, options, rate, input);
      await sleep(7000);
      const first = feed.timings.length;
      await sleep(5000);
      const timings = feed.timings.slice(first);
      const latencies = [0.5, 0.95].map((share) => (rate < Infinity ? quantile(timings.map(latencyOf), share) : "-"));
      const objective = String(options.throughput ?? options.latency ?? "none");
      printRow(name, list, objective, feed.stream.status()!.processors, rateOf(timings), ...latencies);
      await feed.end();
    });
  }
}
