// Prints and plots the saved results of the admission benchmark.
import { median } from "../../median.ts";
import type { Panel } from "../../plot.ts";
import { printTable, readResults, savePlot } from "../results.ts";
import { outcomeOf, type Trial } from "./trial.ts";
import { workloads, type Workload } from "./workloads.ts";

export interface Comparison {
  /** The trials with no settings, which took turns with those of the best setting. */
  own: Trial[];
  best: { inFlight: number; trials: Trial[] };
  /** One trial for each setting of the sweep. */
  fixed: Record<number, Trial>;
}

function savedComparisons(names: string[]): [Workload, Comparison][] {
  const saved = readResults<Comparison>("admission");
  return names.flatMap((name) => (saved[name] ? [[workloads[name]!, saved[name]]] : []));
}

/** A trial in which a task failed counts as 0, however quickly it got there. */
function rateOf(trials: Trial[]): number {
  return median(trials.map(({ failed, perSecond }) => (failed ? 0 : perSecond)));
}

/** Says how the trials went wrong, such as "failed in 2 of 3". The text is empty if all passed. */
function describeFailures(workload: Workload, trials: Trial[]): string {
  const outcomes = trials.map((trial) => outcomeOf(workload, trial)).filter((outcome) => outcome !== "passed");
  return outcomes.length > 0 ? `${[...new Set(outcomes)].join(" or ")} in ${outcomes.length} of ${trials.length}` : "";
}

function rowOf([workload, { own, best }]: [Workload, Comparison]): string[] {
  const highest = (read: (trial: Trial) => number | undefined, format: (value: number) => string): string => {
    const values = own.flatMap((trial) => read(trial) ?? []);
    return values.length > 0 ? format(Math.max(...values)) : "";
  };
  const bestFailures = describeFailures(workload, best.trials);
  return [
    workload.title,
    `${best.inFlight}${bestFailures && ` (${bestFailures})`}`,
    ...[best.trials, own].map((trials) => Number(rateOf(trials).toPrecision(3)).toLocaleString("en")),
    rateOf(best.trials) > 0 ? `${Math.round((100 * rateOf(own)) / rateOf(best.trials))}%` : "",
    describeFailures(workload, own) || "yes",
    highest(
      ({ refused }) => refused,
      (share) => `${(100 * share).toFixed(1)}%`,
    ),
    highest(({ peak }) => peak?.workers, String),
    highest(
      ({ peak }) => peak?.bytes,
      (bytes) => `${Math.round(bytes / 1e6)} MB`,
    ),
  ];
}

function panelOf([workload, { own, best, fixed }]: [Workload, Comparison]): Panel {
  const worth = (trial: Trial): number =>
    ["passed", "too slow"].includes(outcomeOf(workload, trial)) ? trial.perSecond : 0;
  // An object lists its integer keys in ascending order.
  const settings = Object.keys({ ...fixed, [best.inFlight]: true }).map(Number);
  const trialsAt = (count: number): Trial[] => (count === best.inFlight ? best.trials : [fixed[count]!]);
  return {
    kind: "line",
    title: workload.title,
    xLabel: "tasks in flight",
    yLabel: "tasks/s",
    x: settings.map((count) => (count % 1024 ? String(count) : `${count / 1024}k`)),
    series: [
      { name: "fixed", values: settings.map((count) => median(trialsAt(count).map(worth))) },
      { name: "no settings", values: settings.map(() => median(own.map(worth))) },
    ],
  };
}

/** The rates are medians. The columns after "Share" are about the trials with no settings, and show the worst. */
export function printAdmission(names: string[]): void {
  printTable(
    [
      "Workload",
      "Best fixed",
      "Its tasks/s",
      "No settings",
      "Share",
      "Passed",
      "Refused",
      "Peak workers",
      "Peak memory",
    ],
    savedComparisons(names).map(rowOf),
  );
}

export function reportAdmission(): void {
  const names = Object.keys(workloads);
  printAdmission(names);
  savePlot("admission", {
    title: "No settings against each fixed number in flight",
    subtitle:
      "One node on two cores, SQLite, ramp-up included. A trial that fails or takes too much memory counts as 0.",
    columns: 3,
    panels: savedComparisons(names).map(panelOf),
  });
}
