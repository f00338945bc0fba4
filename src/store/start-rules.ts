// The options that decide whether and when a run begins: `at`, `unique`, `serial` and `debounce`. This file has their
// stored form, and what the drivers derive from it. start-keys.ts applies `unique` and `debounce` when a run is started,
// and holds.ts lets a waiting run begin.

/** These are stored as JSON in the column `start_rules`. */
export interface StartRules {
  /** The option `at`, if it was a date. */
  at?: number;
  /** The option `at`, if it was a duration. */
  delayMs?: number;
  unique?: string;
  serial?: string;
  debounce?: { key: string; waitMs: number; maxWaitMs?: number };
}

/**
 * What a run waits for before it starts any task. A run passes through these in order: the end of its debounce, its
 * time, and its turn among the runs with its serial key.
 */
export type Hold = "debounce" | "time" | "turn";

/** What a navigator's batch does for a run that has a hold or a serial key. */
export interface HoldChange {
  run: number;
  /**
   * - `begin`: the run waits no longer.
   * - `queue`: the run's time has come, so it joins the queue of its serial key, in the order in which runs were started.
   * - `queue-last`: a retried run joins the end of that queue.
   * - `leave`: the run has ended, and leaves that queue.
   * - `check`: nothing changes for the run, but the first run in the queue gets the turn if no run has it.
   * - `end-debounce`: the debounce ends, unless a later start has extended it.
   */
  action: "begin" | "queue" | "queue-last" | "leave" | "check" | "end-debounce";
  /** After all changes of a batch, the turn of each such key is given out if it is free. */
  serial?: string;
}

export function firstHold({ at, delayMs, serial, debounce }: StartRules = {}): Hold | undefined {
  if (debounce) return "debounce";
  if (at !== undefined || delayMs !== undefined) return "time";
  return serial === undefined ? undefined : "turn";
}

/** How long a debounce lasts if no further start comes. */
export function debounceMs({ debounce }: StartRules): number {
  return Math.min(debounce?.waitMs ?? 0, debounce?.maxWaitMs ?? Infinity);
}

/** How long a new run waits at least. It also waits for the date `at`. */
export function firstDelayMs(rules: StartRules = {}): number {
  return Math.max(rules.delayMs ?? 0, debounceMs(rules));
}

/**
 * The name under which a start finds an earlier run with its `unique` or `debounce` key. A debounce's name has the hash of
 * the graph, because an input that was checked for one graph may not fit another.
 */
export function startKeyOf(run: { workflow: string; graph: string; rules?: StartRules }): string | undefined {
  const { workflow, graph, rules } = run;
  if (rules?.unique !== undefined) return `unique~${workflow}~${rules.unique}`;
  return rules?.debounce && `debounce~${graph}~${rules.debounce.key}`;
}
