// Measures a pipeline with `cache` beside Snakemake, and the cost of one hit. docs/benchmarks.md has the results.
// Usage: npm run bench:cache [-- samples hits]
import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { open } from "flyball";
import {
  bin,
  execute,
  localPath,
  onBothStores,
  report,
  requireProgram,
  runSections,
  scratch,
} from "../race/harness.ts";

const sampleCount = 1000;
const hitCount = 20_000;

async function timed<T>(work: () => Promise<T>): Promise<[seconds: number, result: T]> {
  const began = performance.now();
  const result = await work();
  return [(performance.now() - began) / 1000, result];
}

/** Every sample has other contents, so no task shares its result with another. */
function newProject(): { cwd: string; maxBuffer: number } {
  const cwd = mkdtempSync(join(scratch, "samples-"));
  mkdirSync(join(cwd, "raw"));
  for (let index = 0; index < sampleCount; index++) {
    const lines = Array.from({ length: 20 }, (_, line) => `read ${index} ${(line * line) % 7}\n`);
    writeFileSync(join(cwd, "raw", `s${index}.txt`), lines.join(""));
  }
  return { cwd, maxBuffer: 2 ** 28 };
}

async function compareWithSnakemake(): Promise<void> {
  const snakemake = requireProgram("snakemake", "snakemake");
  const [theirs, ours] = [newProject(), newProject()];
  const flags = ["--scheduler", "greedy", "--quiet", "--cores", String(availableParallelism())];
  for (const name of ["first run", "nothing changed"]) {
    const [peer] = await timed(() =>
      execute(snakemake, ["-s", localPath("../cache/Snakefile"), ...flags, "--config", `count=${sampleCount}`], theirs),
    );
    const [own, { stdout, stderr }] = await timed(() =>
      execute(process.execPath, [bin, "run", localPath("../cache/flow.mjs"), "--input", String(sampleCount)], ours),
    );
    const ranks = join(theirs.cwd, "rank");
    const bytes = readdirSync(ranks).reduce((sum, one) => sum + statSync(join(ranks, one)).size, 0);
    assert.equal(Number(stdout), bytes);
    assert.match(stderr, name === "first run" ? /Cache: 0 tasks reused/ : /reused, 0 had to run/);
    const times = `Flyball ${own.toFixed(2)} s, Snakemake ${peer.toFixed(2)} s: ${(peer / own).toFixed(2)} times as fast`;
    report(`${sampleCount} samples of three commands, ${name}`, times);
  }
}

async function measureHits(name: string, newStore: () => string): Promise<void> {
  const engine = await open({ store: newStore(), files: scratch, workflows: [localPath("../cache/hits.mjs")] });
  try {
    for (const kind of ["miss", "hit"]) {
      const run = await engine.start("hits", hitCount);
      const [seconds] = await timed(() => run.result());
      assert.equal((await run.status()).cache!.reused, kind === "hit" ? hitCount : 0);
      report(`${name}, a ${kind} of a function that does nothing`, `${((1000 * seconds) / hitCount).toFixed(3)} ms`);
    }
  } finally {
    await engine.close();
  }
}

await runSections({ samples: compareWithSnakemake, hits: () => onBothStores(measureHits) });
