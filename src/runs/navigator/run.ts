import type { Changes } from "../../store/batch.ts";
import {
  finishedStates,
  inlineBytesMax,
  unfinishedStates,
  WHOLE,
  type LoadedTask,
  type RunHead,
  type RunState,
  type TaskKey,
  type TaskRecord,
  type TaskState,
} from "../../store/records.ts";
import type { Encoded } from "../../values/codec.ts";
import { laneOf, signature, undoSignature, verbs, type Graph, type Step } from "../../workflow/graph.ts";
import { link, type Links } from "../../workflow/readiness.ts";
import { NeedsNewerVersion } from "./newer-version.ts";

/** What all runs of one graph in one pool share. */
export interface Chart {
  graph: Graph;
  links: Links;
  /** By step: the lane of its tasks, and of their undos. */
  lanes: { task: number; undo: number }[];
}

export function chartOf(graph: Graph, pool: number): Chart {
  const lanes = graph.steps.map((step) => {
    if (!verbs.includes(step.verb)) throw new NeedsNewerVersion(`the verb "${step.verb}"`);
    const own = signature(graph, step);
    return { task: laneOf(pool, own), undo: step.undo ? laneOf(pool, undoSignature(own)) : 0 };
  });
  return { graph, links: link(graph), lanes };
}

export type CellState = TaskState | "queued";

/** One task: a step, an element of one, or the undo of either. */
export interface Cell {
  state: CellState;
  attempt: number;
  round: number;
  size: number;
  /** A large value is let go once it is stored. */
  value?: Encoded;
  /** It has a row. */
  stored: boolean;
}

/** The cells of one step, or of its undo. */
export interface Track {
  whole?: Cell;
  parts: (Cell | undefined)[];
  /** The parts of a map, once its list is known. */
  count?: number;
  items?: unknown[];
  /** Parts before this one have been started, or need not be. */
  next: number;
  /** Parts that are under way, parts that have a value, and the size of those values. */
  open: number;
  settled: number;
  bytes: number;
}

/** A run as its navigator holds it. All of it can be rebuilt from the store. */
export interface Run extends RunHead {
  chart: Chart;
  /** By step; an undo is under the negated index. */
  tracks: Map<number, Track>;
  /** Steps that may be able to move. */
  stirred: Set<number>;
  /**
   * Present once a result has been dropped, as after an undo. A step that kept its value may then follow one that must run
   * again, and these steps wait for such an earlier step.
   */
  deferred?: Set<number>;
  /** Steps that have no value yet. */
  unsettled: number;
  /** Jobs and child runs that are under way. */
  open: number;
  /** Tasks, undos and calls in doubt. `doubtedChildren` counts the calls alone, which are also `open`. */
  doubts: number;
  doubtedChildren: number;
  /** Undos in the state "owed". */
  owed: number;
  /** The cells that hold a large value. */
  large: Cell[];
  /** Roughly the memory that it takes. */
  bytes: number;
}

/** One step of one run: its inputs beside the run itself, and where its effects are collected. */
export interface Turn {
  run: Run;
  changes: Changes;
  now: number;
  /** The highest key of any run that this navigator has seen. */
  newest: number;
  /** Values that the step could not go on without. The caller supplies them and steps again before it commits. */
  wants: TaskKey[];
  /**
   * The bytes that it may still add to the batch. One value may be copied for any number of steps, and a database takes
   * only so much at once, so below zero the rest is left to a later turn.
   */
  room: number;
}

const unstarted: CellState[] = ["queued", "waiting", "done", "skipped", "failed", "stopped", "owed", "undone"];

const legal: Record<CellState | "new", CellState[]> = {
  new: unstarted,
  queued: ["queued", "waiting", "done", "skipped", "fallback", "failed", "stopped", "doubt"],
  waiting: ["queued", "done", "failed", "stopped", "doubt", "undone"],
  doubt: ["queued", "waiting", "done", "failed", "stopped", "undone"],
  owed: ["done", "undone"],
  failed: unstarted,
  stopped: unstarted,
  undone: unstarted,
  done: ["undone"],
  skipped: ["undone"],
  fallback: ["undone"],
};

const cellBytes = 200;

export function hasValue(cell: Cell | undefined): boolean {
  return cell?.state === "done" || cell?.state === "skipped" || cell?.state === "fallback";
}

/** Whether a run that is going forward should start it. */
export function isIdle(cell: Cell | undefined): boolean {
  return !cell || cell.state === "failed" || cell.state === "stopped" || cell.state === "undone";
}

export function stepOf(run: Run, step: number): Step {
  return run.chart.graph.steps[Math.abs(step)]!;
}

export function trackOf(run: Run, step: number): Track {
  let track = run.tracks.get(step);
  if (!track) run.tracks.set(step, (track = { parts: [], next: 0, open: 0, settled: 0, bytes: 0 }));
  return track;
}

export function cellOf(run: Run, step: number, part: number): Cell | undefined {
  const track = run.tracks.get(step);
  return part === WHOLE ? track?.whole : track?.parts[part];
}

