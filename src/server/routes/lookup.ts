// Finds the run and the task that a request's path names, or answers 404. The run and task routes share this.
import type { RunRecord } from "../../client/records.ts";
import type { RunStep } from "../../client/locate.ts";
import { ApiError, rethrowAs } from "../api-error.ts";
import type { RouteRequest } from "../route.ts";

export function requestedRun({ client, param }: RouteRequest): Promise<RunRecord> {
  return client.findRun(param("id")).catch(rethrowAs(404));
}

/** Finds a step of the requested run by its label. `element` is an index, and the result then has its part too. */
export async function findTask(request: RouteRequest, label: string, element?: number): Promise<RunStep> {
  const task = await request.client.findStep(await requestedRun(request), label).catch(rethrowAs(404));
  if (element === undefined) return task;
  // A step that runs for each element of a list has `list`, and a block has `bodies`.
  if (!(task.step.list ?? task.step.bodies) || task.part !== undefined)
    throw new ApiError(400, `"${label}" has no elements`, "element");
  // `batch` is the number of elements in one part.
  return { ...task, part: Math.floor(element / (task.step.batch ?? 1)) };
}
