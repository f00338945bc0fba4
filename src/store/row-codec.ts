// Turns a task's address into the two numbers that rows store, `step` and `part`, and back. All code that reads or
// writes rows of tasks calls this file. Stored JSON, idempotency keys and span ids hold the same numbers, so they must
// not change, and no other file may know what they mean:
//   step   the step's index, negated for an undo
//   part   the part's index; -1 for a whole step; -2 for the run's output; -3 - part for a task's stored argument;
//          0 for a "given" value, which is an input or a signal that its schema has not checked yet
import { taskAddress, type TaskAddress, type AddressKind } from "../workflow/address.ts";
import { INPUT, type WorkflowGraph } from "../workflow/graph.ts";

const WHOLE = -1;
const GIVEN = 0;
const OUTPUT = -2;
const FIRST_ARGUMENT = -3;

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

export function encodeAddress({ run, blocks, step, part, kind }: TaskAddress): TaskKey {
  if (blocks.length > 0) throw new Error(`step ${step} is inside a block, and the store cannot hold such a task`);
  return { run, step: encodeStep(step, kind), part: encodePart(part, kind) };
}

/** A signal's unchecked value and the first part of a map both have part 0. The step's `verb` (its kind) says which. */
export function decodeAddress(run: number, { step, part }: TaskColumns, { steps }: WorkflowGraph): TaskAddress {
  if (step < 0) return taskAddress(run, -step, decodePart(part), "undo");
  if (part === GIVEN && (step === INPUT || steps[step]?.verb === "signal"))
    return taskAddress(run, step, undefined, "given");
  if (part >= WHOLE) return taskAddress(run, step, decodePart(part));
  if (step === INPUT) return taskAddress(run, step, undefined, "output");
  return taskAddress(run, step, decodePart(FIRST_ARGUMENT - part), "argument");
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
  stepIndex: (row = ""): string => `abs(${row}step)`,
  /** For a task, the `step` of its undo; for an undo, the `step` of its task. */
  pairedStep: (row: string): string => `0 - ${row}step`,
};
