// Measures whether real streams reach their plans, and whether their advice is true. main.ts runs these parts.
import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import type { StreamOptions, StreamStatus } from "flyball";
import { Random } from "../../src/planner/random.ts";
import { compute } from "./graphs.ts";
import { TimedStream, printRow, rateOf, withEngine, workFile } from "./harness.ts";
import { roundsFor } from "./throughput.ts";

const workflows = [workFile, fileURLToPath(new URL("plan-work.ts", import.meta.url))];

interface Trial {
  name: string;
  slots?: number;
  options: StreamOptions;
  input: () => unknown;
  seconds: number;
}

/** Runs a stream that always has a backlog. Returns its last status, and its rate in the second half of the time. */
function runTrial({ name, slots, options, input, seconds }: Trial): Promise<StreamStatus & { rate: number }> {
  return withEngine({ slots, workflows }, async (engine) => {
    const feed = new TimedStream(engine, name, options, Infinity, input);
    await sleep(500 * seconds);
    const first = feed.timings.length;
    await sleep(500 * seconds);
    const status = { ...feed.stream.status()!, rate: rateOf(feed.timings.slice(first)) };
    await feed.end();
    return status;
  });
}

/** The plan is in effect once five results in a row come at its rate. */
export async function planSwitch(): Promise<void> {
  printRow("plan at s", "plan/s", "effect at s", "30 items s");
  await withEngine({ slots: 13, workflows }, async (engine) => {
    const began = performance.now();
    const feed = new TimedStream(engine, "scans", {}, Infinity, () => 0);
    await feed.until(() => feed.stream.status()?.predicted);
    const plannedAt = performance.now();
    await feed.until(() => feed.timings.length >= 30);
    const { throughput } = feed.stream.status()!.predicted!;
    const { timings } = feed;
    const first = timings.slice(0, -4).find((_, at) => rateOf(timings.slice(at, at + 5)) > 0.9 * throughput);
    const seconds = (at = NaN): number => (at - began) / 1000;
    printRow(seconds(plannedAt), throughput, seconds(first?.endedAt), seconds(timings[29]!.endedAt));
    await feed.end();
  });
}

/** An item takes 20 ms, but a share of the items take 420 ms. */
export async function slowItems(): Promise<void> {
  printRow("slow items", "objective", "got/s", "p95 ms");
  for (const [share, latency] of [
    [0.1, undefined],
    [0.1, "300ms"],
    [0.1, "600ms"],
    [0.01, "300ms"],
  ] as const) {
    const random = new Random(1);
    const input = (): number => (random.next() < share ? 210 : 10);
    const { rate, measured, unmet } = await runTrial({
      name: "uneven",
      slots: 5,
      options: { latency },
      input,
      seconds: 14,
    });
    printRow(`${100 * share}%`, latency ?? "none", rate, 1000 * measured!.latency!.p95, unmet ? `  ${unmet}` : "");
  }
}

/** Runs each stream on too few slots, and then on as many as it asks for. */
export async function followAdvice(): Promise<void> {
  printRow("workflow", "slots", "asked/s", "got/s", "asked ms", "p95 ms");
  for (const [name, rate, latencyMs, input] of [
    ["fork", 15, 85, -1],
    ["uneven", 60, 120, 40],
  ] as const) {
    for (let slots = 2; slots;) {
      const options = { throughput: `${rate}/s`, latency: `${latencyMs}ms` } as const;
      const status = await runTrial({ name, slots, options, input: () => input, seconds: 10 });
      const { measured, unmet = "" } = status;
      printRow(name, slots, rate, status.rate, latencyMs, 1000 * measured!.latency!.p95, unmet && `  ${unmet}`);
      slots = Number(/(\d+) processors would meet it/.exec(unmet)?.[1] ?? 0);
    }
  }
  const limited = await runTrial({ name: "remote", options: { throughput: "50/s" }, input: () => 0, seconds: 7 });
  console.log(`remote: ${limited.unmet}. The bottleneck is ${limited.planned!.bottleneck}`);
}

/** The source, the store and the tasks all compete for the machine's cores. */
export async function largeInputs(): Promise<void> {
  printRow("input MB", "source ms", "task ms", "plan/s", "got/s", "got/plan");
  for (const [megabytes, sourceMs, taskMs] of [
    [1, 0, 5],
    [1, 10, 20],
    [4, 0, 30],
    [0.1, 15, 5],
    [0.5, 3, 40],
  ] as const) {
    const pixels = randomBytes(megabytes * 1e6);
    const [rounds, sourceRounds] = [roundsFor(taskMs), roundsFor(sourceMs)];
    const input = (): unknown => ({ pixels, rounds, checksum: compute(1, sourceRounds) });
    const { rate, predicted, planned } = await runTrial({ name: "frames", options: {}, input, seconds: 10 });
    const { throughput } = predicted!;
    printRow(megabytes, sourceMs, taskMs, throughput, rate, rate / throughput, `  ${planned!.bottleneck}`);
  }
}
