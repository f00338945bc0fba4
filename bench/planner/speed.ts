// The experiments that measure how long the planner takes, and how near its plans come to the bounds. main.ts runs
// them.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { type Effort, type Graph, plan, readGraph } from "flyball/planner";
import { buildDag } from "../../src/planner/graph/dag.ts";
import { randomGraph, type Shape, workOf } from "./graphs.ts";
import { fixed, geometricMean, mean, measureCpu, type Report, table } from "./report.ts";

const MACHINE = { processors: 32, ports: 4 };
const COLUMNS = ["Graph", "Tasks", "Latency / simple bound", "Latency / own bound", "Processors", "CPU (s)"];

/** The simple bound is the larger of the critical path and the work for each processor. */
function planAtHalfRate(name: string, graph: Graph): { ratio: number; row: (string | number)[] } {
  const { work, criticalPath } = buildDag(graph);
  const { result, seconds } = measureCpu(() => plan(graph, MACHINE, { throughput: MACHINE.processors / work / 2 }));
  const ratio = result.latency / Math.max(criticalPath, work / MACHINE.processors);
  const own = result.latency / result.bounds.latency;
  return { ratio, row: [name, graph.tasks.length, fixed(ratio), fixed(own), result.processors, fixed(seconds, 1)] };
}

export function scale(): Report {
  const cases: [Shape, number][] = [
    ["layers", 0.1],
    ["layers", 1],
    ["narrow", 0.1],
    ["fan", 0.1],
    ["pipelines", 0.1],
    ["pipelines", 1],
  ];
  const rows = cases.map(
    ([shape, ratio]) => planAtHalfRate(`${shape}, ratio ${ratio}`, randomGraph(10_000, ratio, 1, shape)).row,
  );
  return { tables: [table(COLUMNS, rows), `Peak memory: ${process.resourceUsage().maxRSS >> 10} MiB`] };
}

/** If this experiment runs alone, its first call is also the first of the process, before V8 has optimised anything. */
export function live(): Report {
  const cases = [0.1, 1, 10].flatMap((ratio) =>
    [0.25, 0.5, 0.75].flatMap((load) =>
      [0, 1].map((seed) => {
        const graph = randomGraph(50, ratio, seed);
        return { graph, throughput: (load * MACHINE.processors) / workOf(graph) };
      }),
    ),
  );
  const run = (effort: Effort): { latency: number; ms: number }[] =>
    cases.map(({ graph, throughput }) => {
      const { result, seconds } = measureCpu(() => plan(graph, MACHINE, { throughput }, { effort }));
      return { latency: result.latency, ms: 1000 * seconds };
    });
  const results = { "low, new process": run("low"), "low, again": run("low"), normal: run("normal") };
  const rows = Object.entries(results).map(([name, runs]) => {
    const ratios = runs.map(({ latency }, i) => latency / results.normal[i]!.latency);
    const times = runs.map(({ ms }) => ms);
    return [
      name,
      fixed(mean(times), 0),
      fixed(Math.max(...times), 0),
      fixed(geometricMean(ratios)),
      fixed(Math.max(...ratios)),
    ];
  });
  return { tables: [table(["Effort", "Mean CPU (ms)", "Most CPU (ms)", "Latency / normal", "Worst"], rows)] };
}

/** Every WfFormat or DAX file in a folder, at 125 MB/s. */
export function workflows(folder: string): Report {
  const results = readdirSync(folder)
    .filter((file) => /\.(json|xml|dax)$/.test(file))
    .map((file) => {
      const { graph } = readGraph(readFileSync(join(folder, file), "utf8"), { bandwidth: 125e6 });
      return planAtHalfRate(file.replace(/\.\w+$/, ""), graph);
    });
  const summary = `Geometric mean: ${fixed(geometricMean(results.map(({ ratio }) => ratio)), 3)}`;
  return {
    tables: [
      table(
        COLUMNS,
        results.map(({ row }) => row),
      ),
      summary,
    ],
  };
}

interface Case {
  readonly graph: string;
  readonly processors: number;
  readonly ports: number;
  readonly throughput: number;
  readonly bestKnown: number;
}

/** A folder whose `cases.json` lists graph files, each with a machine, a rate and the best latency known. */
export function knownCases(folder: string): Report {
  const cases = JSON.parse(readFileSync(join(folder, "cases.json"), "utf8")) as Case[];
  const results = cases.map(({ graph: file, throughput, bestKnown, processors, ports }) => {
    const { graph } = readGraph(readFileSync(join(folder, file), "utf8"));
    const { result, seconds } = measureCpu(() => plan(graph, { processors, ports }, { throughput }));
    return { ratio: result.latency / bestKnown, seconds };
  });
  const ratios = results.map(({ ratio }) => ratio);
  const times = results.map(({ seconds }) => seconds);
  const header = ["Cases", "Latency / best known", "Worst", "Better", "Worse", "Mean CPU (s)", "Most CPU (s)"];
  const row = [
    cases.length,
    fixed(geometricMean(ratios), 3),
    fixed(Math.max(...ratios), 3),
    ratios.filter((ratio) => ratio < 0.9995).length,
    ratios.filter((ratio) => ratio > 1.0005).length,
    fixed(mean(times), 1),
    fixed(Math.max(...times), 1),
  ];
  return { tables: [table(header, [row])] };
}
