// Chooses among several versions of one workflow. The command line, the controller and streams use it when new work
// is started by the workflow's name.
import { groupBy } from "../values/group-by.ts";
import type { WorkflowGraph } from "./graph.ts";

type Versioned = Pick<WorkflowGraph, "name" | "version">;

/**
 * Only versions such as 2, "v1.10" or "2026-03-01" have an order. A workflow with no version is older than all others.
 */
function isOlder(a: string, b: string): boolean {
  if (!a || !b) return b !== "";
  const [first, second] = [a, b].map((version) => /^v?([\d.-]+)$/.exec(version)?.[1]);
  return !!first && !!second && first.localeCompare(second, "en", { numeric: true }) < 0;
}

/**
 * For each name, the graph that new runs and streams get: the highest version, and among equals the last in the list.
 * Callers with a store sort the list by when each graph was first served.
 */
export function newestVersions<T extends { graph: Versioned }>(workflows: readonly T[]): T[] {
  return [...groupBy(workflows, ({ graph }) => graph.name).values()].map((named) =>
    named.findLast(({ graph }) => !named.some((other) => isOlder(graph.version, other.graph.version)))!,
  );
}

export function nameWithVersion({ name, version }: Versioned): string {
  return version ? `${name} (version ${version})` : name;
}
