import { expect, test } from "vitest";
import { Simulator } from "../sim/faults/simulator.ts";

const seeds = Number(process.env.SOAK_SEEDS ?? 100_000);

test(`the promises hold on ${seeds} seeds`, async () => {
  const simulator = new Simulator();
  for (let seed = 0; seed < seeds; seed++) {
    await simulator.runSeed(seed);
    // The simulator never waits, and the test runner needs a turn now and then.
    if (seed % 100 === 0) await new Promise(setImmediate);
  }
  console.log(`${seeds} seeds, ${simulator.steps} steps`, simulator.counts);
  expect(simulator.counts.get("crash")).toBeGreaterThan(seeds / 10);
});
