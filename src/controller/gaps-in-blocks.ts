// Says when a run needs a step inside a block that no node can serve. It is pure. coverage.ts calls it, and
// store/stranded.ts turns the answer into SQL.
import type { BlockNeed, CoverageGap } from "../store/stranded.ts";
import type { WorkflowGraph } from "../workflow/graph.ts";
import { enclosingBlocks } from "../workflow/nesting.ts";
import type { NewCode } from "../workflow/new-code.ts";

/** `code` is the newest code of the graph's workflow, to which its loops move if they can. */
export function whereNeeded(graph: WorkflowGraph, step: number, kind: CoverageGap["kind"], code?: NewCode): BlockNeed {
  const toRun = whereRun(graph, step, code);
  if (kind !== "undo") return toRun;
  // An undo may also become owed for as long as its task may still run.
  const { steps } = graph;
  const inIteration = pathTo(graph, step).findLast((inner) => blockAround(graph, inner)?.loop?.undo === "iteration");
  if (inIteration === undefined) return { ...toRun, undoInAnyScope: true };
  const pause = steps.findIndex(({ role, body }) => role === "pause" && body === steps[inIteration]!.body);
  return { ...toRun, undoInIteration: { step: inIteration, pause: pause < 0 ? undefined : pause } };
}

/** Adds to a gap inside a loop why the loop, or an iteration of it, cannot move to the new code. */
export function explainGap(graph: WorkflowGraph, gap: CoverageGap, code: NewCode | undefined): CoverageGap {
  const { steps } = graph;
  const iteration = gap.inBlock?.iteration;
  if (iteration?.blockers) {
    const { done, underWay, reasons } = code!.transferOf(graph, iteration.body)!.blockers;
    const loop = steps[steps[iteration.body]!.block!]!;
    const variantOf = ([step, reason]: [number, string]): CoverageGap => {
      const only = (blockers: number[]): number[] => (blockers.includes(step) ? [step] : []);
      const text = `${gap.text}; its iteration of "${loop.name}" cannot move to the new code, because ${reason}`;
      const blockers = { done: only(done), underWay: only(underWay) };
      return { ...gap, text, inBlock: { iteration: { ...iteration, blockers } }, isExplained: true };
    };
    return { ...gap, variants: () => [...reasons].map(variantOf) };
  }
  const loop = enclosingBlocks(steps, gap.step).find((block) => steps[block]!.loop);
  const refusal = loop !== undefined && code?.moveOf(graph, loop).refusal;
  return refusal ? { ...gap, text: `${gap.text}; ${describeRefusal(steps[loop]!.name, refusal)}` } : gap;
}

export function describeRefusal(loop: string, refusal: string): string {
  return `the loop "${loop}" cannot move to the new code: ${refusal}`;
}

function whereRun(graph: WorkflowGraph, step: number, code: NewCode | undefined): BlockNeed {
  const path = pathTo(graph, step);
  for (const inner of path.toReversed()) {
    const loop = blockAround(graph, inner);
    if (!loop?.loop) continue;
    const body = graph.steps[inner]!.body!;
    const transfer = code?.transferOf(graph, body);
    // New iterations still get this body.
    if (!transfer && body === loop.bodies!.at(-1)) continue;
    const isReplaced = transfer?.replaced.has(step);
    if (isReplaced && graph.steps[inner]!.role === "until") return {};
    return { iteration: { body, step: inner, blockers: isReplaced ? transfer!.blockers : undefined } };
  }
  return { outermost: path[0] };
}

/** The blocks that hold the step, outermost first, and then the step. */
function pathTo({ steps }: WorkflowGraph, step: number): number[] {
  return [...enclosingBlocks(steps, step), step];
}

/** The block whose body holds the step directly. */
function blockAround({ steps }: WorkflowGraph, step: number): WorkflowGraph["steps"][number] | undefined {
  const { body } = steps[step]!;
  return body === undefined ? undefined : steps[steps[body]!.block!];
}
