// The address of a task says which task of which run is meant. The navigator and the client pass it as one value, and
// store/row-codec.ts turns it into the columns of a row.
import { taskLabel, type WorkflowGraph } from "./graph.ts";
import { describeRoleTask } from "./role-labels.ts";

export type AddressKind =
  /** The task itself. */
  | "work"
  | "undo"
  /** The run's input, a signal's value or a message as it was sent, before its schema has checked it. */
  | "given"
  /** The run's output, if it is too large for the run's row. */
  | "output"
  /**
   * The list element that a map gives to a task, or the input of a child run, if it is too large for the task's job.
   */
  | "argument";

/**
 * A block is a step that contains other steps, such as a loop. Each execution of a block's body is a scope: one element
 * of an `each`, one iteration of a loop, or one body of a branch or a race. This type names one scope.
 */
export interface BlockIndex {
  /** The block's step. */
  readonly step: number;
  /** The element, the iteration, or the body's place among those of the branch or the race. */
  readonly index: number;
  /** The scope's number, which is unique in its run. */
  readonly scope: number;
  /** What the `key` of an `each` returned for the element, once that is known. */
  readonly key?: string;
  /** The "body" step that the scope executes. Only addresses that were read from the store have it. */
  readonly body?: number;
}

/** The number of the scope that holds the steps which are not inside a block. */
export const ROOT_SCOPE = 0;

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

/** The whole of another step in the same scope. */
export function withStep({ run, blocks }: TaskAddress, step: number): TaskAddress {
  return taskAddress(run, step, undefined, "work", blocks);
}

export function scopeNumberOf({ blocks }: TaskAddress): number {
  return blocks.length === 0 ? ROOT_SCOPE : blocks[blocks.length - 1]!.scope;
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

/** The elements and iterations among the blocks. A branch or a race adds nothing to a label, since names are unique. */
export function repeatedBlocks({ steps }: WorkflowGraph, blocks: readonly BlockIndex[]): BlockIndex[] {
  return blocks.filter(({ step }) => steps[step]!.verb === "each" || steps[step]!.verb === "loop");
}

/** The start of the labels of a scope's tasks, such as `pages[2]/`, or `rows[3:acme]/` for an element with a key. */
export function blocksLabel(graph: WorkflowGraph, blocks: readonly BlockIndex[]): string {
  const labelOf = ({ step, index, key }: BlockIndex): string =>
    `${graph.steps[step]!.name}[${index}${key === undefined ? "" : `:${key}`}]/`;
  return repeatedBlocks(graph, blocks).map(labelOf).join("");
}

/** The label of the innermost scope, such as `pages[2]/rows[3:acme]`, or `kind[refund]` for a case of a branch. */
export function bodyLabel(graph: WorkflowGraph, blocks: readonly BlockIndex[]): string {
  const { step, index, key } = blocks.at(-1)!;
  const { name, verb, bodies } = graph.steps[step]!;
  const selector = verb === "each" || verb === "loop" ? index : graph.steps[bodies![index]!]!.case;
  return `${blocksLabel(graph, blocks.slice(0, -1))}${name}[${selector}${key === undefined ? "" : `:${key}`}]`;
}

/** The name that users see and type, such as `resize[3]`, or `pages[2]/resize[3]` inside a block. */
export function addressLabel(graph: WorkflowGraph, { blocks, step, part }: TaskAddress): string {
  return (blocks.length > 0 ? blocksLabel(graph, blocks) : "") + taskLabel(graph.steps[step]!, part);
}

/** What the blocks add to the ids of the child runs that are called inside them, such as `pages~2~`. */
export function blocksPath(graph: WorkflowGraph, blocks: readonly BlockIndex[]): string {
  return repeatedBlocks(graph, blocks)
    .map(({ step, index }) => `${graph.steps[step]!.name}~${index}~`)
    .join("");
}

/** Whether a person means the task with this label. The keys of elements may be left out: `rows[3]/save`. */
export function isNamedBy(label: string, name: string): boolean {
  return label === name || label.replace(/\[(\d+):.*?\]\//gs, "[$1]/") === name;
}

/** The name of the step that a task's label ends with. */
export function stepNameOf(label: string): string {
  return label.replace(/^.*\]\//s, "").replace(/\[\d+\]$/, "");
}

/** The task as the subject of a sentence. */
export function describeAddress(graph: WorkflowGraph, address: TaskAddress): string {
  const label = addressLabel(graph, address);
  const role = graph.steps[address.step]!.role && describeRoleTask(label);
  return role ?? `${address.kind === "undo" ? "the undo of " : ""}"${label}"`;
}
