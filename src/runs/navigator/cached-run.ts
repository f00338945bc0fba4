import type { Changes } from "../../store/batch.ts";
import {
  finishedStates,
  inlineBytesMax,
  unfinishedStates,
  type LoadedTask,
  type RunHeader,
  type RunState,
  type TaskRecord,
  type TaskState,
} from "../../store/records.ts";
import { decodeAddress, encodeAddress, type TaskColumns, type TaskKey } from "../../store/row-codec.ts";
import type { Encoded } from "../../values/codec.ts";
import { taskAddress, type TaskAddress, type AddressKind } from "../../workflow/address.ts";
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
  whole: CachedTask | undefined;
  /** For the input or a signal: the value as it was sent. */
  given: CachedTask | undefined;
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
  /** By step: its tasks, and their undos. */
  progress: Map<number, StepProgress>;
  undoProgress: Map<number, StepProgress>;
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
  missing: TaskAddress[];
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
  return run.compiled.graph.steps[step]!;
}

/** The address that a row of the run stands for. */
export function addressIn(run: CachedRun, row: TaskColumns): TaskAddress {
  return decodeAddress(run.key, row, run.compiled.graph);
}

function progressByStep(run: CachedRun, kind: AddressKind): Map<number, StepProgress> {
  return kind === "undo" ? run.undoProgress : run.progress;
}

export function progressOf(run: CachedRun, step: number, kind: AddressKind = "work"): StepProgress {
  let progress = progressByStep(run, kind).get(step);
  if (!progress) {
    progress = {
      whole: undefined,
      given: undefined,
      parts: [],
      nextPart: 0,
      inFlight: 0,
      doneParts: 0,
      resultBytes: 0,
    };
    progressByStep(run, kind).set(step, progress);
  }
  return progress;
}

export function taskOf(run: CachedRun, { step, part, kind }: TaskAddress): CachedTask | undefined {
  const progress = progressByStep(run, kind).get(step);
  return part !== undefined ? progress?.parts[part] : kind === "given" ? progress?.given : progress?.whole;
}

/** The task that holds the step's result. */
export function wholeOf(run: CachedRun, step: number): CachedTask | undefined {
  return run.progress.get(step)?.whole;
}

/** The step's tasks that have a state, with its given value; or else their undos. */
export function tasksOf(run: CachedRun, step: number, kind: "work" | "undo" = "work"): TaskAddress[] {
  const progress = progressByStep(run, kind).get(step);
  const tasks = progress?.whole ? [taskAddress(run.key, step, undefined, kind)] : [];
  if (progress?.given) tasks.push(taskAddress(run.key, step, undefined, "given"));
  progress?.parts.forEach((task, part) => task && tasks.push(taskAddress(run.key, step, part, kind)));
  return tasks;
}

/** The tasks of all steps, or their undos. */
export function allTasksOf(run: CachedRun, kind: "work" | "undo"): TaskAddress[] {
  return [...progressByStep(run, kind).keys()].flatMap((step) => tasksOf(run, step, kind));
}

/** Whether the task stands for a child run that has not reported back. */
export function awaitsChild(run: CachedRun, address: TaskAddress, task = taskOf(run, address)): boolean {
  if (task?.state !== "waiting" && (task?.state !== "doubt" || address.kind === "undo")) return false;
  const { child, list } = stepOf(run, address.step);
  return !!child && (address.part !== undefined || !list);
}

function updateCounts(run: CachedRun, address: TaskAddress, task: CachedTask, sign: 1 | -1): void {
  const inFlight = task.state === "queued" || awaitsChild(run, address, task) ? sign : 0;
  const done = hasValue(task) ? sign : 0;
  run.inFlight += inFlight;
  run.bytes += sign * (taskBytes + (task.size <= inlineBytesMax ? task.size : 0));
  if (task.state === "doubt") {
    run.inDoubtCount += sign;
    run.childrenInDoubt += inFlight;
  } else if (task.state === "owed") run.owedUndos += sign;
  if (address.part === undefined) {
    if (address.kind === "work") run.stepsLeft -= done;
    return;
  }
  const progress = progressOf(run, address.step, address.kind);
  progress.inFlight += inFlight;
  progress.doneParts += done;
  progress.resultBytes += done * task.size;
}

function putTask(run: CachedRun, address: TaskAddress, task: CachedTask): void {
  const before = taskOf(run, address);
  if (before) updateCounts(run, address, before, -1);
  const progress = progressOf(run, address.step, address.kind);
  if (address.part !== undefined) progress.parts[address.part] = task;
  else if (address.kind === "given") progress.given = task;
  else progress.whole = task;
  updateCounts(run, address, task, 1);
  if (task.round > 0) run.deferredSteps ??= new Set();
}

type TaskUpdate = Partial<Omit<TaskRecord, keyof TaskKey | "state">>;

/** Moves a task to a state and stores that. `queued` has no row: the job itself is the record. */
export function moveTask(
  { run, changes }: RunContext,
  address: TaskAddress,
  state: CachedTaskState,
  details: TaskUpdate = {},
): void {
  const { step, part } = encodeAddress(address);
  const before = taskOf(run, address);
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
  putTask(run, address, task);
  if (task.size > inlineBytesMax) run.largeValueTasks.push(task);
  if (state !== "queued")
    changes.tasks.push({ run: run.key, step, part, state, attempt, round, value, count, error, ms, node, isFirstRow });
  if (!hasValue(task) || address.kind === "undo") return;
  if (address.part !== undefined || address.kind === "given") return void run.dirtySteps.add(address.step);
  for (const next of run.compiled.edges.successors[address.step]!) run.dirtySteps.add(next);
  for (const deferred of run.deferredSteps ?? []) run.dirtySteps.add(deferred);
  run.deferredSteps?.clear();
}

export function markAllDirty(run: CachedRun): void {
  run.compiled.graph.steps.forEach((_, step) => run.dirtySteps.add(step));
  for (const progress of run.progress.values()) progress.nextPart = 0;
  for (const progress of run.undoProgress.values()) progress.nextPart = 0;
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
    undoProgress: new Map(),
    dirtySteps: new Set(),
    stepsLeft,
    inFlight: 0,
    inDoubtCount: 0,
    childrenInDoubt: 0,
    owedUndos: 0,
    largeValueTasks: [],
    bytes: 3000,
  };
  for (const row of tasks) {
    const { state, attempt, round, size, value } = row;
    if (!(state in transitions)) throw new NeedsNewerVersion(`the task state "${state}"`);
    if (state !== "queued")
      putTask(run, addressIn(run, row), { state, attempt, round, size, value: value ?? undefined, hasRow: true });
  }
  for (const row of tasks) {
    if (row.state !== "queued") continue;
    const address = addressIn(run, row);
    putTask(run, address, { attempt: 0, round: 0, hasRow: false, ...taskOf(run, address), state: "queued", size: 0 });
  }
  markAllDirty(run);
  return run;
}

export function supplyValue(run: CachedRun, address: TaskAddress, value: Encoded): void {
  const task = taskOf(run, address)!;
  task.value = value;
  run.largeValueTasks.push(task);
}

/** Lets go of large values, once they are stored. */
export function dropLargeValues(run: CachedRun): void {
  for (const task of run.largeValueTasks) task.value = undefined;
  run.largeValueTasks.length = 0;
}
