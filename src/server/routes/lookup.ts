// Finds the run and the task that a request's path names, or answers 404. The run and task routes share this.
import type { RunRecord } from "../../client/records.ts";
import type { RunStep } from "../../client/tasks.ts";
import { ApiError, rethrowAs } from "../api-error.ts";
import type { RouteRequest } from "../route.ts";

export function requestedRun({ client, param }: RouteRequest): Promise<RunRecord> {
  return client.findRun(param("id")).catch(rethrowAs(404));
}

/** Finds a step of the requested run. `element` is an index into a map's list, and the result then has its part too. */
export async function findTask(request: RouteRequest, name: string, element?: number): Promise<RunStep> {
  const task = await request.client.findStep(await requestedRun(request), name).catch(rethrowAs(404));
  if (element === undefined) return task;
  // Only a step that runs for each element of a list has `list`. `batch` is the number of elements in one part.
  if (!task.step.list) throw new ApiError(400, `"${name}" has no elements`, "element");
  return { ...task, part: Math.floor(element / (task.step.batch ?? 1)) };
}
