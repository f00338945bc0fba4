// Self-tuning against the best fixed setting on generated workloads, in the simulator (sim/tuning).
import { describeScore, summarizeByKind, summaryHead, summaryRow, worstFirst } from "../../sim/tuning/report.ts";
import type { Summary } from "../../sim/tuning/report.ts";
import { Suite, workloadsOf } from "../../sim/tuning/suite.ts";
import { printTable, readResults, saveResult } from "./results.ts";

/** The arguments are the first seed and the number of seeds. Nothing is tuned on the seeds from 1,000,000 up. */
export function scoreGenerated([first = "1000000", count = "1000"]: string[]): void {
  if (!/^\d+$/.test(first) || !/^[1-9]\d*$/.test(count))
    throw new Error(`"generated" takes the first seed and the number of seeds, but got "${first}" and "${count}"`);
  const suite = new Suite();
  const scores = workloadsOf(Number(first), Number(count)).map((workload) => suite.score(workload));
  saveResult("generated", `${count} seeds from ${first}`, Object.fromEntries(summarizeByKind(scores)));
  for (const score of worstFirst(scores).slice(0, 20)) console.log(describeScore(score));
  reportGenerated();
}

export function reportGenerated(): void {
  for (const [seeds, byKind] of Object.entries(readResults<Record<string, Summary>>("generated"))) {
    console.log(`${seeds}:\n`);
    printTable(summaryHead, Object.entries(byKind).map(summaryRow));
  }
}
