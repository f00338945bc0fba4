// Selects the lines of a stream's log for `flyball logs --task`. A stream stores each line with its task's label as
// text, so the labels are compared piece by piece.
import { sourceTaskName } from "../workflow/source.ts";
import type { WorkflowGraph } from "../workflow/graph.ts";
import { parseLabel, type LabelPiece } from "../workflow/label-parser.ts";
import { withInnerSteps } from "../workflow/outline.ts";

/** Whether a selector that a person typed, such as `3` or `acme`, means the stored one, such as `3:acme`. */
function selects(given: string | undefined, stored = ""): boolean {
  const [, index, key] = /^(\d+):(.*)$/s.exec(stored) ?? [];
  return given === undefined || given === stored || given === index || given.replace(/^:/, "") === key;
}

/** Returns a function that tells whether a task's label is, or is inside, what `given` names. */
export function streamLogFilter(graph: WorkflowGraph, given: string | undefined): (label: string) => boolean {
  if (given === undefined) return () => true;
  if (given === sourceTaskName) return (label) => label === given;
  const wanted = parseLabel(graph, given);
  const { step: last, selector } = wanted.at(-1)!;
  const { verb, bodies } = graph.steps[last]!;
  // A label does not name a branch, so the line's step must be in the wanted case.
  const body = verb === "branch" ? bodies!.find((first) => graph.steps[first]!.case === selector) : undefined;
  const nextBody = bodies?.find((first) => first > (body ?? Infinity)) ?? Infinity;
  const steps = new Set(withInnerSteps(graph, [last]).filter((step) => step >= (body ?? 0) && step < nextBody));
  const selected = wanted.filter((piece) => piece.selector !== undefined && graph.steps[piece.step]!.verb !== "branch");
  return (label) => {
    let pieces: LabelPiece[];
    try {
      pieces = parseLabel(graph, label);
    } catch {
      // The line is about the whole item, or about a step of an earlier graph.
      return false;
    }
    const hasPiece = (piece: LabelPiece): boolean =>
      pieces.some((other) => other.step === piece.step && selects(piece.selector, other.selector));
    return steps.has(pieces.at(-1)!.step) && selected.every(hasPiece);
  };
}
