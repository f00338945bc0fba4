import type { Encoded } from "../../values/codec.ts";
import type { AttemptSpec } from "../../workflow/attempt.ts";
import type { PlannedStep, RestartHistory } from "../transport/protocol.ts";

/** A cluster's share of one plan, as a processor holds it. */
export interface ClusterProgram {
  /** By step. */
  plannedSteps: (PlannedStep | undefined)[];
  stepCount: number;
  isPaced: boolean;
  /** Other clusters wait for some of its results. */
  sendsValues: boolean;
  /** By step: the duties that follow it, and how many of those read its value. */
  followers: number[][];
  readerCounts: number[];
  scans: Map<number, ScanQueue>;
}

export interface ScanQueue {
  /** Absent until every item of earlier plans is committed. */
  state?: Encoded;
  /** The items that have yet to pass it, in order. */
  queue: Set<ProcessorItem>;
}

/** One item in one processor. */
export interface ProcessorItem {
  number: number;
  runId: string | undefined;
  admittedAt: number;
  program: ClusterProgram;
  history: RestartHistory | undefined;
  /** By step. Null: it will yield nothing. A value that nobody reads any more is emptied. */
  values: (Encoded | null | undefined)[];
  /** By step: the duties that have yet to read its value. */
  readersLeft: number[];
  /** By step. */
  groups: (TaskGroup | undefined)[];
  /** Its duties that have not ended. */
  stepsLeft: number;
  /** It has failed, and only what a scan needs goes on. */
  isHalted: boolean;
  isDiscarded: boolean;
}

/** One step for one item: a single task, or one for each part of a map. */
export interface TaskGroup {
  item: ProcessorItem;
  planned: PlannedStep;
  args: Encoded[];
  /** Those that have not ended for good. */
  tasks: ProcessorTask[];
  /** It will yield nothing. */
  hasFailed: boolean;
  map: { list: unknown[]; count: number; next: number; results: Encoded[]; bytes: number } | undefined;
  /** What it has cost. `disturbed`: other tasks held the thread while it waited. */
  timeMs: number;
  waitMs: number;
  wasDelayed: boolean;
}

export interface ProcessorTask {
  group: TaskGroup;
  /** The task's index in `group.tasks`, so that it can be removed without a search. */
  position: number;
  part: number | undefined;
  args: Encoded[];
  /** Lower goes first. */
  dueAt: number;
  state: "ready" | "requesting" | "running" | "delayed" | "ended";
  /** From its first attempt on. */
  spec: AttemptSpec | undefined;
  /** The number under which the owner knows of it, and whether as one that leaves the processor free. */
  grant: { id: number; waits: boolean } | undefined;
  /** Of its last attempt: whether the slot's trace names it, and its share of the processor while it waits. */
  isTracked: boolean;
  cores: number;
  timer?: NodeJS.Timeout;
}
