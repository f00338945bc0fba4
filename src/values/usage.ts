// What tasks have used of a machine, for `flyball show --usage`: the figures of one attempt, and their sums by step.
// A figure that is absent was not measured.

/** The figures of one attempt, together with its child processes. */
export interface Usage {
  cpuMs?: number;
  peakBytes?: number;
  writtenBytes?: number;
}

/** The figures of several tasks. Times and written bytes are sums, and `peakBytes` is the highest peak of one task. */
export interface UsageTotals extends Usage {
  count: number;
  ms: number;
  /** For each figure, how many of the tasks it covers. */
  measured: Record<keyof Usage, number>;
}

export function emptyTotals(): UsageTotals {
  return { count: 0, ms: 0, measured: { cpuMs: 0, peakBytes: 0, writtenBytes: 0 } };
}

/** Adds one task to the totals. */
export function addUsage(totals: UsageTotals, ms: number, usage: Usage | undefined): void {
  totals.count++;
  totals.ms += ms;
  if (usage) addFigures(totals, usage, undefined);
}

export function addTotals(totals: UsageTotals, more: UsageTotals): void {
  totals.count += more.count;
  totals.ms += more.ms;
  addFigures(totals, more, more.measured);
}

function addFigures(totals: UsageTotals, usage: Usage, counts: UsageTotals["measured"] | undefined): void {
  for (const figure of ["cpuMs", "peakBytes", "writtenBytes"] as const) {
    const [before = 0, value] = [totals[figure], usage[figure]];
    if (value === undefined) continue;
    totals[figure] = figure === "peakBytes" ? Math.max(before, value) : before + value;
    totals.measured[figure] += counts?.[figure] ?? 1;
  }
}

export type StepUsage = UsageTotals & { step: string };

/** Adds the totals to those of the step with this name. */
export function addToStep(byStep: Map<string, StepUsage>, step: string, totals: UsageTotals): void {
  if (!byStep.has(step)) byStep.set(step, { step, ...emptyTotals() });
  addTotals(byStep.get(step)!, totals);
}
