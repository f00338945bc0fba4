// Compares admission with no settings against the best fixed number of tasks in flight, on one node. For each workload
// it finds the best setting, and then lets that setting and the node with no settings take turns.
import { parseArgs } from "node:util";
import { readResults, saveResult } from "../results.ts";
import { printAdmission, type Comparison } from "./report.ts";
import { outcomeOf, runTrial, type Trial, type TrialOptions } from "./trial.ts";
import { workloads } from "./workloads.ts";

/** The limit for a trial when no other has shown how long the workload takes. */
const firstSecondsMax = 60;
/** How many times as long as the best setting a trial may take. A trial that is stopped is judged by what it had done. */
const patience = { fixed: 1.1, own: 2.5 };

interface Options {
  repeats: number;
  /** Skip the sweep. */
  saved: boolean;
}

async function loggedTrial(name: string, options: TrialOptions): Promise<Trial> {
  const workload = workloads[name]!;
  const trial = await runTrial(workload, options);
  const { seconds, perSecond, peak, error } = trial;
  const facts = [
    `${outcomeOf(workload, trial)} after ${seconds.toFixed(1)} s`,
    `${perSecond.toFixed(1)} tasks/s`,
    peak && `${peak.workers} workers, ${Math.round(peak.bytes / 1e6)} MB`,
    error,
  ];
  console.error(`${name}, ${options.inFlight ?? "no settings"}: ${facts.filter(Boolean).join(", ")}`);
  return trial;
}

/** Tries each setting once. `best` is the quickest that passed, if any did. */
async function sweep(name: string): Promise<{ fixed: Comparison["fixed"]; best?: number }> {
  const workload = workloads[name]!;
  const fixed: Comparison["fixed"] = {};
  let best: number | undefined;
  for (const inFlight of workload.settings) {
    const bestSeconds = best ? fixed[best]!.seconds : Infinity;
    const secondsMax = Math.min(firstSecondsMax, patience.fixed * bestSeconds);
    const trial = (fixed[inFlight] = await loggedTrial(name, { inFlight, secondsMax, stopsOverMemory: true }));
    if (outcomeOf(workload, trial) === "passed" && trial.seconds < bestSeconds) best = inFlight;
  }
  return { fixed, best };
}

/** Returns the last sweep, unless it lacks one of the workload's settings. */
function savedSweep(name: string): { fixed: Comparison["fixed"]; best?: number } {
  const saved = readResults<Comparison>("admission")[name];
  const isComplete = saved && workloads[name]!.settings.every((inFlight) => inFlight in saved.fixed);
  return isComplete ? { fixed: saved.fixed, best: saved.best.inFlight } : { fixed: {} };
}

async function compare(name: string, { repeats, saved }: Options): Promise<void> {
  const { fixed, best } = saved ? savedSweep(name) : await sweep(name);
  const inFlight = best ?? workloads[name]!.settings[0]!;
  const trials = best && !saved ? [fixed[best]!] : [];
  const own: Trial[] = [];
  while (own.length < repeats) {
    if (trials.length === own.length) trials.push(await loggedTrial(name, { inFlight, secondsMax: firstSecondsMax }));
    const secondsMax = trials.at(-1)!.finished ? patience.own * trials.at(-1)!.seconds : firstSecondsMax;
    own.push(await loggedTrial(name, { secondsMax }));
  }
  saveResult<Comparison>("admission", name, { own, best: { inFlight, trials }, fixed });
}

function countOf(flag: string, text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new Error(`${flag} must be a whole number from 1, but got "${text}"`);
  return Number(text);
}

export async function sweepAdmission(args: string[]): Promise<void> {
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      saved: { type: "boolean", default: false },
      repeats: { type: "string", default: "3" },
      together: { type: "string", default: "1" },
    },
  });
  const options = { saved: values.saved, repeats: countOf("--repeats", values.repeats) };
  const together = countOf("--together", values.together);
  const known = Object.keys(workloads);
  const unknown = positionals.find((name) => !known.includes(name));
  if (unknown) throw new Error(`there is no workload "${unknown}"; choose from ${known.join(", ")}`);
  const names = known.filter((name) => positionals.length === 0 || positionals.includes(name));

  for (const name of names) if (!workloads[name]!.isLight) await compare(name, options);
  // The light workloads are taken from the end, where the longest are, so that the loops finish at about the same time.
  const light = names.filter((name) => workloads[name]!.isLight);
  const compareLight = async (): Promise<void> => {
    while (light.length > 0) await compare(light.pop()!, options);
  };
  await Promise.all(Array.from({ length: together }, compareLight));
  printAdmission(names);
}
