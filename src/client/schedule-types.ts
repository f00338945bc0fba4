// The public types of `engine.schedules`. src/index.ts exports them, and schedules.ts implements them.
import type { Workflow } from "../workflow/definition.ts";
import type { ScheduleOption } from "../workflow/schedule.ts";
import type { ApiSchedule } from "./schemas/schedules.ts";

/** `tenant`, `priority` and `tags` are given to each run, and mean the same as for `start`. */
export interface ScheduleOptions<I = unknown> extends ScheduleOption<I> {
  tenant?: string | number;
  priority?: number;
  tags?: Record<string, string | number>;
}

export type ScheduleStatus = ApiSchedule;

export interface ScheduleListOptions {
  /** Only the schedules of the workflow with this name. */
  workflow?: string;
  /** Only the schedules whose ids come after this one. */
  after?: string;
  /** The most schedules to return. By default, all are returned. */
  limit?: number;
}

export interface Schedules {
  /**
   * Makes or changes a schedule. It is stored when this resolves. Unless `cron` or `timezone` changes, no time is lost or
   * repeated, so an application may call it at every start. A paused schedule stays paused.
   */
  set<I = unknown>(id: string, workflow: Workflow<I> | string, options: ScheduleOptions<NoInfer<I>>): Promise<void>;
  /** No run starts once this has resolved. For the schedule in a workflow's file, the id is the workflow's name. */
  pause(id: string): Promise<void>;
  /** The schedule goes on from now. The times of the pause get no runs. */
  resume(id: string): Promise<void>;
  /** No run starts once this has resolved. The schedule's runs are left as they are. */
  delete(id: string): Promise<void>;
  /** Lists the schedules in the order of their ids, with those in workflow files. */
  list(options?: ScheduleListOptions): Promise<ScheduleStatus[]>;
}
