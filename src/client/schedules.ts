// Lists the schedules with the times that they skipped or missed, for `flyball schedules` and the API.
import { currentGraphs, graphsOf } from "../controller/deploys.ts";
import { SHARED_POOL } from "../store/records.ts";
import type { OmittedTimes } from "../store/schedules.ts";
import type { Store } from "../store/store.ts";
import { nextTime } from "../workflow/schedule.ts";
import { liveMembers } from "./members.ts";

/** Times are in ISO 8601. */
export interface ScheduleStatus {
  workflow: string;
  cron: string;
  timezone: string;
  /** Absent while no node serves the workflow. */
  nextAt?: string;
  lastRun?: string;
  /** The latest, newest first. */
  omitted: (Omit<OmittedTimes, "first" | "last"> & { first: string; last: string })[];
}

const iso = (time: number): string => new Date(time).toISOString();

export async function listSchedules(store: Store): Promise<ScheduleStatus[]> {
  const view = await store.cluster.view(SHARED_POOL);
  const served = new Set((await graphsOf(store, liveMembers(view, SHARED_POOL))).map(({ graph }) => graph.name));
  const states = new Map((await store.schedules.list()).map(({ key, value }) => [key, value]));
  const schedules: ScheduleStatus[] = [];
  for (const [workflow, { graph }] of await currentGraphs(store, view)) {
    if (!graph.schedule) continue;
    const { lastRun, omitted = [] } = states.get(workflow) ?? {};
    const next = served.has(workflow) ? nextTime(graph.schedule, view.now) : undefined;
    schedules.push({
      workflow,
      cron: graph.schedule.cron,
      timezone: graph.schedule.timezone,
      nextAt: next === undefined ? undefined : iso(next),
      lastRun,
      omitted: omitted.map((times) => ({ ...times, first: iso(times.first), last: iso(times.last) })).reverse(),
    });
  }
  return schedules.sort((a, b) => (a.workflow < b.workflow ? -1 : 1));
}
