// Compares self-tuning with the best fixed setting on generated workloads. Run it with no arguments for help.
import { parseArgs } from "node:util";
import { describeScore, summarizeByKind, summaryHead, summaryRow, worstFirst } from "./report.ts";
import { Suite, workloadsOf } from "./suite.ts";
import { kinds, unsafeKinds } from "./workloads.ts";

const allKinds: string[] = [...kinds, ...unsafeKinds];
const usage = `Usage: npx jiti sim/tuning/main.ts FIRST COUNT [KIND…] [OPTION…]

Runs the seeds from FIRST on, and only those of the named kinds if there are any. Seeds from 1,000,000 up are kept for
the benchmark, so do not tune on them.

  --worst N         how many of the worst seeds to describe (default 12)
  --trace           print the state of each run at regular times; use it with a COUNT of 1
  --until S         trace only the first S seconds
  --rows N          how many times to print in a trace (default 60)
  --exact           keep the 50 ms tick and the 100 ms samples in long jobs, which is much slower

Kinds: ${allKinds.join(", ")}`;

function printColumns(rows: (string | number)[][]): void {
  const widthOf = (column: number): number => Math.max(...rows.map((row) => String(row[column]).length));
  const widths = rows[0]!.map((_, column) => widthOf(column));
  for (const row of rows) console.log(row.map((cell, column) => String(cell).padStart(widths[column]!)).join("  "));
  console.log();
}

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    worst: { type: "string", default: "12" },
    trace: { type: "boolean" },
    until: { type: "string" },
    rows: { type: "string", default: "60" },
    exact: { type: "boolean" },
  },
});
const [first = NaN, count = NaN] = positionals.slice(0, 2).map(Number);
const chosen = positionals.slice(2);
const isValid =
  [first, count - 1, Number(values.worst), Number(values.rows) - 1].every((n) => Number.isInteger(n) && n >= 0) &&
  Number(values.until ?? 1) > 0 &&
  chosen.every((kind) => allKinds.includes(kind));
if (!isValid) {
  console.error(usage);
  process.exit(2);
}

const suite = new Suite();
const scores = workloadsOf(first, count, chosen).map((workload) => {
  const rows: Record<string, string | number>[] = [];
  const untilMs = 1000 * Number(values.until ?? Infinity);
  const everyMs = (values.until ? untilMs : workload.durationMs) / Number(values.rows);
  const trace = values.trace ? { everyMs, untilMs, onRow: rows.push.bind(rows) } : undefined;
  const score = suite.score(workload, { isExact: values.exact, trace });
  if (rows.length > 0) printColumns([Object.keys(rows[0]!), ...rows.map((row) => Object.values(row))]);
  return score;
});

for (const score of values.trace ? scores : worstFirst(scores).slice(0, Number(values.worst)))
  console.log(describeScore(score));
console.log();
if (!values.trace) printColumns([summaryHead, ...summarizeByKind(scores).map(summaryRow)]);
