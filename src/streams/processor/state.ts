// The records that a processor holds in memory: its share of each plan, its items, and their tasks. task-tracker.ts
// creates these records, and the other files of this folder read and update them.
import type { Encoded } from "../../values/codec.ts";
import type { AttemptSpec } from "../../workflow/attempt.ts";
import type { PlannedStep, RestartHistory } from "../transport/protocol.ts";

/** A cluster's share of one plan, as a processor holds it. */
export interface ClusterProgram {
  /** By step. */
  plannedSteps: (PlannedStep | undefined)[];
  stepCount: number;
  /** Whether items are admitted at a steady rate, so that tasks go in the order of the plan's timetable. */
  isPaced: boolean;
  /** Whether other clusters wait for some of this cluster's results. */
  sendsValues: boolean;
  /** By step: the planned steps that follow it, and how many of those read its value. */
  followers: number[][];
  readerCounts: number[];
  scans: Map<number, ScanQueue>;
}

export interface ScanQueue {
  /** Absent until every item of earlier plans is committed. */
  state?: Encoded;
  /** The items that have yet to pass the scan, in order. */
  queue: Set<ProcessorItem>;
}

/** One item in one processor. */
export interface ProcessorItem {
  number: number;
  /** The id that the item's tasks see in place of a run's id. It is made when first needed. */
  runId: string | undefined;
  admittedAt: number;
  program: ClusterProgram;
  /** Present if the item has restarted after the loss of a processor. */
  history: RestartHistory | undefined;
  /** By step. Null means that the step will yield nothing. A value that no step reads any more is emptied. */
  values: (Encoded | null | undefined)[];
  /** By step: how many planned steps have yet to read its value. */
  readersLeft: number[];
  /** By step. */
  groups: (TaskGroup | undefined)[];
  /** How many of the planned steps have not ended. */
  stepsLeft: number;
  /** The item has failed, and only the steps that a scan needs go on. */
  isHalted: boolean;
  /** The item will restart, so all its work here is dropped. */
  isDiscarded: boolean;
}

/** One step for one item: a single task, or one for each part of a map. */
export interface TaskGroup {
  item: ProcessorItem;
  planned: PlannedStep;
  args: Encoded[];
  /** The tasks that are ready, running or waiting for another attempt. */
  tasks: ProcessorTask[];
  /** The step will yield nothing. */
  hasFailed: boolean;
  /** For a map: its list, its number of parts, the next part to start, and the results so far with their size. */
  map: { list: unknown[]; count: number; next: number; results: Encoded[]; bytes: number } | undefined;
  /**
   * How long the step has used the processor for this item, and how long it has waited without using it. `wasDelayed`
   * says that other tasks held the thread during that wait.
   */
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
  /** When the timetable starts the task. Earlier tasks go first. */
  dueAt: number;
  /** A task is "judging" while the owner decides whether its failure is excused. */
  state: "ready" | "requesting" | "running" | "judging" | "delayed" | "ended";
  /** Present from the task's first attempt on. */
  spec: AttemptSpec | undefined;
  /** The id of the task's request for a grant, and whether the owner knows that the task leaves the processor free. */
  grant: { id: number; waits: boolean } | undefined;
  /**
   * Whether the task is named in the worker's status file while its code executes. The node reads that file to find the
   * cause of a crash.
   */
  isTracked: boolean;
  /** The share of a core that the last attempt uses outside the thread, for example in a command. */
  cores: number;
  timer?: NodeJS.Timeout;
}
