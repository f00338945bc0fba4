// Turns a task's address into the two numbers that rows store, `step` and `part`, and back. All code that reads or
// writes rows of tasks calls this file. Stored JSON, idempotency keys and span ids hold the same numbers, so they must
// not change, and no other file may know what they mean:
//   step   the step's index plus `STEPS_PER_SCOPE` times the number of its scope, negated for an undo
//   part   the part's index; -1 for a whole step; -2 for the run's output; -3 - part for a task's stored argument;
//          0 for a "given" value, which is an input, a signal or a message that its schema has not checked yet
import {
  scopeNumberOf,
  taskAddress,
  type AddressKind,
  type BlockIndex,
  type TaskAddress,
} from "../workflow/address.ts";
import { INPUT, type WorkflowGraph } from "../workflow/graph.ts";

const WHOLE = -1;
const GIVEN = 0;
const OUTPUT = -2;
const FIRST_ARGUMENT = -3;
/** No stored graph has this many steps. The rows of one scope are therefore next to each other. */
export const STEPS_PER_SCOPE = 16_384;
/** With a higher number, `step` would no longer fit a JavaScript number. */
export const scopeNumberMax = Math.floor(Number.MAX_SAFE_INTEGER / STEPS_PER_SCOPE) - 1;

/** An address as it is stored. Pass the numbers on as they are, and read them only through this file. */
export interface TaskColumns {
  step: number;
  part: number;
}

export interface TaskKey extends TaskColumns {
  run: number;
}

/** The run's checked input. An event or a log line that is about the whole run has these columns too. */
export const inputColumns: TaskColumns = { step: INPUT, part: WHOLE };
export const givenInputColumns: TaskColumns = { step: INPUT, part: GIVEN };
export const outputColumns: TaskColumns = { step: INPUT, part: OUTPUT };

/** A "fault" event records that the navigator threw on a run. It has no task, so `part` counts the tries. */
export function faultColumns(tries: number): TaskColumns {
  return { step: INPUT, part: tries };
}

export function faultTries(fault: TaskColumns | undefined): number {
  return fault?.part ?? 0;
}

export function encodeStep(step: number, kind: AddressKind): number {
  return kind === "undo" ? -step : step;
}

export function encodePart(part: number | undefined, kind: AddressKind = "work"): number {
  if (kind === "given") return GIVEN;
  if (kind === "output") return OUTPUT;
  return kind === "argument" ? FIRST_ARGUMENT - (part ?? WHOLE) : (part ?? WHOLE);
}

/** The column `step` of the step with this index, in the scope with this number. */
export function stepInScope(scope: number, step: number): number {
  return scope * STEPS_PER_SCOPE + step;
}

export function encodeAddress(address: TaskAddress): TaskKey {
  const { run, step, part, kind } = address;
  return { run, step: encodeStep(stepInScope(scopeNumberOf(address), step), kind), part: encodePart(part, kind) };
}

/** The number of the scope that the row's task is in. */
export function scopeOfRow({ step }: Pick<TaskColumns, "step">): number {
  return Math.floor(Math.abs(step) / STEPS_PER_SCOPE);
}

/** The index of the row's step in the graph. */
export function stepOfRow({ step }: Pick<TaskColumns, "step">): number {
  return Math.abs(step) % STEPS_PER_SCOPE;
}

/** The lowest and the highest `step` of the tasks in these consecutive scopes. Their undos have the negated values. */
export function stepBounds(firstScope: number, lastScope = firstScope): [low: number, high: number] {
  return [firstScope * STEPS_PER_SCOPE, (lastScope + 1) * STEPS_PER_SCOPE - 1];
}

const verbsWithGiven: (string | undefined)[] = ["input", "signal", "receive"];

/**
 * `blocks` are those of the row's scope, which `ScopeStore.addresses` can read. A signal's unchecked value and the first
 * part of a map both have part 0, and the step's `verb` (its kind) says which is meant.
 */
export function decodeAddress(
  run: number,
  row: TaskColumns,
  { steps }: WorkflowGraph,
  blocks?: readonly BlockIndex[],
): TaskAddress {
  const { part } = row;
  const step = stepOfRow(row);
  if (row.step < 0) return taskAddress(run, step, decodePart(part), "undo", blocks);
  if (part === GIVEN && verbsWithGiven.includes(steps[step]?.verb))
    return taskAddress(run, step, undefined, "given", blocks);
  if (part >= WHOLE) return taskAddress(run, step, decodePart(part), "work", blocks);
  if (step === INPUT) return taskAddress(run, step, undefined, "output");
  return taskAddress(run, step, decodePart(FIRST_ARGUMENT - part), "argument", blocks);
}

export function decodePart(part: number): number | undefined {
  return part === WHOLE ? undefined : part;
}

export function isUndoRow({ step }: TaskColumns): boolean {
  return step < 0;
}

/** Whether the row is of a step itself, and not of one part of a map. */
export function isWholeRow({ part }: Pick<TaskColumns, "part">): boolean {
  return part === WHOLE;
}

/** SQL about the two columns. `row` is a table's alias with its dot, such as "t.". */
export const taskSql = {
  isUndo: (row = ""): string => `${row}step < 0`,
  isNotUndo: (row = ""): string => `${row}step >= 0`,
  isWhole: (row = ""): string => `${row}part = ${WHOLE}`,
  isPart: (row = ""): string => `${row}part >= 0`,
  /**
   * Matches a value as it was given, before its schema checked it. Use it only on the rows of the input or a signal.
   */
  isGiven: (): string => `part = ${GIVEN}`,
  isOutput: (): string => `step = ${INPUT} AND part = ${OUTPUT}`,
  /** The index of the step, also for an undo. */
  stepIndex: (row = ""): string => `(abs(${row}step) % ${STEPS_PER_SCOPE})`,
  scope: (row = ""): string => `(abs(${row}step) / ${STEPS_PER_SCOPE})`,
  /** Matches the tasks and undos that are not inside a block. */
  isInRoot: (row = ""): string => `${row}step BETWEEN ${1 - STEPS_PER_SCOPE} AND ${STEPS_PER_SCOPE - 1}`,
  /** Matches the tasks and undos of the root scope and of the open scopes. `row` must not be empty. */
  isInOpenScope: (row: string): string =>
    `(${taskSql.isInRoot(row)} OR (SELECT 1 FROM flyball.open_scopes WHERE run = ${row}run AND scope = ${taskSql.scope(row)}) = 1)`,
  /** SQLite uses the index `tasks_without_result` only for a query that repeats this condition and names the states. */
  lacksResult: (row = ""): string => `${row}state NOT IN ('done', 'skipped')`,
  /** Matches the tasks of one scope, without their undos. */
  isInScope: (scope: string, row = ""): string =>
    `${row}step BETWEEN ${scope} * ${STEPS_PER_SCOPE} AND (${scope} + 1) * ${STEPS_PER_SCOPE} - 1`,
  /** Matches the tasks that a stop request is for: those of its `scope`, or for the root scope all of the run's. */
  isStoppedBy: (scope: string, row = ""): string =>
    `${row}step >= ${scope} * ${STEPS_PER_SCOPE} AND ${row}step < CASE WHEN ${scope} = 0 THEN ${Number.MAX_SAFE_INTEGER} ELSE (${scope} + 1) * ${STEPS_PER_SCOPE} END`,
  /** For a task, the `step` of its undo; for an undo, the `step` of its task. */
  pairedStep: (row: string): string => `0 - ${row}step`,
};
