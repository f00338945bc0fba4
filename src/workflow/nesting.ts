// Works out how a graph's blocks nest: which steps each body holds, and what each block takes from outside. The
// navigator, streams and views use it, since the graph itself is one flat list.
import { INPUT, refsOf, type RefTree, type Step, type WorkflowGraph } from "./graph.ts";
import { sourcesOf } from "./readiness.ts";

/** The workflow's own graph, or a nested graph of one of its blocks. */
export interface Body {
  /** The index of its first step, which is the input or a "body" step. */
  first: number;
  /** The steps that are directly inside it, in order, from the first. This leaves out `until`, `pause` and `onFailure`. */
  steps: number[];
  output: RefTree;
  /** The steps whose values the output is made of. */
  outputSources: number[];
  /** The steps that carry out the block's options. See `Step.role`. */
  key?: number;
  until?: number;
  pause?: number;
}

export interface Nesting {
  /** By step: the body that holds it. */
  bodyOf: Body[];
  /** By block: the steps outside it whose values are used inside, at any depth. Other steps have an empty list. */
  outerSources: number[][];
  /** By block: the same, together with the steps outside that are only waited for, through `after`. */
  outerSteps: number[][];
  /** By step: whether it, or a step inside it, has anything to undo. */
  undoes: boolean[];
}

export function nestingOf({ steps, output }: WorkflowGraph): Nesting {
  const bodyOf: Body[] = [];
  steps.forEach((step, index) => {
    const first = step.body ?? INPUT;
    const tree = step.output ?? output;
    const body: Body =
      first === index
        ? { first, steps: [], output: tree, outputSources: refsOf(tree).map((ref) => ref.step) }
        : bodyOf[first]!;
    bodyOf.push(body);
    if (step.role && step.role !== "onFailure") body[step.role] = index;
    if (!step.role || step.role === "key") body.steps.push(index);
  });

  const [outerSources, outerSteps] = [steps.map(() => new Set<number>()), steps.map(() => new Set<number>())];
  const undoes = steps.map(({ undo, child }) => !!(undo ?? child?.undoes));
  steps.forEach((step, index) => {
    const sources = step.output ? bodyOf[index]!.outputSources : sourcesOf(step);
    const addUse = (lists: Set<number>[], used: number): void => {
      for (let body = step.body; body !== undefined && body !== steps[used]!.body;) {
        const block = steps[body]!.block!;
        lists[block]!.add(used);
        body = steps[block]!.body;
      }
    };
    for (const source of sources) addUse(outerSources, source);
    for (const used of [...sources, ...step.after]) addUse(outerSteps, used);
    if (undoes[index]) for (const block of enclosingBlocks(steps, index)) undoes[block] = true;
  });
  const toLists = (sets: Set<number>[]): number[][] => sets.map((set) => [...set]);
  return { bodyOf, outerSources: toLists(outerSources), outerSteps: toLists(outerSteps), undoes };
}

/** Whether the loop's finished iterations stay as they are, because they are never undone or may have been deleted. */
export function hasFinalIterations(
  { graph, undoes }: { graph: WorkflowGraph; undoes: boolean[] },
  step: number,
): boolean {
  const { loop } = graph.steps[step]!;
  return loop?.undo === "iteration" || (loop?.keep !== undefined && !undoes[step]);
}

/** The blocks that hold the step, outermost first. */
export function enclosingBlocks(steps: readonly Step[], step: number): number[] {
  const { body } = steps[step]!;
  if (body === undefined) return [];
  const block = steps[body]!.block!;
  return [...enclosingBlocks(steps, block), block];
}
