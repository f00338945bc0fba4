import { findRun } from "../../client/find-runs.ts";
import { summarizeRun } from "../../client/status.ts";
import type { RunStep } from "../../client/tasks.ts";
import type { RunRecord } from "../../store/records.ts";
import { suggestName } from "../../values/names.ts";
import { taskAddress, type TaskAddress } from "../../workflow/address.ts";
import type { WorkflowGraph } from "../../workflow/graph.ts";
import { ApiError, rethrowAs } from "../api-error.ts";
import type { RouteRequest } from "../route.ts";
import type { ApiRunSummary } from "../../client/schemas/runs.ts";

export function iso(time: number): string {
  return new Date(time).toISOString();
}

export function presentRun(record: RunRecord): ApiRunSummary {
  const { createdAt, endedAt } = record;
  return { ...summarizeRun(record), createdAt: iso(createdAt), endedAt: endedAt === null ? undefined : iso(endedAt) };
}

/** The run that the path names. */
export function requestedRun({ store, param }: RouteRequest<unknown, unknown>): Promise<RunRecord> {
  return findRun(store, param("id")).catch(rethrowAs(404));
}

/** One of its steps, and the part that holds the element. */
export async function findTask(
  request: RouteRequest<unknown, unknown>,
  name: string,
  element?: number,
): Promise<RunStep & { graph: WorkflowGraph; address: TaskAddress }> {
  const record = await requestedRun(request);
  const graph = await request.store.runs.graph(record.graph);
  const names = graph.steps.map((step) => step.name);
  const index = names.indexOf(name);
  const step = graph.steps[index];
  if (!step)
    throw new ApiError(404, `"${record.workflow}" has no task "${name}"; ${suggestName(name, names.slice(1))}`);
  if (element !== undefined && !step.list) throw new ApiError(400, `"${name}" has no elements`, "element");
  const part = element === undefined ? undefined : Math.floor(element / (step.batch ?? 1));
  return { record, graph, index, step, address: taskAddress(record.key, index, part) };
}
