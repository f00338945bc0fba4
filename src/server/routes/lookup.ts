// Finds the run and the task that a request's path names, or answers 404. The run and task routes share this.
import type { RunRecord } from "../../client/records.ts";
import type { RunStep } from "../../client/tasks.ts";
import { ApiError, rethrowAs } from "../api-error.ts";
import type { RouteRequest } from "../route.ts";

export function requestedRun({ client, param }: RouteRequest): Promise<RunRecord> {
  return client.findRun(param("id")).catch(rethrowAs(404));
}

/** Finds a step of the requested run. With `element`, the result also has the part that holds that element. */
export async function findTask(request: RouteRequest, name: string, element?: number): Promise<RunStep> {
  const task = await request.client.findStep(await requestedRun(request), name).catch(rethrowAs(404));
  if (element === undefined) return task;
  if (!task.step.list) throw new ApiError(400, `"${name}" has no elements`, "element");
  return { ...task, part: Math.floor(element / (task.step.batch ?? 1)) };
}
