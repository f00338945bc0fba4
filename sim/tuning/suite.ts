// Scores a range of seeds, for main.ts and the benchmark. It does the I/O that makes this quick: it bundles the
// simulator, and keeps the best fixed times in the temporary folder.
import { createHash } from "node:crypto";
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { runInThisContext } from "node:vm";
import { buildSync } from "esbuild";
import { nextAttempt } from "../../src/policy/retry.ts";
import type { Step } from "../../src/workflow/graph.ts";
import type { BestFixed } from "./best-fixed.ts";
import { costs } from "./costs.ts";
import type * as Simulator from "./score.ts";
import { generateUnsafeWorkload, generateWorkload, kinds, type Workload } from "./workloads.ts";

/** The files that decide how long a fixed setting takes, apart from the generator and the retry policy. */
const modelFiles = ["attempts", "best-fixed", "cores", "costs", "fifo", "services", "trial", "workers"];

const pathOf = (name: string): string => fileURLToPath(new URL(`${name}.ts`, import.meta.url));
const hashOf = (value: unknown): string =>
  createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, 16);

/** jiti turns each use of an import into a call, so the simulator is several times quicker as one bundle. */
function loadSimulator(): typeof Simulator {
  const { outputFiles } = buildSync({
    entryPoints: [pathOf("score")],
    bundle: true,
    write: false,
    platform: "node",
    format: "cjs",
    define: { "import.meta.url": JSON.stringify(import.meta.url) },
  });
  const module = { exports: {} };
  const source = `(function (module, require) {"use strict";${outputFiles[0]!.text}\n})`;
  const define = runInThisContext(source, "simulator-bundle.js") as (...args: unknown[]) => void;
  define(module, (name: string) => process.getBuiltinModule(name));
  return module.exports as typeof Simulator;
}

/** What the retry policy does after some 429s, which is all of the policy that a passing fixed setting depends on. */
function retryDelays(): unknown[] {
  const step: Step = { name: "call", verb: "map", needs: [], after: [], effect: "none" };
  return [undefined, 1000].flatMap((retryAfterMs) =>
    Array.from({ length: 12 }, (_, overloads) => {
      const spec = { runId: "run", attempt: 1, overloads, overloadedSince: 0 };
      const outcome = { kind: "overloaded", error: { name: "", message: "" }, retryAfterMs } as const;
      return nextAttempt(step, { step: 0, part: 0 }, spec, outcome, overloads * 100_000).delayMs;
    }),
  );
}

/** The workloads of the seeds, and only those of the chosen kinds if there are any. */
export function workloadsOf(first: number, count: number, chosen: readonly string[] = []): Workload[] {
  return Array.from({ length: count }, (_, offset) => first + offset)
    .flatMap((seed) => [generateWorkload(seed), generateUnsafeWorkload(seed) ?? []].flat())
    .filter(({ kind }) => chosen.length === 0 || chosen.includes(kind));
}

export class Suite {
  readonly #simulator = loadSimulator();
  readonly #cachePath: string;
  /** By the hash of the workload. */
  readonly #bestFixed: Map<string, BestFixed>;

  constructor() {
    const model = hashOf([modelFiles.map((name) => readFileSync(pathOf(name), "utf8")), retryDelays()]);
    this.#cachePath = join(tmpdir(), `flyball-best-fixed-${model}.jsonl`);
    const lines = existsSync(this.#cachePath) ? readFileSync(this.#cachePath, "utf8").split("\n").slice(0, -1) : [];
    this.#bestFixed = new Map(lines.map((line) => JSON.parse(line) as [string, BestFixed]));
  }

  score(workload: Workload, options?: Simulator.ScoreOptions): Simulator.Score {
    const isJudgedByTime = (kinds as string[]).includes(workload.kind);
    return this.#simulator.scoreWorkload(workload, isJudgedByTime ? this.#findBest(workload) : undefined, options);
  }

  #findBest(workload: Workload): BestFixed {
    // A fixed setting that relies on the tolerance would be ignoring the user's `--memory`.
    if (workload.memoryOptionBytes)
      workload = { ...workload, memoryOptionBytes: workload.memoryOptionBytes / costs.memoryTolerance };
    const key = hashOf(workload);
    let best = this.#bestFixed.get(key);
    if (!best) {
      best = this.#simulator.findBestFixed(workload);
      appendFileSync(this.#cachePath, `${JSON.stringify([key, best])}\n`);
    }
    return best;
  }
}
