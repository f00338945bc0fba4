// What the graph says about scans, filters and windows, and the rule for keys. A keyed step has one state for each key:
// it is a scan with the option `key`, or a window. A window with no `key` has a single key for all items.
import { ValueError } from "../values/storable.ts";
import { badValue } from "../values/units.ts";
import { INPUT, refsOf, type Ref, type Step, type WorkflowGraph } from "./graph.ts";
import { enclosingBlocks } from "./nesting.ts";
import { edgesOf, sourcesOf } from "./readiness.ts";

/** The key of all items in a window that has no `key`. No other key is empty. */
export const SINGLE_KEY = "";
/** A key is part of an index in the store, and PostgreSQL bounds the size of an index's entries. */
const keyBytesMax = 1024;

/** Whether the step is a scan with one state for all items, so that it takes them one at a time on one processor. */
export function isOrdered({ verb, keyed }: Step): boolean {
  return verb === "scan" && !keyed;
}

export function hasState({ verb }: Step): boolean {
  return verb === "scan" || verb === "window";
}

/** The handle that was given as the option `key` or `time` of a keyed step. */
export function optionRef({ argument }: Step, option: "key" | "time"): Ref | undefined {
  const tree = argument && "fields" in argument ? argument.fields.find(([name]) => name === option)?.[1] : undefined;
  return tree && "ref" in tree ? tree.ref : undefined;
}

/** The path of the step's key within the input, if the key comes from there. */
export function inputKeyPath(step: Step): Ref["path"] | undefined {
  const ref = step.keyed && optionRef(step, "key");
  return ref?.step === INPUT ? ref.path : undefined;
}

/**
 * A key as it is stored and compared, or undefined if the value is not a valid key. JSON tells 1 from "1", and escapes
 * the characters that a database would refuse.
 */
export function toKey(value: unknown): string | undefined {
  if (typeof value !== "string" && !Number.isFinite(value)) return undefined;
  const key = JSON.stringify(value);
  return 3 * key.length <= keyBytesMax || Buffer.byteLength(key) - 2 <= keyBytesMax ? key : undefined;
}

export function fromKey(key: string): string | number | undefined {
  return key === SINGLE_KEY ? undefined : (JSON.parse(key) as string | number);
}

export function badKeyError({ name }: Step, value: unknown): ValueError {
  const accepted = `a number, or text of at most ${keyBytesMax} bytes`;
  return new ValueError(badValue(`the key of "${name}"`, accepted, value).message);
}

/**
 * By step: whether it is the step `first` or depends on it. A block that holds such a step counts as depending
 * on it, and so do all steps in the block.
 */
export function dependentsOf(graph: WorkflowGraph, first: number): boolean[] {
  const { predecessors } = edgesOf(graph);
  const outermost = graph.steps.map((_, step) => enclosingBlocks(graph.steps, step)[0] ?? step);
  const found = new Set([first]);
  graph.steps.forEach(({ output }, step) => {
    const sources = [...predecessors[step]!, ...refsOf(output).map((ref) => ref.step)];
    if (sources.some((source) => found.has(outermost[source]!))) found.add(outermost[step]!);
  });
  return outermost.map((step) => found.has(step));
}

/** By name, each step that has a state, with a description that changes when its stored state would be misread. */
export function describeStates({ steps }: WorkflowGraph): Map<string, string> {
  const describe = (step: Step): string => {
    const size = step.keyed?.sizeMs ? ` in windows of ${step.keyed.sizeMs} ms` : "";
    return `"${step.name}"${optionRef(step, "key") ? " by key" : ""}${size}`;
  };
  return new Map(steps.filter(hasState).map((step) => [step.name, describe(step)]));
}

/**
 * An `each` leaves out the elements that a filter inside it skips. If a filter outside it skips a value that it uses,
 * the whole `each` is skipped instead. So this makes the finished block wait for such values.
 */
export function awaitOuterFilters(steps: Step[], block: number): void {
  if (!steps.some(({ verb }) => verb === "filter")) return;
  const usedBy = (step: Step): number[] => [
    ...sourcesOf(step),
    ...step.after,
    ...refsOf(step.output).map((ref) => ref.step),
  ];
  const maySkip = new Set<number>();
  steps.slice(0, block).forEach((step, index) => {
    if (step.verb !== "filter" && !usedBy(step).some((used) => maySkip.has(used))) return;
    maySkip.add(index);
    for (const outer of enclosingBlocks(steps, index)) if (steps[outer]!.verb === "branch") maySkip.add(outer);
  });
  const outer = steps.slice(block + 1).flatMap((step) => usedBy(step).filter((used) => maySkip.has(used)));
  steps[block]!.after = [...new Set([...steps[block]!.after, ...outer])];
}
