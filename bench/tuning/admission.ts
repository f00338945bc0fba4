// Admission with no settings against every fixed number of tasks in flight, on one node and SQLite.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { taskSql } from "../../src/store/row-codec.ts";
import { querySqlite } from "../../test/support/sqlite.ts";
import { median } from "../median.ts";
import { memoryCage } from "./cage.ts";
import type { Job } from "./flows.ts";
import { bin, pathOf, printTable, readResults, savePlot, saveResult } from "./results.ts";
import { startService, type ServiceModel } from "./service.ts";

interface Workload {
  title: string;
  job: Job;
  service?: ServiceModel;
  memoryBytes?: number;
}

const steady = { capacity: () => 24, workMs: 50 };
export const workloads: Record<string, Workload> = {
  noop: { title: "no-op tasks", job: { noop: 80_000 } },
  compute: { title: "CPU-bound functions", job: { compute: 300 } },
  command: { title: "CPU-bound commands", job: { command: 100 } },
  zlib: { title: "zlib", job: { zlib: 150 } },
  wait: { title: "100 ms waits", job: { wait: 160_000 } },
  service: { title: "HTTP service", job: { call: 2400 }, service: steady },
  dip: {
    title: "HTTP service with a dip",
    job: { call: 2400 },
    service: { ...steady, capacity: (ms) => (ms > 2000 && ms < 4500 ? 6 : 24) },
  },
  memory: { title: "500 MB tasks in 2 GB", job: { large: 15 }, memoryBytes: 2e9 },
  mix: { title: "mix", job: { noop: 5000, compute: 100, command: 20, wait: 5000, call: 1500 }, service: steady },
};

const settings = [2, 3, 8, 32, 128, 512, 2048, 8192];
/** A fixed setting that is this much slower is stopped, and is judged by what it had finished. */
const patience = 1.25;
const repeats = 3;

export interface Trial {
  perSecond: number;
  seconds: number;
  finished: boolean;
  /** The share of requests that were refused, and the processes that were killed for lack of memory. */
  refused: number;
  killed: number;
}

function progress(store: string): { done: number; began: number; ended: number | null } {
  return querySqlite<ReturnType<typeof progress>>(
    store,
    `SELECT (SELECT count(*) FROM tasks WHERE step > 0 AND ${taskSql.isPart()} AND state = 'done') AS done,
        created_at AS began, CASE state WHEN 'completed' THEN ended_at END AS ended FROM runs`,
  )[0]!;
}

const tasksOf = (job: Job): number => Object.values(job).reduce<number>((sum, count) => sum + Number(count), 0);

/** Every trial has a new store, so nothing is learned beforehand. The time runs from the run's creation. */
export async function trial(
  { job, service: model, memoryBytes }: Workload,
  flags: string[],
  seconds = 60,
): Promise<Trial> {
  const cage = memoryBytes ? memoryCage(memoryBytes) : undefined;
  if (memoryBytes && !cage) throw new Error("this workload needs the right to make a memory cgroup");
  const folder = mkdtempSync(join(tmpdir(), "flyball-tuning-"));
  const service = model && (await startService(model));
  const store = join(folder, "store.db");
  const input = JSON.stringify({ ...job, url: service?.url });
  const [program, ...words] = [...(cage?.via ?? []), process.execPath, bin, "run", pathOf("flows.ts")];
  const child = spawn(program!, [...words, "--store", store, "--input", input, ...flags], { stdio: "ignore" });
  const deadline = setTimeout(() => child.kill("SIGKILL"), 1000 * seconds + 500);
  // A trial that has hardly begun by then is stopped sooner.
  const halfTime = setTimeout(
    () => progress(store).done < tasksOf(job) / 10 && child.kill("SIGKILL"),
    400 * seconds + 500,
  );
  await once(child, "exit");
  clearTimeout(halfTime);
  const stoppedAt = Date.now();
  clearTimeout(deadline);
  service?.close();
  const killed = cage?.kills() ?? 0;
  await cage?.remove();

  const { done, began, ended } = progress(store);
  rmSync(folder, { recursive: true, force: true });
  const took = ((ended ?? stoppedAt) - began) / 1000;
  const { served = 1, refused = 0 } = service?.counts ?? {};
  return {
    perSecond: done / took,
    seconds: took,
    finished: ended !== null,
    refused: refused / (served + refused),
    killed,
  };
}

