// The result type, the statistics and the Markdown tables that the planner's benchmarks share.
import type { Figure } from "../plot.ts";

/** What one experiment found: tables in Markdown, and plots by file name. */
export interface Report {
  readonly tables: readonly string[];
  readonly plots?: Readonly<Record<string, Figure>>;
}

export function table(header: readonly string[], rows: readonly (readonly (string | number)[])[]): string {
  return [header, header.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

export function mean(values: readonly number[]): number | undefined {
  return values.length > 0 ? values.reduce((total, value) => total + value, 0) / values.length : undefined;
}

export function geometricMean(values: readonly number[]): number | undefined {
  return values.length > 0 ? Math.exp(mean(values.map(Math.log))!) : undefined;
}

export function fixed(value: number | undefined, digits = 2): string {
  return value?.toFixed(digits) ?? "-";
}

/** Measures the CPU time of the whole process, so the threads of the compiler and the garbage collector count too. */
export function measureCpu<T>(work: () => T): { result: T; seconds: number } {
  const before = process.cpuUsage();
  const result = work();
  const { user, system } = process.cpuUsage(before);
  return { result, seconds: (user + system) / 1e6 };
}
