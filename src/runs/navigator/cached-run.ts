// A run as its navigator holds it in memory: the state of each task, and the counts that follow from those states.
// The other files of this folder read it, and change a task only through `moveTask`, which also records the change.
import type { Changes } from "../../store/batch.ts";
import { finishedStates, inlineBytesMax, unfinishedStates } from "../../store/records.ts";
import type { LoadedTask, RunHeader, RunState, TaskRecord, TaskState } from "../../store/records.ts";
import { decodeAddress, encodeAddress, type TaskColumns, type TaskKey } from "../../store/row-codec.ts";
import type { Encoded } from "../../values/codec.ts";
import { taskAddress, type TaskAddress, type AddressKind } from "../../workflow/address.ts";
import { queueIdOf, signature, undoSignature, verbs, type WorkflowGraph, type Step } from "../../workflow/graph.ts";
import { edgesOf, type StepEdges } from "../../workflow/readiness.ts";
import { NeedsNewerVersion } from "./newer-version.ts";

/** The data that all runs of one graph in one pool share. */
export interface CompiledGraph {
  graph: WorkflowGraph;
  edges: StepEdges;
  /** By step: the task queue of its tasks, and of their undos. */
  queueIds: { task: number; undo: number }[];
}

export function compileGraph(graph: WorkflowGraph, pool: number): CompiledGraph {
  const queueIds = graph.steps.map((step) => {
    // A verb is a kind of step, such as "task" or "map".
    if (!verbs.includes(step.verb)) throw new NeedsNewerVersion(`the verb "${step.verb}"`);
    const hash = signature(graph, step);
    return { task: queueIdOf(pool, hash), undo: step.undo ? queueIdOf(pool, undoSignature(hash)) : 0 };
  });
  return { graph, edges: edgesOf(graph), queueIds };
}

/**
 * A task is "queued" from the moment that its job is made until its outcome is applied. It is "waiting" for a timer, a
 * signal, a child run or its parts. It is "stopped" if it was given up without a result, and "undone" if its result was
 * dropped. Only an undo is "owed".
 */
export type CachedTaskState = TaskState | "queued";

/** One task: a step, a part of a step, or the undo of either. */
export interface CachedTask {
  state: CachedTaskState;
  attempt: number;
  /** How often the task's result was dropped, as after an undo. Each round has its own idempotency key. */
  round: number;
  /** The size of the value in bytes, which is known even while the value is not in memory. */
  size: number;
  /** A large value is dropped from memory once it is stored. */
  value?: Encoded;
  /** Whether the store already has a row for the task. */
  hasRow: boolean;
}

/** The tasks of one step, or their undos. */
class StepProgress {
  /** The task that stands for the whole step, as opposed to one of its parts. It holds the step's result. */
  whole: CachedTask | undefined;
  /** For the input or a signal: the value as it was sent. */
  given: CachedTask | undefined;
  parts: (CachedTask | undefined)[] = [];
  /** Known once the map's list has been read. */
  partCount: number | undefined;
  elements: unknown[] | undefined;
  /** The parts before this index have been started, or need not be. */
  nextPart = 0;
  /** The parts that are under way, the parts that have a value, and the size of those values. */
  inFlight = 0;
  doneParts = 0;
  resultBytes = 0;
}

/** Rough sizes in memory, for the bound on the navigator's cache. */
const bytesOf = { run: 3000, task: 200 };

/** Everything here can be rebuilt from the store, so the navigator may drop a run from its cache after any commit. */
export class CachedRun {
  /** The run's number in the store. `id` is the name that users see. */
  readonly key: number;
  readonly id: string;
  /** The run's row as it was read. The fields that change are kept beside it. */
  readonly header: Omit<RunHeader, "state" | "stopReason" | "inDoubt" | "owesUndo">;
  readonly compiled: CompiledGraph;
  state: RunState;
  /** Why the run failed or was cancelled. */
  stopReason: RunHeader["stopReason"];
  inDoubt: boolean;
  owesUndo: boolean;
  /** By step: its tasks, and their undos. */
  readonly progress = new Map<number, StepProgress>();
  readonly undoProgress = new Map<number, StepProgress>();
  /** The steps that `advance` (advance.ts) must look at, because something that they depend on has changed. */
  readonly dirtySteps = new Set<number>();
  /**
   * This set exists once a result has been dropped, as after an undo. A step may then be ready although one of its
   * ancestors must run again. Such steps wait here until all their ancestors are done.
   */
  deferredSteps: Set<number> | undefined;
  /** The steps that have no value yet. */
  stepsLeft: number;
  /** The jobs and child runs that are under way. */
  inFlight = 0;
  /** The tasks, undos and calls in doubt. `childrenInDoubt` counts only the calls, which also count as in flight. */
  inDoubtCount = 0;
  childrenInDoubt = 0;
  owedUndos = 0;
  /** The run's estimated size in memory. */
  bytes = bytesOf.run;
  readonly #largeValueTasks: CachedTask[] = [];