export function cellsOf(run: Run, step: number): [part: number, cell: Cell][] {
  const track = run.tracks.get(step);
  const cells: [number, Cell][] = track?.whole ? [[WHOLE, track.whole]] : [];
  track?.parts.forEach((cell, part) => cell && cells.push([part, cell]));
  return cells;
}

/** Whether the cell stands for a child run that has not reported back. */
export function awaitsChild(run: Run, step: number, part: number, cell: Cell | undefined): boolean {
  if (cell?.state !== "waiting" && (cell?.state !== "doubt" || step < 0)) return false;
  const { child, list } = stepOf(run, step);
  return !!child && (part !== WHOLE || !list);
}

function count(run: Run, step: number, part: number, cell: Cell, sign: 1 | -1): void {
  const open = cell.state === "queued" || awaitsChild(run, step, part, cell) ? sign : 0;
  const settled = hasValue(cell) ? sign : 0;
  run.open += open;
  run.bytes += sign * (cellBytes + (cell.size <= inlineBytesMax ? cell.size : 0));
  if (cell.state === "doubt") {
    run.doubts += sign;
    run.doubtedChildren += open;
  } else if (cell.state === "owed") run.owed += sign;
  if (part === WHOLE) {
    if (step >= 0) run.unsettled -= settled;
    return;
  }
  const track = trackOf(run, step);
  track.open += open;
  track.settled += settled;
  track.bytes += settled * cell.size;
}

function place(run: Run, step: number, part: number, cell: Cell): void {
  const before = cellOf(run, step, part);
  if (before) count(run, step, part, before, -1);
  if (part === WHOLE) trackOf(run, step).whole = cell;
  else trackOf(run, step).parts[part] = cell;
  count(run, step, part, cell, 1);
  if (cell.round > 0) run.deferred ??= new Set();
}

type Details = Partial<Omit<TaskRecord, keyof TaskKey | "state">>;

/** Moves a task to a state and stores that. `queued` has no row: the job itself is the record. */
export function move(
  { run, changes }: Turn,
  step: number,
  part: number,
  state: CellState,
  details: Details = {},
): void {
  const before = cellOf(run, step, part);
  if (!legal[before?.state ?? "new"].includes(state)) {
    throw new Error(`step ${step}, part ${part} cannot go from ${before?.state ?? "new"} to ${state}`);
  }
  const { attempt = before?.attempt ?? 0, round = before?.round ?? 0, value, count, error, ms, node } = details;
  const first = !before?.stored;
  const cell: Cell = { state, attempt, round, size: value?.length ?? 0, value, stored: !first || state !== "queued" };
  place(run, step, part, cell);
  if (cell.size > inlineBytesMax) run.large.push(cell);
  if (state !== "queued")
    changes.tasks.push({ run: run.key, step, part, state, attempt, round, value, count, error, ms, node, first });
  if (!hasValue(cell) || step < 0) return;
  if (part !== WHOLE) return void run.stirred.add(step);
  for (const next of run.chart.links.after[step]!) run.stirred.add(next);
  for (const waiting of run.deferred ?? []) run.stirred.add(waiting);
  run.deferred?.clear();
}

export function stirAll(run: Run): void {
  run.chart.graph.steps.forEach((_, step) => run.stirred.add(step));
  for (const track of run.tracks.values()) track.next = 0;
}

/** A client marks a run as "retrying" before the navigator gets the event, which finds the run as it was before. */
function stateBeforeRetry({ state, trouble }: RunHead): RunState {
  if (![...unfinishedStates, ...finishedStates].includes(state)) throw new NeedsNewerVersion(`the state "${state}"`);
  if (state !== "retrying") return state;
  return trouble.cancelled ? "cancelled" : trouble.error ? "failed" : "in-doubt";
}

export function restore(record: RunHead, chart: Chart, tasks: readonly LoadedTask[]): Run {
  const unsettled = chart.graph.steps.length;
  const { key, id, pool, shard, workflow, graph, state, trouble, inDoubt, owesUndo, salt, parent } = record;
  const run: Run = {
    key,
    id,
    pool,
    shard,
    workflow,
    graph,
    state: state === "running" ? state : stateBeforeRetry(record),
    trouble,
    inDoubt,
    owesUndo,
    salt,
    parent,
    chart,
    tracks: new Map(),
    stirred: new Set(),
    unsettled,
    open: 0,
    doubts: 0,
    doubtedChildren: 0,
    owed: 0,
    large: [],
    bytes: 3000,
  };
  for (const { step, part, state, attempt, round, size, value } of tasks) {
    if (!(state in legal)) throw new NeedsNewerVersion(`the task state "${state}"`);
    if (state !== "queued")
      place(run, step, part, { state, attempt, round, size, value: value ?? undefined, stored: true });
  }
  for (const { step, part, state } of tasks) {
    if (state === "queued")
      place(run, step, part, { attempt: 0, round: 0, stored: false, ...cellOf(run, step, part), state, size: 0 });
  }
  stirAll(run);
  return run;
}

export function supply(run: Run, step: number, part: number, value: Encoded): void {
  const cell = cellOf(run, step, part)!;
  cell.value = value;
  run.large.push(cell);
}

/** Lets go of large values, once they are stored. */
export function shed(run: Run): void {
  for (const cell of run.large) cell.value = undefined;
  run.large.length = 0;
}
