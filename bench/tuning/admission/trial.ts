// Runs a workload once on a new SQLite store, so that nothing is learned beforehand, and measures it.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { anonymousBytesOf, workersOf } from "../../../soak/processes.ts";
import { taskSql } from "../../../src/store/row-codec.ts";
import { querySqlite } from "../../../test/support/sqlite.ts";
import { bin, pathOf } from "../results.ts";
import type { Fixture } from "./fixtures.ts";
import type { Workload } from "./workloads.ts";

export interface Trial {
  /** The tasks that got a result in a second, from the creation of the run to its end. */
  perSecond: number;
  seconds: number;
  /** Every task has a result, which may be its fallback. */
  finished: boolean;
  /** The node ended by itself without finishing. A trial that neither finished nor failed was stopped. */
  failed?: boolean;
  /** The share of requests that were refused, where any can be. */
  refused?: number;
  /** The processes that were killed for lack of memory. */
  killed: number;
  /** The most workers at once and the most memory that they held together, where the workload bounds that memory. */
  peak?: { workers: number; bytes: number };
  /** The message of a node that failed. */
  error?: string;
}

export interface TrialOptions {
  /** The fixed setting. Without one, the node tunes itself. */
  inFlight?: number;
  secondsMax: number;
  /** Stop as soon as the trial has taken too much memory, instead of measuring how much it takes. */
  stopsOverMemory?: boolean;
}

interface Progress {
  done: number;
  began: number;
  ended: number | null;
}

/** A shorter interval misses fewer peaks of memory, but takes more CPU time from the node. */
const pollMs = 50;
/** The time that a node needs to start, which does not count towards a trial's limit. */
const startUpMs = 1000;

function isOverMemory({ bytesMax = Infinity }: Workload, { killed, peak }: Pick<Trial, "killed" | "peak">): boolean {
  return killed > 0 || (peak?.bytes ?? 0) > bytesMax;
}

export function outcomeOf(workload: Workload, trial: Trial): "passed" | "over memory" | "too slow" | "failed" {
  if (isOverMemory(workload, trial)) return "over memory";
  return trial.finished ? "passed" : trial.failed ? "failed" : "too slow";
}

function readProgress(store: string, isStream: boolean): Progress | undefined {
  const tasksDone = `SELECT count(*) FROM tasks WHERE step > 0 AND ${taskSql.isPart()} AND state IN ('done', 'fallback')`;
  const [done, table] = isStream ? ["committed - failed", "streams"] : [`(${tasksDone})`, "runs"];
  return querySqlite<Progress>(
    store,
    `SELECT ${done} AS done, created_at AS began, ended_at AS ended FROM ${table}`,
  )[0];
}

/** Returns the words of the command that runs the workload. A stream's items are written to a file in `folder`. */
function commandOf(workload: Workload, fixture: Fixture, folder: string, isStream: boolean): string[] {
  const { file, tasks, flags = [] } = workload;
  const input = JSON.stringify({ tasks, ...workload.input, ...fixture.input });
  const items = join(folder, "items.jsonl");
  if (isStream) writeFileSync(items, `${input}\n`.repeat(tasks));
  const workflow = isStream ? workload.streamWorkflow : workload.workflow;
  return [
    ...(fixture.via ?? []),
    process.execPath,
    bin,
    ...(isStream ? ["stream", "--inputs", items] : ["run", "--input", input]),
    pathOf(`admission/${file}`),
    ...(workflow ? ["--workflow", workflow] : []),
    ...flags,
  ];
}

async function measure(workload: Workload, fixture: Fixture, folder: string, options: TrialOptions): Promise<Trial> {
  const { inFlight, secondsMax, stopsOverMemory } = options;
  const isStream = !!workload.streamWorkflow && !inFlight;
  const store = join(folder, "store.db");
  const [program, ...words] = commandOf(workload, fixture, folder, isStream);
  if (inFlight) words.push("--in-flight", String(inFlight));
  const node = spawn(program!, [...words, "--store", store], { stdio: ["ignore", "ignore", "pipe"] });

  const peak = workload.bytesMax ? { workers: 0, bytes: 0 } : undefined;
  const memoryUse = (): Pick<Trial, "killed" | "peak"> => ({ killed: fixture.kills?.() ?? 0, peak });
  const stop = (): boolean => node.kill("SIGKILL");
  const poll = (): void => {
    fixture.poll?.(node.pid!);
    if (peak) {
      const sizes = workersOf(node.pid!).map(anonymousBytesOf);
      peak.workers = Math.max(peak.workers, sizes.length);
      peak.bytes = Math.max(
        peak.bytes,
        sizes.reduce((sum, bytes) => sum + bytes, 0),
      );
    }
    if (stopsOverMemory && isOverMemory(workload, memoryUse())) stop();
  };
  const hasHardlyBegun = (): boolean => (readProgress(store, isStream)?.done ?? 0) < workload.tasks / 5;
  const timers = [
    setInterval(poll, pollMs),
    setTimeout(() => hasHardlyBegun() && stop(), startUpMs + (1000 * secondsMax) / 2),
    setTimeout(stop, startUpMs + 1000 * secondsMax),
  ];
  const stderr = text(node.stderr);
  await once(node, "exit").finally(() => timers.forEach(clearTimeout));
  const exitedAt = Date.now();

  const progress = readProgress(store, isStream);
  if (!progress) throw new Error(`"${workload.title}" did not start: ${await stderr}`);
  const { done, began, ended } = progress;
  const seconds = ((ended ?? exitedAt) - began) / 1000;
  const finished = ended !== null && done === workload.tasks;
  const refusals = fixture.refusals?.();
  return {
    perSecond: done / seconds,
    seconds,
    finished,
    failed: !finished && (!node.killed || ended !== null),
    refused: refusals && refusals / (refusals + (workload.input?.call ?? done)),
    ...memoryUse(),
    error: node.exitCode ? /^flyball: .*/m.exec(await stderr)?.[0] : undefined,
  };
}

export async function runTrial(workload: Workload, options: TrialOptions): Promise<Trial> {
  const folder = mkdtempSync(join(tmpdir(), "flyball-tuning-"));
  let fixture: Fixture = {};
  try {
    fixture = (await workload.setUp?.(folder)) ?? {};
    return await measure(workload, fixture, folder, options);
  } finally {
    await fixture.close?.();
    rmSync(folder, { recursive: true, force: true });
  }
}
