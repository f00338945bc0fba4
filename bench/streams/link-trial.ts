// Runs one stream until it is steady on its plan, and compares it with that plan. links.ts calls `runTrial`, or starts
// this file as a program on another host, with the trial and the engine's options as JSON.
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import type { OpenOptions, StreamOptions } from "flyball";
import { TimedStream, quantile, rateOf, withEngine } from "./harness.ts";

export const linkWorkFile = fileURLToPath(new URL("link-work.ts", import.meta.url));

export interface Trial {
  name: string;
  options: StreamOptions;
  inputBytes?: number;
  /** The stream is measured for `seconds`, after `warmUp` seconds. Inputs come at the objective's rate, or else without pause. */
  warmUp: number;
  seconds: number;
}

/** Latencies are in seconds, from admission to commit. `shape` has the number of processors on each node. */
export interface TrialResult {
  shape: string;
  plannedRate: number;
  rate: number;
  plannedLatency: number;
  p95: number;
}

export function runTrial(trial: Trial, engineOptions: Partial<OpenOptions>): Promise<TrialResult> {
  const { name, options, inputBytes = 0, warmUp, seconds } = trial;
  return withEngine({ workflows: [linkWorkFile], ...engineOptions }, async (engine) => {
    const feed = new TimedStream(
      engine,
      name,
      options,
      parseFloat(String(options.throughput ?? Infinity)),
      () => new Uint8Array(inputBytes),
    );
    // Closing the engine interrupts the stream, which is quicker than letting its items end.
    feed.done.catch(() => {});
    await sleep(1000 * warmUp);
    const first = feed.timings.length;
    await sleep(1000 * seconds);
    const { planned, predicted, measured } = feed.stream.status()!;
    const timings = feed.timings.slice(first);
    const nodes = planned!.nodes.flat();
    const counts = [...new Set(nodes)].map((node) => nodes.filter((other) => other === node).length);
    // Results come in bursts, so the rate is the median of those over several spans of half the items.
    const half = Math.ceil(timings.length / 2);
    const rate = quantile(
      timings.slice(half).map((_, at) => rateOf(timings.slice(at, at + half + 1))),
      0.5,
    );
    const { throughput: plannedRate, latency: plannedLatency } = predicted!;
    return { shape: counts.join("+"), plannedRate, rate, plannedLatency, p95: measured!.latency!.p95 };
  });
}

if (process.argv[2] === "trial") {
  const [trial, engineOptions] = JSON.parse(process.argv[3]!) as Parameters<typeof runTrial>;
  console.log(JSON.stringify(await runTrial(trial, engineOptions)));
}
