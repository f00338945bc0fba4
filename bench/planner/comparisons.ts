// The experiments that compare the planner's plans with those of the baselines. main.ts runs them.
import { type Graph, type Plan, plan } from "flyball/planner";
import type { Panel } from "../plot.ts";
import { BASELINES, flyball, type Method, planIfMet } from "./baselines.ts";
import { mpegEncoder, randomGraph, workOf } from "./graphs.ts";
import { fixed, geometricMean, mean, type Report, table } from "./report.ts";

const MACHINE = { processors: 32, ports: 4 };
const RATIOS = [0.1, 1, 10];
const LOADS = [0.1, 0.25, 0.5, 0.75, 0.9];
const METHODS = Object.entries({ Flyball: flyball, ...BASELINES });
const BASELINE_NOTE = "Baselines are our reconstructions, timed by the same timetabler.";
const LOAD_AXIS = { kind: "line", x: LOADS, xLabel: "rate, as a share of the greatest" } as const;

const graphsAt = (ratio: number, graphs: number): Graph[] =>
  Array.from({ length: graphs }, (_, seed) => randomGraph(30, ratio, seed));
const maxRate = (graph: Graph): number => MACHINE.processors / workOf(graph);
const defined = <T>(values: readonly (T | undefined)[]): T[] => values.filter((value) => value !== undefined);

/** For each load and each graph, the method's plan, or nothing if it missed the rate. */
function sweep(method: Method, graphs: readonly Graph[]): (Plan | undefined)[][] {
  return LOADS.map((load) => graphs.map((graph) => method(graph, MACHINE, load * maxRate(graph))));
}

/** Measures the latency, the processors and how often the rate is met, and how much duplication helps. */
export function rates(): Report {
  const panels: Panel[][] = [[], [], []];
  const duplication: Panel[] = [];
  const rows: string[][] = [];
  const duplicationRows: string[][] = [];
  for (const ratio of RATIOS) {
    const graphs = graphsAt(ratio, 6);
    const title = `Transfers ${ratio} times compute`;
    const results = METHODS.map(([name, method]) => ({ name, plans: sweep(method, graphs) }));
    const flyballResults = results[0]!.plans;
    const relative = (plans: (Plan | undefined)[], load: number): number[] =>
      defined(plans.map((each, i) => each && each.latency / flyballResults[load]![i]!.latency));
    const processors = (plans: (Plan | undefined)[]): number | undefined =>
      mean(defined(plans).map((p) => p.processors));
    const measures: [string, (plans: (Plan | undefined)[], load: number) => number | undefined][] = [
      ["latency / Flyball's", (plans, load) => geometricMean(relative(plans, load))],
      ["processors used", processors],
      ["rate met (% of graphs)", (plans) => (100 * defined(plans).length) / plans.length],
    ];
    for (const [row, [yLabel, measure]] of measures.entries()) {
      const series = results.map(({ name, plans }) => ({ name, values: plans.map(measure) }));
      panels[row]!.push({ ...LOAD_AXIS, title, yLabel, series });
    }
    for (const { name, plans } of results) {
      const met = `${defined(plans.flat()).length} of ${plans.flat().length}`;
      rows.push([
        `${ratio}`,
        name,
        met,
        fixed(geometricMean(plans.flatMap(relative))),
        fixed(processors(plans.flat()), 1),
      ]);
    }
    const withoutDuplicates = graphs.map(({ tasks, edges }) => ({
      tasks: tasks.map((task) => ({ ...task, duplicable: false })),
      edges,
    }));
    const without = sweep(flyball, withoutDuplicates);
    const latencies = (all: typeof flyballResults): (number | undefined)[] =>
      all.map((plans) => geometricMean(defined(plans).map((each) => each.latency)));
    const series = [
      { name: "Duplication on", values: latencies(flyballResults) },
      { name: "Duplication off", values: latencies(without) },
    ];
    duplication.push({ ...LOAD_AXIS, title, yLabel: "latency", series });
    duplicationRows.push([`${ratio}`, ...without.map((plans, load) => fixed(geometricMean(relative(plans, load))))]);
  }
  return {
    tables: [
      table(["Ratio", "Method", "Rate met", "Latency / Flyball's", "Processors"], rows),
      table(["Ratio", ...LOADS.map((load) => `${100 * load}% load`)], duplicationRows),
    ],
    plots: {
      rates: { title: "Least latency at a given rate", subtitle: BASELINE_NOTE, panels: panels.flat(), columns: 3 },
      duplication: {
        title: "What duplication is worth",
        subtitle: "Flyball, on the same graphs.",
        panels: duplication,
      },
    },
  };
}

/** The most throughput within a latency. A baseline gets the best of 50 rates. */
export function latencyBounds(): Report {
  const slacks = [1.05, 1.25, 1.5];
  const rows: string[][] = [];
  const panels = RATIOS.map((ratio): Panel => {
    const cases = graphsAt(ratio, 3).map((graph) => {
      const top = maxRate(graph);
      const limits = slacks.map((slack) => slack * flyball(graph, MACHINE, top / 1000)!.latency);
      const flyballResults = limits.map(
        (latency) => (planIfMet(() => plan(graph, MACHINE, { latency }))?.throughput ?? 0) / top,
      );
      const baselineResults = Object.values(BASELINES).map((method) => {
        const plans = defined(Array.from({ length: 50 }, (_, i) => method(graph, MACHINE, (top * (i + 1)) / 50)));
        return limits.map((limit) => Math.max(0, ...plans.map((p) => (p.latency <= limit ? p.throughput / top : 0))));
      });
      return [flyballResults, ...baselineResults];
    });
    const series = METHODS.map(([name], m) => ({
      name,
      values: slacks.map((_, s) => mean(cases.map((c) => c[m]![s]!))),
    }));
    for (const [s, slack] of slacks.entries())
      rows.push([`${ratio}`, `${slack}`, ...series.map((each) => fixed(each.values[s]))]);
    const labels = { xLabel: "latency allowed / least latency", yLabel: "throughput / greatest" };
    return { kind: "bar", title: `Transfers ${ratio} times compute`, x: slacks, ...labels, series };
  });
  return {
    tables: [table(["Ratio", "Latency allowed", ...METHODS.map(([name]) => name)], rows)],
    plots: {
      bounded: { title: "Most throughput within a latency", subtitle: `${BASELINE_NOTE} No bar: never met.`, panels },
    },
  };
}

export function mpeg(): Report {
  const graph = mpegEncoder();
  const throughput = 1 / Math.max(...graph.tasks.map((task) => task.time));
  const results = METHODS.map(([name, method]) => ({ name, found: method(graph, MACHINE, throughput) }));
  const panel = (title: string, yLabel: string, key: "latency" | "processors"): Panel => {
    const series = results.map(({ name, found }) => ({ name, values: [found?.[key]] }));
    return { kind: "bar", title, yLabel, x: [""], series };
  };
  const rows = results.map(({ name, found }) => [name, fixed(found?.latency, 1), found?.processors ?? "rate not met"]);
  const panels = [panel("Latency", "ms", "latency"), panel("Processors used", "of 32", "processors")];
  return {
    tables: [
      table(
        ["Method", "Latency (ms)", "Processors"],
        [...rows, ["Lower bound", fixed(results[0]!.found!.bounds.latency, 1), results[0]!.found!.bounds.processors]],
      ),
    ],
    plots: {
      mpeg: {
        title: "An MPEG-shaped encoder at 25 frames a second",
        subtitle: `${BASELINE_NOTE} No bar: rate not met.`,
        panels,
      },
    },
  };
}