  constructor(header: RunHeader, compiled: CompiledGraph, rows: readonly LoadedTask[]) {
    this.key = header.key;
    this.id = header.id;
    this.header = header;
    this.compiled = compiled;
    this.state = header.state === "running" ? header.state : stateBeforeRetry(header);
    this.stopReason = header.stopReason;
    this.inDoubt = header.inDoubt;
    this.owesUndo = header.owesUndo;
    this.stepsLeft = compiled.graph.steps.length;
    for (const row of rows) {
      const { state, attempt, round, size, value } = row;
      if (!(state in transitions)) throw new NeedsNewerVersion(`the task state "${state}"`);
      if (state !== "queued")
        this.putTask(this.addressOf(row), { state, attempt, round, size, value: value ?? undefined, hasRow: true });
    }
    // A job's task may also have a row from an earlier attempt, and then keeps that row's `attempt` and `round`.
    for (const row of rows) {
      if (row.state !== "queued") continue;
      const address = this.addressOf(row);
      this.putTask(address, { attempt: 0, round: 0, hasRow: false, ...this.taskOf(address), state: "queued", size: 0 });
    }
    this.markAllDirty();
  }

  /**
   * Whether the run still starts its tasks, or "goes forward". This is false once it has failed, was cancelled or is
   * complete.
   */
  get isAdvancing(): boolean {
    return this.state === "running" || this.state === "in-doubt";
  }

  stepOf(step: number): Step {
    return this.compiled.graph.steps[step]!;
  }

  /** The address that a row of the run stands for. */
  addressOf(row: TaskColumns): TaskAddress {
    return decodeAddress(this.key, row, this.compiled.graph);
  }

  progressOf(step: number, kind: AddressKind = "work"): StepProgress {
    let progress = this.#progressByStep(kind).get(step);
    if (!progress) this.#progressByStep(kind).set(step, (progress = new StepProgress()));
    return progress;
  }

  taskOf({ step, part, kind }: TaskAddress): CachedTask | undefined {
    const progress = this.#progressByStep(kind).get(step);
    return part !== undefined ? progress?.parts[part] : kind === "given" ? progress?.given : progress?.whole;
  }

  /** The task that stands for the whole step, as opposed to one of its parts. It holds the step's result. */
  wholeOf(step: number): CachedTask | undefined {
    return this.progress.get(step)?.whole;
  }

  /** The step's tasks that have a state, including its given value. With "undo", the step's undos that have a state. */
  tasksOf(step: number, kind: "work" | "undo" = "work"): TaskAddress[] {
    const progress = this.#progressByStep(kind).get(step);
    const tasks = progress?.whole ? [taskAddress(this.key, step, undefined, kind)] : [];
    if (progress?.given) tasks.push(taskAddress(this.key, step, undefined, "given"));
    progress?.parts.forEach((task, part) => task && tasks.push(taskAddress(this.key, step, part, kind)));
    return tasks;
  }

  allTasksOf(kind: "work" | "undo"): TaskAddress[] {
    return [...this.#progressByStep(kind).keys()].flatMap((step) => this.tasksOf(step, kind));
  }

  /** Whether the task stands for a child run that has not reported back. */
  awaitsChild(address: TaskAddress, task = this.taskOf(address)): boolean {
    if (task?.state !== "waiting" && (task?.state !== "doubt" || address.kind === "undo")) return false;
    const { child, list } = this.stepOf(address.step);
    return !!child && (address.part !== undefined || !list);
  }

  /** Makes `advance` look at every step and every part again. */
  markAllDirty(): void {
    this.compiled.graph.steps.forEach((_, step) => this.dirtySteps.add(step));
    for (const progress of this.progress.values()) progress.nextPart = 0;
    for (const progress of this.undoProgress.values()) progress.nextPart = 0;
  }

  /** Keeps a large value in memory until `dropLargeValues` is called after the next commit. */
  supplyValue(task: CachedTask, value: Encoded): void {
    task.value = value;
    this.#largeValueTasks.push(task);
  }

  dropLargeValues(): void {
    for (const task of this.#largeValueTasks) task.value = undefined;
    this.#largeValueTasks.length = 0;
  }

  /** Changes the task in memory only. Use `moveTask` for a change that must be stored. */
  putTask(address: TaskAddress, task: CachedTask): void {
    const before = this.taskOf(address);
    if (before) this.#count(address, before, -1);
    const progress = this.progressOf(address.step, address.kind);
    if (address.part !== undefined) progress.parts[address.part] = task;
    else if (address.kind === "given") progress.given = task;
    else progress.whole = task;
    this.#count(address, task, 1);
    if (task.round > 0) this.deferredSteps ??= new Set();
  }

  #progressByStep(kind: AddressKind): Map<number, StepProgress> {
    return kind === "undo" ? this.undoProgress : this.progress;
  }

  /** Adds the task to the counts of its run and step, or takes it out of them. */
  #count(address: TaskAddress, task: CachedTask, sign: 1 | -1): void {
    const inFlight = task.state === "queued" || this.awaitsChild(address, task) ? sign : 0;
    const done = hasValue(task) ? sign : 0;
    this.inFlight += inFlight;
    // A value over `inlineBytesMax` is large. It does not stay in memory, so it is not counted.
    this.bytes += sign * (bytesOf.task + (task.size <= inlineBytesMax ? task.size : 0));
    if (task.state === "doubt") {
      this.inDoubtCount += sign;
      this.childrenInDoubt += inFlight;
    } else if (task.state === "owed") this.owedUndos += sign;
    if (address.part !== undefined) {
      const progress = this.progressOf(address.step, address.kind);
      progress.inFlight += inFlight;
      progress.doneParts += done;
      progress.resultBytes += done * task.size;
    } else if (address.kind === "work") this.stepsLeft -= done;
  }
}

