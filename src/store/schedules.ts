// What the store keeps about each schedule, by the name of its workflow. The scheduler writes it, and
// `flyball schedules` and the API read it.

/** Consecutive times of a schedule that got no run, for one reason. */
export interface OmittedTimes {
  /** `skipped`: the previous run was unfinished. `missed`: no node was up, and `catchUp` did not ask for a run. */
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
  /** The cron line and zone to which `through` applies. When they change, earlier times get no runs. */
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
    /** The clock passes the times up to this one for a second time. */
    until: number;
    /** The key of the store's newest run at that moment. */
    runKey: number;
    /** How often the clock has been set back in all. */
    count: number;
  };
}
