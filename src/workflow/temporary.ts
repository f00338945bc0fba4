// Works out from a graph who may read the files of tasks with `temporary`. The navigator uses it to release such files,
// and runs and streams use it to know which of them must really exist.
import { setsMentionedIn } from "../values/file-table.ts";
import type { Encoded } from "../values/codec.ts";
import { isTemporarySet, temporarySetPrefix } from "../values/file.ts";
import type { Path } from "../values/path.ts";
import { refsOf, type Ref, type WorkflowGraph } from "./graph.ts";
import { nestingOf } from "./nesting.ts";
import { sourcesOf } from "./readiness.ts";

export interface TemporaryFlow {
  /** By step: the steps of the same body that read its value, themselves or in a step inside them. */
  readers: number[][];
  /** By step: the steps of the same body whose values it reads in that way. */
  sources: number[][];
  /** By step: an undo may need its value at any later time. */
  isKept: boolean[];
  /**
   * By step: the fields of its value that may get to a place from which no task can be run again. Those are the output,
   * a child run, an undo, and the state of a loop or a scan.
   */
  neededPaths: Path[][];
}

const prefixBytes = Buffer.from(temporarySetPrefix);

/** The sets of temporary files that the value refers to. */
export function temporarySetsIn(value: Encoded): string[] {
  return value.includes(prefixBytes) ? [...setsMentionedIn(value)].filter(isTemporarySet) : [];
}

/** Returns undefined if no step is temporary. */
export function temporaryFlowOf(graph: WorkflowGraph): TemporaryFlow | undefined {
  const { steps } = graph;
  if (!steps.some(({ cache }) => cache?.temporary)) return undefined;
  const { outerSources } = nestingOf(graph);
  const sources = steps.map((step, index) =>
    [...new Set([...sourcesOf(step), ...outerSources[index]!])].filter((source) => steps[source]!.body === step.body),
  );
  const readers = steps.map((): number[] => []);
  sources.forEach((list, reader) => list.forEach((source) => readers[source]!.push(reader)));
  const isKept = steps.map(() => false);
  for (const step of steps) if (step.undo) for (const source of sourcesOf(step)) isKept[source] = true;
  return { readers, sources, isKept, neededPaths: neededPathsOf(graph) };
}

function neededPathsOf({ steps, output }: WorkflowGraph): Path[][] {
  const needed = steps.map((): Path[] => []);
  // A block only passes values on. A task is different: it runs, so it gets its files made again by itself.
  const add = ({ step: index, path }: Ref): void => {
    const { bodies, block, list } = steps[index]!;
    // In a map, the path begins with an element's number, which its tasks do not know.
    if (needed[index]!.push(list ? [] : path) > 1) return;
    for (const body of bodies ?? []) refsOf(steps[body]!.output).forEach(add);
    if (block !== undefined && steps[block]!.list) add(steps[block]!.list);
  };
  refsOf(output).forEach(add);
  for (const { child, loop, undo, verb, argument, list, needs, bodies } of steps) {
    if (child ?? loop) [...refsOf(argument), ...(list ? [list] : [])].forEach(add);
    if (loop) for (const body of bodies!) refsOf(steps[body]!.output).forEach(add);
    if (undo) for (const ref of [...needs.map(([, need]) => need), ...(list ? [list] : [])]) add({ ...ref, path: [] });
    if (verb === "scan") for (const [, ref] of needs) add(ref);
  }
  return needed;
}