/**
 * The context of one call of the navigator's state machine, `step`: the run, the other inputs, and the changes that the
 * call collects.
 */
export interface RunContext {
  run: CachedRun;
  changes: Changes;
  now: number;
  /** The highest key of any run that this navigator has seen. */
  newestKey: number;
  /** The large values that `step` needs and that are not in memory. The caller reads them and calls `step` again. */
  missing: TaskAddress[];
  /**
   * The bytes that may still be added to the batch. One value may be copied into any number of jobs, and a database
   * takes only so much at once. Below zero, the remaining work is left to a later batch.
   */
  bytesLeft: number;
}

/** The states that a task may move to if it has not started, or may start again. */
const firstStates: CachedTaskState[] = ["queued", "waiting", "done", "skipped", "failed", "stopped", "owed", "undone"];

/** The states that a task may move to from each state. */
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

export function hasValue(task: CachedTask | undefined): boolean {
  return task?.state === "done" || task?.state === "skipped" || task?.state === "fallback";
}

/** Whether the task has not started yet, or may start again when its run is retried. */
export function isStartable(task: CachedTask | undefined): boolean {
  return !task || task.state === "failed" || task.state === "stopped" || task.state === "undone";
}

export type TaskUpdate = Partial<Omit<TaskRecord, keyof TaskKey | "state">>;

/** Moves a task to a state and stores that. A queued task gets no row, because its job is the record. */
export function moveTask(ctx: RunContext, address: TaskAddress, state: CachedTaskState, update: TaskUpdate = {}): void {
  const { run, changes } = ctx;
  const { step, part } = encodeAddress(address);
  const before = run.taskOf(address);
  const from = before?.state ?? "new";
  if (!transitions[from].includes(state))
    throw new Error(`step ${step}, part ${part} cannot go from ${from} to ${state}`);
  const { attempt = before?.attempt ?? 0, round = before?.round ?? 0, value, count, error, ms, node } = update;
  const isFirstRow = !before?.hasRow;
  const task = { state, attempt, round, size: value?.length ?? 0, value, hasRow: !isFirstRow || state !== "queued" };
  run.putTask(address, task);
  if (task.size > inlineBytesMax) run.supplyValue(task, value!);
  if (state !== "queued")
    changes.tasks.push({ run: run.key, step, part, state, attempt, round, value, count, error, ms, node, isFirstRow });
  // A new value may let other steps start, or let this step finish.
  if (!hasValue(task) || address.kind === "undo") return;
  if (address.part !== undefined || address.kind === "given") return void run.dirtySteps.add(address.step);
  for (const next of run.compiled.edges.successors[address.step]!) run.dirtySteps.add(next);
  for (const deferred of run.deferredSteps ?? []) run.dirtySteps.add(deferred);
  run.deferredSteps?.clear();
}

/**
 * A client marks a run as "retrying" before the navigator gets the event, and the event must find the earlier state.
 */
function stateBeforeRetry({ state, stopReason }: RunHeader): RunState {
  if (![...unfinishedStates, ...finishedStates].includes(state)) throw new NeedsNewerVersion(`the state "${state}"`);
  if (state !== "retrying") return state;
  return stopReason.cancelled ? "cancelled" : stopReason.error ? "failed" : "in-doubt";
}
