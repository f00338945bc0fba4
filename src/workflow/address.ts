// The address of a task says which task of which run is meant. The navigator and the client pass it as one value, and
// store/row-codec.ts turns it into the columns of a row.
import { taskLabel, type WorkflowGraph } from "./graph.ts";

export type AddressKind =
  /** The task itself. */
  | "work"
  | "undo"
  /** The run's input or a signal's value as it was sent, before its schema has checked it. */
  | "given"
  /** The run's output, if it is too large for the run's row. */
  | "output"
  /**
   * The list element that a map gives to a task, or the input of a child run, if it is too large for the task's job.
   */
  | "argument";

/**
 * A block is a step that contains other steps, such as a loop. Workflows have no blocks yet. This type names the
 * block's step, and the element or iteration that a task belongs to.
 */
export interface BlockIndex {
  readonly step: number;
  readonly index: number;
}

export interface TaskAddress {
  /** The run's number in the store, which is not the id that users see. */
  readonly run: number;
  /** The enclosing blocks, outermost first. */
  readonly blocks: readonly BlockIndex[];
  /** An index into the graph's steps. */
  readonly step: number;
  /** The element, or group of elements, of the step's list. A task that is a whole step has none. */
  readonly part: number | undefined;
  readonly kind: AddressKind;
}

const noBlocks: readonly BlockIndex[] = [];

/**
 * Every address is made here, so that all have the same hidden class in V8, which keeps the code that reads them fast.
 */
export function taskAddress(
  run: number,
  step: number,
  part?: number,
  kind: AddressKind = "work",
  blocks = noBlocks,
): TaskAddress {
  return { run, blocks, step, part, kind };
}

export function withKind({ run, step, part, blocks }: TaskAddress, kind: AddressKind): TaskAddress {
  return taskAddress(run, step, part, kind, blocks);
}

export function withPart({ run, step, kind, blocks }: TaskAddress, part: number | undefined): TaskAddress {
  return taskAddress(run, step, part, kind, blocks);
}

export function undoOf(address: TaskAddress): TaskAddress {
  return withKind(address, "undo");
}

/** For an undo, the task that it undoes. Any other address stays as it is. */
export function workOf(address: TaskAddress): TaskAddress {
  return address.kind === "undo" ? withKind(address, "work") : address;
}

/** Two addresses are equal if their keys are. Building a key is slow, so avoid it in code that runs for every task. */
export function addressKey({ run, blocks, step, part, kind }: TaskAddress): string {
  return [run, ...blocks.map(({ step, index }) => `${step}[${index}]`), step, part, kind].join("/");
}

/** The name that users see and type, such as `resize[3]`, or `pages[2]/resize[3]` inside a block. */
export function addressLabel({ steps }: WorkflowGraph, { blocks, step, part }: TaskAddress): string {
  return blocks.map(({ step, index }) => `${steps[step]!.name}[${index}]/`).join("") + taskLabel(steps[step]!, part);
}

/** The task as the subject of a sentence. */
export function describeAddress(graph: WorkflowGraph, address: TaskAddress): string {
  return `${address.kind === "undo" ? "the undo of " : ""}"${addressLabel(graph, address)}"`;
}
