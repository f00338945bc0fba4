// Measures the memory that a large file takes, and the time of many small commands with outputs. docs/benchmarks.md has
// the results. Usage: npm run bench:files [-- large large-s3 small]
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { startMinio } from "../../test/support/minio.ts";
import { bin, execute, localPath, report, runSections, sqliteStore } from "../race/harness.ts";

/** The resident memory and the proportional share (which counts shared pages once) of each process in a tree, in kB. */
function memoryOf(pid: number): { rss: number; pss: number }[] {
  try {
    const rollup = readFileSync(`/proc/${pid}/smaps_rollup`, "utf8");
    const [rss, pss] = [/^Rss: +(\d+)/m, /^Pss: +(\d+)/m].map((pattern) => Number(pattern.exec(rollup)![1]));
    const children = readdirSync(`/proc/${pid}/task`).map((id) =>
      readFileSync(`/proc/${pid}/task/${id}/children`, "utf8"),
    );
    return [{ rss: rss!, pss: pss! }, ...(children.join(" ").match(/\d+/g) ?? []).map(Number).flatMap(memoryOf)];
  } catch {
    // The process has ended.
    return [];
  }
}

function run(workflow: string, input: unknown, flags: string[] = [], env = {}): ReturnType<typeof execute> {
  const args = ["run", localPath("../files/flows.mjs"), "--workflow", workflow, "--input", JSON.stringify(input)];
  const options = { env: { ...process.env, ...env }, maxBuffer: Infinity };
  return execute(process.execPath, [bin, ...args, "--store", sqliteStore(), ...flags], options);
}

async function large(where: string, flags?: string[], env?: object): Promise<void> {
  const [bytes, began] = [2 * 2 ** 30, performance.now()];
  const running = run("large", bytes, flags, env);
  const peak = { one: 0, all: 0 };
  const timer = setInterval(() => {
    const processes = memoryOf(running.child.pid!);
    peak.one = Math.max(peak.one, ...processes.map(({ rss }) => rss));
    peak.all = Math.max(
      peak.all,
      processes.reduce((sum, { pss }) => sum + pss, 0),
    );
  }, 50);
  const { stdout } = await running.finally(() => clearInterval(timer));
  assert.equal(Number(JSON.parse(String(stdout))), bytes);
  const [one, all] = [peak.one, peak.all].map((kB) => `${Math.round((kB * 1024) / 1e6)} MB`);
  report(`2 GiB through three tasks, ${where}`, `${secondsSince(began)}; ${all} in all, ${one} in the largest process`);
}

function secondsSince(began: number): string {
  return `${((performance.now() - began) / 1000).toFixed(1)} s`;
}

await runSections({
  large: () => large("on a disk"),
  "large-s3": async () => {
    const server = await startMinio();
    // The small cache makes each task download its input.
    const env = { ...server.env, FLYBALL_FILES_CACHE: "100MB" };
    await large("in S3", ["--files", "s3://files/bench"], env).finally(() => server.remove());
  },
  small: async () => {
    const began = performance.now();
    const { stdout } = await run("small", [...Array(1000).keys()]);
    report("1,000 samples of three commands with outputs", secondsSince(began));
    const results = JSON.parse(String(stdout)) as { out: { path: string } }[];
    assert.equal(readFileSync(results[999]!.out.path, "utf8"), "999\n");
  },
});
