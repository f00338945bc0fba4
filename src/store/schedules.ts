// The stored state of each schedule, by the name of its workflow. The scheduler writes it, and `flyball schedules` and
// the API read it. A "time" is a moment at which the schedule's cron expression asks for a run.

/** Consecutive times of a schedule that got no run, for one reason. */
export interface OmittedTimes {
  /**
   * `skipped`: the previous run was unfinished. `missed`: no node was up, and the schedule's option `catchUp` did not
   * ask for a late run.
   */
  reason: "skipped" | "missed";
  first: number;
  last: number;
  count: number;
  /** There were too many times to count them all, so `count` is a lower bound. */
  more?: true;
  /** For skipped times, the run that was unfinished. */
  run?: string;
}

export interface ScheduleState {
  /** The cron expression and time zone to which `through` applies. When they change, earlier times get no runs. */
  line: string;
  /** Every time up to this one has been dealt with. */
  through: number;
  lastRun?: string;
  /** The latest times that got a run. They keep a time from running again after its run was pruned. */
  started?: number[];
  /** The latest times that got no run, oldest first. */
  omitted?: OmittedTimes[];
  /** The last occasion on which the store's clock was set back. */
  setBack?: {
    byMs: number;
    /** The clock had reached this time before it was set back, so the times up to here occur twice. */
    until: number;
    /** The key of the store's newest run at that moment. */
    runKey: number;
    /** How often the clock has been set back in all. */
    count: number;
  };
}
