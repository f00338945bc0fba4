// The records that a processor holds in memory: its share of each plan, its items, and their tasks. task-tracker.ts
// creates these records, and the other files of this folder read and update them.
import type { TaskFailure } from "../../store/records.ts";
import type { Encoded } from "../../values/codec.ts";
import type { Failure } from "../../values/failure.ts";
import type { ClosingCall } from "../../workflow/attempt.ts";
import type { AttemptSpec } from "../../workflow/attempt.ts";
import type { Ref } from "../../workflow/graph.ts";
import type { Body } from "../../workflow/nesting.ts";
import type { PlannedStep, RestartHistory } from "../transport/protocol.ts";
import type { PartResults } from "../transport/value-messages.ts";
import type { StepList } from "./step-list.ts";
import type { ClosingInfo } from "../transport/turn-messages.ts";

/** A cluster's share of one plan, as a processor holds it. */
export interface ClusterProgram {
  /** By step. The steps inside a planned block are planned too, and start when their block does. */
  plannedSteps: (PlannedStep | undefined)[];
  /** The number of planned steps outside blocks. */
  stepCount: number;
  /** Whether items are admitted at a steady rate, so that tasks go in the order of the plan's timetable. */
  isPaced: boolean;
  /** Whether other clusters wait for some of this cluster's results. */
  sendsValues: boolean;
  /** By step: the planned steps that follow it, and how many steps of its own body read its value. */
  followers: number[][];
  readerCounts: number[];
  scans: Map<number, ScanQueue>;
  /** By the owner's id for a key: the state that this processor has of it. */
  keyQueues: Map<number, KeyQueue>;
  isReplicated: boolean;
  /** For a guest, which runs one keyed step of an item that another processor holds. */
  isGuest?: true;
}

/** The steps that have their turn at a key's state, in order. The first is under way. */
export interface KeyQueue {
  state: Encoded;
  groups: TaskGroup[];
}

export interface ScanQueue {
  /** Absent until every item of earlier plans is committed. */
  state?: Encoded;
  /** The items that have yet to pass the scan, in order. */
  queue: Set<Scope>;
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
  /** Replaces the stream's `round` and `salt` in the item's idempotency keys. */
  salt: string | undefined;
  /** By step: how many parts of a map, or elements of an `each`, are under way in all the item's scopes together. */
  partsInFlight: number[];
  /** The steps of which this cluster was sent only its elements of a list, in place of the value. */
  cutLists?: Set<number>;
  /** By split step: the results that other clusters have sent, and that the step has not taken yet. */
  arrivedResults?: Map<number, [PartResults, Encoded][]>;
  /** Present for a closing item, for which only a window and its dependents run. */
  closing: (ClosingInfo & ClosingCall) | undefined;
  /** The keyed steps whose keys the owner has been told early. */
  announcedKeys?: Set<number>;
  /** The item has failed, and only the steps that have `runsAfterFailure` go on. */
  isHalted: boolean;
  /** The item will restart, so all its work here is dropped. */
  isDiscarded: boolean;
}

/**
 * One execution of a body: the workflow's own graph for an item, the body of an `each` for one element, or the chosen
 * case of a branch. Its lists are by step, counted from the body's first step.
 */
export interface Scope {
  item: ProcessorItem;
  body: Body;
  /** The block that holds the scope, if any, and the element's number if that block is an `each`. */
  block: TaskGroup | undefined;
  element: number | undefined;
  /** The numbers of all enclosing elements, outermost first. Absent outside any `each`. */
  indexes: number[] | undefined;
  /** The step and the element of each enclosing block. It sorts scopes as a sequential evaluation would visit them. */
  order: readonly number[];
  /** The answer of the block's option `key` for the element. */
  key: string | undefined;
  /** Null means that the step will yield nothing. A value that no step reads any more is emptied. */
  values: (Encoded | null | undefined)[];
  /** The steps that yield nothing because of a filter. */
  skipped?: Set<number>;
  /** Inside a block: the sets of files that came into being in the scope. */
  sets?: string[];
  /** How many planned steps have yet to read the step's value. */
  readersLeft: number[];
  groups: (TaskGroup | undefined)[];
  /** The fields of `values` that steps inside blocks have read. */
  fields: Map<Ref, Encoded> | undefined;
  /** How many of the planned steps have not ended. */
  stepsLeft: number;
  /** How many tasks wait for a service or for their next attempt, here and in the scopes inside. */
  waitingTasks: number;
  /** The failure for which the element will get its block's fallback. */
  failure: TaskFailure | undefined;
  /** A scope inside a block is stopped when it has failed, or when the block is no longer wanted. */
  isStopped: boolean;
  hasEnded: boolean;
}

/** One step in one scope: a single task, a task for each part of a map, or a block. */
export interface TaskGroup {
  item: ProcessorItem;
  scope: Scope;
  planned: PlannedStep;
  args: Encoded[];
  /** The tasks that are ready, running or waiting for another attempt. The tasks of an `each` are its fallbacks. */
  tasks: ProcessorTask[];
  /** The step will yield nothing. */
  hasFailed: boolean;
  hasEnded: boolean;
  /** The step yields nothing because of a filter. */
  isSkipped?: true;
  /**
   * For a keyed step that has asked for its turn. `hasEnded` says that the owner knows the turn to be over, and
   * `isElsewhere` that the step did not run here.
   */
  turn?: { queue: KeyQueue | undefined; hasEnded: boolean; isElsewhere?: true };
  /** For a map or an `each`. */
  list: StepList | undefined;
  /** How many parts the whole list has, and the size of the outputs and the scan state that the owner was sent. */
  partCount: number;
  ownerBytes: number;
  /** For a block. */
  inside: BlockState | undefined;
  /**
   * How long the step has used the processor for this item, and how long it has waited without using it. `wasDelayed`
   * says that other tasks held the thread during that wait. A block's times include those of its steps, and inside a
   * block, the wait of a step that has ended includes that of the longest chain of steps before it.
   */
  timeMs: number;
  waitMs: number;
  wasDelayed: boolean;
  /** A task of the step, or of a step inside it, had its result from the cache. */
  hasCacheHit?: true;
}

export interface BlockState {
  /** The scopes that are under way. */
  scopes: Set<Scope>;
  /** How many of those scopes have a task that waits, and the size of the values that all of them hold. */
  waitingScopes: number;
  bytes: number;
  /** An element needed an outer step that has failed. The other elements go on, so that timing decides nothing. */
  lacksValue: boolean;
}

export interface ProcessorTask {
  group: TaskGroup;
  /** The task's index in `group.tasks`, so that it can be removed without a search. */
  position: number;
  part: number | undefined;
  args: Encoded[];
  /** For the fallback of an `each`: why the element has failed. */
  error: Failure | undefined;
  /** Whether the task is counted in its scope's `waitingTasks`. */
  isWaiting: boolean;
  /** When the timetable starts the task. Earlier tasks go first. */
  dueAt: number;
  /** A task is "judging" while the owner decides whether its failure is excused, and "asking" while it looks in the cache. */
  state: "ready" | "requesting" | "asking" | "running" | "judging" | "delayed" | "ended";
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
