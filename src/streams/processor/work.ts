import type { Encoded } from "../../values/codec.ts";
import type { AttemptSpec } from "../../workflow/attempt.ts";
import type { Duty, History } from "../letters.ts";

/** A cluster's share of one plan, as a processor holds it. */
export interface Routine {
  /** By step. */
  duties: (Duty | undefined)[];
  count: number;
  paced: boolean;
  /** Other clusters wait for some of its results. */
  ships: boolean;
  /** By step: the duties that follow it, and how many of those read its value. */
  followers: number[][];
  readers: number[];
  scans: Map<number, Scan>;
}

export interface Scan {
  /** Absent until every item of earlier plans is committed. */
  state?: Encoded;
  /** The items that have yet to pass it, in order. */
  line: Set<Item>;
}

/** One item in one processor. */
export interface Item {
  number: number;
  runId: string | undefined;
  turn: number;
  routine: Routine;
  history: History | undefined;
  /** By step. Null: it will yield nothing. A value that nobody reads any more is emptied. */
  values: (Encoded | null | undefined)[];
  /** By step: the duties that have yet to read its value. */
  readers: number[];
  /** By step. */
  jobs: (Job | undefined)[];
  /** Its duties that have not ended. */
  open: number;
  /** It has failed, and only what a scan needs goes on. */
  halted: boolean;
  recalled: boolean;
}

/** One step for one item: a single task, or one for each part of a map. */
export interface Job {
  item: Item;
  duty: Duty;
  args: Encoded[];
  /** Those that have not ended for good. */
  tasks: Task[];
  /** It will yield nothing. */
  failed: boolean;
  map: { list: unknown[]; count: number; next: number; results: Encoded[]; bytes: number } | undefined;
  /** What it has cost. `disturbed`: other tasks held the thread while it waited. */
  timeMs: number;
  waitMs: number;
  disturbed: boolean;
}

export interface Task {
  job: Job;
  part: number;
  args: Encoded[];
  /** Lower goes first. */
  due: number;
  state: "ready" | "asking" | "running" | "pausing" | "over";
  /** From its first attempt on. */
  spec: AttemptSpec | undefined;
  /** The number under which the owner knows of it, and whether as one that leaves the processor free. */
  pass: { number: number; waits: boolean } | undefined;
  /** Of its last attempt: whether the slot's trace names it, and its share of the processor while it waits. */
  traced: boolean;
  cores: number;
  timer?: NodeJS.Timeout;
}
