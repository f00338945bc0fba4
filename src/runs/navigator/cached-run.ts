import type { Changes } from "../../store/batch.ts";
import {
  finishedStates,
  inlineBytesMax,
  unfinishedStates,
  WHOLE,
  type LoadedTask,
  type RunHeader,
  type RunState,
  type TaskKey,
  type TaskRecord,
  type TaskState,
} from "../../store/records.ts";
import type { Encoded } from "../../values/codec.ts";
import { queueIdOf, signature, undoSignature, verbs, type WorkflowGraph, type Step } from "../../workflow/graph.ts";
import { edgesOf, type StepEdges } from "../../workflow/readiness.ts";
import { NeedsNewerVersion } from "./newer-version.ts";

/** What all runs of one graph in one pool share. */
export interface CompiledGraph {
  graph: WorkflowGraph;
  edges: StepEdges;
  /** By step: the lane of its tasks, and of their undos. */
  queueIds: { task: number; undo: number }[];
}

export function compileGraph(graph: WorkflowGraph, pool: number): CompiledGraph {
  const queueIds = graph.steps.map((step) => {
    if (!verbs.includes(step.verb)) throw new NeedsNewerVersion(`the verb "${step.verb}"`);
    const stepSignature = signature(graph, step);
    return {
      task: queueIdOf(pool, stepSignature),
      undo: step.undo ? queueIdOf(pool, undoSignature(stepSignature)) : 0,
    };
  });
  return { graph, edges: edgesOf(graph), queueIds };
}

export type CachedTaskState = TaskState | "queued";

/** One task: a step, an element of one, or the undo of either. */
export interface CachedTask {
  state: CachedTaskState;
  attempt: number;
  round: number;
  size: number;
  /** A large value is let go once it is stored. */
  value?: Encoded;
  /** It has a row. */
  hasRow: boolean;
}

/** The cells of one step, or of its undo. */
export interface StepProgress {
  whole?: CachedTask;
  parts: (CachedTask | undefined)[];
  /** The parts of a map, once its list is known. */
  partCount?: number;
  elements?: unknown[];
  /** Parts before this one have been started, or need not be. */
  nextPart: number;
  /** Parts that are under way, parts that have a value, and the size of those values. */
  inFlight: number;
  doneParts: number;
  resultBytes: number;
}

/** A run as its navigator holds it. All of it can be rebuilt from the store. */
export interface CachedRun extends RunHeader {
  compiled: CompiledGraph;
  /** By step; an undo is under the negated index. */
  progress: Map<number, StepProgress>;
  /** Steps that may be able to move. */
  dirtySteps: Set<number>;
  /**
   * Present once a result has been dropped, as after an undo. A step that kept its value may then follow one that must run
   * again, and these steps wait for such an earlier step.
   */
  deferredSteps?: Set<number>;
  /** Steps that have no value yet. */
  stepsLeft: number;
  /** Jobs and child runs that are under way. */
  inFlight: number;
  /** Tasks, undos and calls in doubt. `doubtedChildren` counts the calls alone, which are also `open`. */
  inDoubtCount: number;
  childrenInDoubt: number;
  /** Undos in the state "owed". */
  owedUndos: number;
  /** The cells that hold a large value. */
  largeValueTasks: CachedTask[];
  /** Roughly the memory that it takes. */
  bytes: number;
}

/** One step of one run: its inputs beside the run itself, and where its effects are collected. */
export interface RunContext {
  run: CachedRun;
  changes: Changes;
  now: number;
  /** The highest key of any run that this navigator has seen. */
  newestKey: number;
  /** Values that the step could not go on without. The caller supplies them and steps again before it commits. */
  missing: TaskKey[];
  /**
   * The bytes that it may still add to the batch. One value may be copied for any number of steps, and a database takes
   * only so much at once, so below zero the rest is left to a later turn.
   */
  bytesLeft: number;
}

const firstStates: CachedTaskState[] = ["queued", "waiting", "done", "skipped", "failed", "stopped", "owed", "undone"];

const transitions: Record<CachedTaskState | "new", CachedTaskState[]> = {
  new: firstStates,
  queued: ["queued", "waiting", "done", "skipped", "fallback", "failed", "stopped", "doubt"],
  waiting: ["queued", "done", "failed", "stopped", "doubt", "undone"],
  doubt: ["queued", "waiting", "done", "failed", "stopped", "undone"],
  owed: ["done", "undone"],
  failed: firstStates,
  stopped: firstStates,
  undone: firstStates,
  done: ["undone"],
  skipped: ["undone"],
  fallback: ["undone"],
};

const taskBytes = 200;

export function hasValue(task: CachedTask | undefined): boolean {
  return task?.state === "done" || task?.state === "skipped" || task?.state === "fallback";
}

/** Whether a run that is going forward should start it. */
export function isStartable(task: CachedTask | undefined): boolean {
  return !task || task.state === "failed" || task.state === "stopped" || task.state === "undone";
}

export function stepOf(run: CachedRun, step: number): Step {
  return run.compiled.graph.steps[Math.abs(step)]!;
}

export function progressOf(run: CachedRun, step: number): StepProgress {
  let progress = run.progress.get(step);
  if (!progress)
    run.progress.set(step, (progress = { parts: [], nextPart: 0, inFlight: 0, doneParts: 0, resultBytes: 0 }));
  return progress;
}

export function taskOf(run: CachedRun, step: number, part: number): CachedTask | undefined {
  const progress = run.progress.get(step);
  return part === WHOLE ? progress?.whole : progress?.parts[part];
}

export function tasksOf(run: CachedRun, step: number): [part: number, task: CachedTask][] {
  const progress = run.progress.get(step);
  const tasks: [number, CachedTask][] = progress?.whole ? [[WHOLE, progress.whole]] : [];
  progress?.parts.forEach((task, part) => task && tasks.push([part, task]));
  return tasks;
}

