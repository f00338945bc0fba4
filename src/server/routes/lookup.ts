import { findRun } from "../../client/actions.ts";
import { summarize } from "../../client/status.ts";
import type { Place } from "../../client/tasks.ts";
import { WHOLE, type RunRecord } from "../../store/records.ts";
import { suggest } from "../../values/names.ts";
import type { Graph } from "../../workflow/graph.ts";
import { Refusal, refuse } from "../refusal.ts";
import type { Ask } from "../route.ts";
import type { RunSummary } from "../shapes/runs.ts";

export function iso(time: number): string {
  return new Date(time).toISOString();
}

export function presentRun(record: RunRecord): RunSummary {
  const { createdAt, endedAt } = record;
  return { ...summarize(record), createdAt: iso(createdAt), endedAt: endedAt === null ? undefined : iso(endedAt) };
}

/** The run that the path names. */
export function runOf({ store, param }: Ask<unknown, unknown>): Promise<RunRecord> {
  return findRun(store, param("id")).catch(refuse(404));
}

/** One of its steps, and the part that holds the element. */
export async function taskOf(
  ask: Ask<unknown, unknown>,
  name: string,
  element?: number,
): Promise<Place & { graph: Graph; part: number }> {
  const record = await runOf(ask);
  const graph = await ask.store.runs.graph(record.graph);
  const names = graph.steps.map((step) => step.name);
  const index = names.indexOf(name);
  const step = graph.steps[index];
  if (!step) throw new Refusal(404, `"${record.workflow}" has no task "${name}"; ${suggest(name, names.slice(1))}`);
  if (element !== undefined && !step.list) throw new Refusal(400, `"${name}" has no elements`, "element");
  return { record, graph, index, step, part: element === undefined ? WHOLE : Math.floor(element / (step.batch ?? 1)) };
}