interface Sweep {
  /** Runs with no settings, in turn with further runs of the best setting. */
  own: Trial[];
  best: { inFlight: number; trials: Trial[] };
  fixed: Record<number, Trial>;
}

/** A setting under which tasks die is no candidate. */
const worth = (one: Trial): number => (one.killed > 0 ? 0 : one.perSecond);
const typical = (trials: Trial[]): number => median(trials.map(worth));

export async function sweepAdmission(names: string[]): Promise<void> {
  for (const name of names.length > 0 ? names : Object.keys(workloads)) {
    const workload = workloads[name]!;
    const own = [await trial(workload, [])];
    const pinned = (count: number): Promise<Trial> =>
      trial(workload, ["--in-flight", String(count)], patience * own[0]!.seconds);
    const fixed: Sweep["fixed"] = {};
    let last: Trial | undefined;
    for (const [index, count] of settings.entries()) {
      // Once a setting takes all the tasks at once, a higher one is the same.
      last = fixed[count] = settings[index - 1]! >= tasksOf(workload.job) ? last! : await pinned(count);
    }
    // An unfinished mix may have done only its cheap tasks.
    const score = (count: number): number => worth(fixed[count]!) * (fixed[count]!.finished ? 1 : 1e-3);
    const inFlight = settings.reduce((a, b) => (score(b) > score(a) ? b : a));
    const trials = fixed[inFlight]!.finished ? [fixed[inFlight]!] : [];
    while (trials.length < repeats) {
      trials.push(await trial(workload, ["--in-flight", String(inFlight)]));
      if (own.length < repeats) own.push(await trial(workload, []));
    }
    saveResult<Sweep>("admission", name, { own, best: { inFlight, trials }, fixed });
    console.log(`${name}: ${(typical(own) / typical(trials)).toFixed(2)} of the best setting, ${inFlight}`);
  }
}

export function reportAdmission(): void {
  const sweeps = Object.entries(readResults<Sweep>("admission"));
  const share = (sweep: Sweep, count: number): number =>
    count === sweep.best.inFlight ? 1 : worth(sweep.fixed[count]!) / typical(sweep.best.trials);
  const mean = (count: number): number => sweeps.reduce((sum, [, sweep]) => sum + share(sweep, count), 0);
  const single = settings.reduce((a, b) => (mean(b) > mean(a) ? b : a));
  const percent = (value: number): string => `${Math.round(100 * value)}%`;
  printTable(
    ["Workload", "Best fixed", "Its tasks/s", "No settings", "Share", "Refused", "Killed", `Always ${single}`],
    sweeps.map(([name, sweep]) => [
      workloads[name]!.title,
      sweep.best.inFlight,
      ...[sweep.best.trials, sweep.own].map((trials) => Number(typical(trials).toPrecision(3)).toLocaleString("en")),
      percent(typical(sweep.own) / typical(sweep.best.trials)),
      workloads[name]!.service ? `${(100 * Math.max(...sweep.own.map((one) => one.refused))).toFixed(1)}%` : "",
      workloads[name]!.memoryBytes ? Math.max(...sweep.own.map((one) => one.killed)) : "",
      sweep.fixed[single]!.killed > 0 ? "tasks die" : percent(share(sweep, single)),
    ]),
  );
  savePlot("admission", {
    title: "No settings against each fixed number in flight",
    subtitle: "One node on two cores, SQLite, ramp-up included. A setting under which tasks die counts as 0.",
    columns: 3,
    panels: sweeps.map(([name, sweep]) => ({
      kind: "line",
      title: workloads[name]!.title,
      xLabel: "tasks in flight",
      yLabel: "tasks/s",
      x: settings.map((count) => (count < 1024 ? String(count) : `${count / 1024}k`)),
      series: [
        { name: "fixed", values: settings.map((count) => share(sweep, count) * typical(sweep.best.trials)) },
        { name: "no settings", values: settings.map(() => typical(sweep.own)) },
      ],
    })),
  });
}