/** Whether the cell stands for a child run that has not reported back. */
export function awaitsChild(run: CachedRun, step: number, part: number, task: CachedTask | undefined): boolean {
  if (task?.state !== "waiting" && (task?.state !== "doubt" || step < 0)) return false;
  const { child, list } = stepOf(run, step);
  return !!child && (part !== WHOLE || !list);
}

function updateCounts(run: CachedRun, step: number, part: number, task: CachedTask, sign: 1 | -1): void {
  const inFlight = task.state === "queued" || awaitsChild(run, step, part, task) ? sign : 0;
  const done = hasValue(task) ? sign : 0;
  run.inFlight += inFlight;
  run.bytes += sign * (taskBytes + (task.size <= inlineBytesMax ? task.size : 0));
  if (task.state === "doubt") {
    run.inDoubtCount += sign;
    run.childrenInDoubt += inFlight;
  } else if (task.state === "owed") run.owedUndos += sign;
  if (part === WHOLE) {
    if (step >= 0) run.stepsLeft -= done;
    return;
  }
  const progress = progressOf(run, step);
  progress.inFlight += inFlight;
  progress.doneParts += done;
  progress.resultBytes += done * task.size;
}

function putTask(run: CachedRun, step: number, part: number, task: CachedTask): void {
  const before = taskOf(run, step, part);
  if (before) updateCounts(run, step, part, before, -1);
  if (part === WHOLE) progressOf(run, step).whole = task;
  else progressOf(run, step).parts[part] = task;
  updateCounts(run, step, part, task, 1);
  if (task.round > 0) run.deferredSteps ??= new Set();
}

type TaskUpdate = Partial<Omit<TaskRecord, keyof TaskKey | "state">>;

/** Moves a task to a state and stores that. `queued` has no row: the job itself is the record. */
export function moveTask(
  { run, changes }: RunContext,
  step: number,
  part: number,
  state: CachedTaskState,
  details: TaskUpdate = {},
): void {
  const before = taskOf(run, step, part);
  if (!transitions[before?.state ?? "new"].includes(state)) {
    throw new Error(`step ${step}, part ${part} cannot go from ${before?.state ?? "new"} to ${state}`);
  }
  const { attempt = before?.attempt ?? 0, round = before?.round ?? 0, value, count, error, ms, node } = details;
  const isFirstRow = !before?.hasRow;
  const task: CachedTask = {
    state,
    attempt,
    round,
    size: value?.length ?? 0,
    value,
    hasRow: !isFirstRow || state !== "queued",
  };
  putTask(run, step, part, task);
  if (task.size > inlineBytesMax) run.largeValueTasks.push(task);
  if (state !== "queued")
    changes.tasks.push({ run: run.key, step, part, state, attempt, round, value, count, error, ms, node, isFirstRow });
  if (!hasValue(task) || step < 0) return;
  if (part !== WHOLE) return void run.dirtySteps.add(step);
  for (const next of run.compiled.edges.successors[step]!) run.dirtySteps.add(next);
  for (const deferred of run.deferredSteps ?? []) run.dirtySteps.add(deferred);
  run.deferredSteps?.clear();
}

export function markAllDirty(run: CachedRun): void {
  run.compiled.graph.steps.forEach((_, step) => run.dirtySteps.add(step));
  for (const progress of run.progress.values()) progress.nextPart = 0;
}

/** A client marks a run as "retrying" before the navigator gets the event, which finds the run as it was before. */
function stateBeforeRetry({ state, stopReason }: RunHeader): RunState {
  if (![...unfinishedStates, ...finishedStates].includes(state)) throw new NeedsNewerVersion(`the state "${state}"`);
  if (state !== "retrying") return state;
  return stopReason.cancelled ? "cancelled" : stopReason.error ? "failed" : "in-doubt";
}

export function restoreRun(header: RunHeader, compiled: CompiledGraph, tasks: readonly LoadedTask[]): CachedRun {
  const stepsLeft = compiled.graph.steps.length;
  const { key, id, pool, shard, workflow, graph, state, stopReason, inDoubt, owesUndo, salt, parent } = header;
  const run: CachedRun = {
    key,
    id,
    pool,
    shard,
    workflow,
    graph,
    state: state === "running" ? state : stateBeforeRetry(header),
    stopReason,
    inDoubt,
    owesUndo,
    salt,
    parent,
    compiled,
    progress: new Map(),
    dirtySteps: new Set(),
    stepsLeft,
    inFlight: 0,
    inDoubtCount: 0,
    childrenInDoubt: 0,
    owedUndos: 0,
    largeValueTasks: [],
    bytes: 3000,
  };
  for (const { step, part, state, attempt, round, size, value } of tasks) {
    if (!(state in transitions)) throw new NeedsNewerVersion(`the task state "${state}"`);
    if (state !== "queued")
      putTask(run, step, part, { state, attempt, round, size, value: value ?? undefined, hasRow: true });
  }
  for (const { step, part, state } of tasks) {
    if (state === "queued")
      putTask(run, step, part, { attempt: 0, round: 0, hasRow: false, ...taskOf(run, step, part), state, size: 0 });
  }
  markAllDirty(run);
  return run;
}

export function supplyValue(run: CachedRun, step: number, part: number, value: Encoded): void {
  const task = taskOf(run, step, part)!;
  task.value = value;
  run.largeValueTasks.push(task);
}

/** Lets go of large values, once they are stored. */
export function dropLargeValues(run: CachedRun): void {
  for (const task of run.largeValueTasks) task.value = undefined;
  run.largeValueTasks.length = 0;
}
