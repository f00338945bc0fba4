// Some features of a workflow work only in runs, and others only in streams. These checks refuse a workflow that uses
// the wrong ones. The builder calls them, and so does the code that starts a run or a stream. A step's `verb` is its
// kind, which is named after the method of `flow` that added it.
import { InputError } from "../values/errors.ts";
import { checkWindows } from "./closing-steps.ts";
import type { WorkflowGraph, Step } from "./graph.ts";
import { isStreamVerb } from "./verbs.ts";

export function checkRunnable({ name, steps }: WorkflowGraph): void {
  const step = steps.find(({ verb }) => isStreamVerb(verb));
  if (!step) return;
  const reason =
    step.verb === "filter"
      ? "which skips the items of a stream. In a run, use a task's option `when` or flow.branch"
      : "whose state goes from item to item, and only streams support that. Use engine.stream or `flyball stream`, and testStream in tests";
  throw new InputError(`"${name}" cannot be a run: "${step.name}" is a flow.${step.verb}, ${reason}`);
}

function runOnlyFeature({ verb, effect, undo, role }: Step): string | undefined {
  if (role === "onFailure") return "is the workflow's option onFailure";
  if (["call", "sleep", "signal", "receive", "loop", "race"].includes(verb)) return `is a flow.${verb}`;
  if (effect === "at-most-once") return 'has the effect "at-most-once"';
  return undo && "has an undo";
}

export function checkStreamable(graph: WorkflowGraph): void {
  const { name, steps } = graph;
  const step = steps.find(runOnlyFeature);
  if (!step) return checkWindows(graph);
  throw new InputError(
    `"${name}" cannot be a stream: "${step.name}" ${runOnlyFeature(step)}, and only runs support that, since a stream stores nothing between an item's input and its result. Use engine.startMany or \`flyball run --inputs\``,
  );
}

/** If no task has an effect, a stream loses nothing by beginning an item early or by dropping it halfway. */
export function hasNoEffects({ steps }: WorkflowGraph): boolean {
  return steps.every(({ effect }) => effect === "none");
}
