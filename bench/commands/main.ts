// Measures trivial commands against a plain `execFile` loop with four in flight. docs/benchmarks.md has the results.
// Usage: npm run bench:commands [-- map runs stream]
import assert from "node:assert/strict";
import { open } from "flyball";
import { median } from "../median.ts";
import { execute, formatNumber, localPath, report, runSections, sqliteStore } from "../race/harness.ts";

type Engine = Awaited<ReturnType<typeof open>>;

const count = 2000;
const rounds = 3;
const numbers = [...Array(count).keys()];

/** The loop runs in a new process that loads nothing else, because a smaller process forks faster. */
async function plainLoop(): Promise<number> {
  const { stdout } = await execute(process.execPath, [localPath("../commands/plain-loop.mjs"), String(count)]);
  return Number(stdout);
}

/** Each round has a new engine and store, and includes the start of the workers. */
async function flyball(runAll: (engine: Engine) => Promise<unknown>): Promise<number> {
  const engine = await open({ store: sqliteStore(), workflows: [localPath("../commands/flows.mjs")] });
  try {
    const began = performance.now();
    const outputs = await runAll(engine);
    const seconds = (performance.now() - began) / 1000;
    assert.deepEqual(
      outputs,
      numbers.map((n) => `${n}\n`),
    );
    return count / seconds;
  } finally {
    await engine.close();
  }
}

async function compare(name: string, runAll: (engine: Engine) => Promise<unknown>): Promise<void> {
  const rates = { plain: [] as number[], ours: [] as number[] };
  for (let round = 0; round < rounds; round++) {
    rates.plain.push(await plainLoop());
    rates.ours.push(await flyball(runAll));
  }
  const [plain, ours] = [median(rates.plain), median(rates.ours)];
  const ratio = (ours / plain).toFixed(2);
  report(
    `${formatNumber(count)} commands as ${name}`,
    `${formatNumber(ours)}/s, the loop ${formatNumber(plain)}/s: ${ratio}`,
  );
}

await runSections({
  map: () => compare("a map", async (engine) => (await engine.start("map", numbers)).result()),
  runs: () =>
    compare("runs", async (engine) => Promise.all((await engine.startMany("one", numbers)).map((run) => run.result()))),
  stream: () =>
    compare("a stream", async (engine) => {
      const outputs: unknown[] = [];
      for await (const result of engine.stream("one", numbers)) outputs.push("output" in result && result.output);
      return outputs;
    }),
});
