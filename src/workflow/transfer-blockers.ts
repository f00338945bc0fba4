// Finds the steps that keep an iteration from continuing in its loop's new body, for new-code.ts. It is pure.
//
// A transfer must not repeat an effect, lose a message, or keep a result that can no longer be undone or recomputed.
import type { Ref, Step, WorkflowGraph } from "./graph.ts";
import { enclosingBlocks, hasFinalIterations, type Nesting } from "./nesting.ts";
import { cachedNesting } from "./outline.ts";
import { sourcesOf } from "./readiness.ts";

export interface Blockers {
  /** The steps that rule out a transfer once they have a result, and those that do so while they are under way. */
  done: number[];
  underWay: number[];
  /** By step: why it does, in words for the user. */
  reasons: Map<number, string>;
}

interface Comparison extends Nesting {
  graph: WorkflowGraph;
  counterparts: ReadonlyMap<number, number>;
  /** A step with an effect that only the new body has. It may be an old step under another name. */
  newWork: Step | undefined;
  /** The steps whose value a retry may compute again after an undo. */
  unstable: Set<number>;
}

/** `oldSteps` and `newSteps` are the steps of the two bodies, at any depth. */
export function findBlockers(
  graph: WorkflowGraph,
  oldSteps: readonly number[],
  newSteps: readonly number[],
  counterparts: ReadonlyMap<number, number>,
): Blockers {
  const { steps } = graph;
  const nesting = cachedNesting(graph);
  const oldNames = new Set(oldSteps.map((index) => steps[index]!.name));
  const newWork = newSteps.map((index) => steps[index]!).find((step) => !oldNames.has(step.name) && isWork(step));
  const comparison = { ...nesting, graph, counterparts, newWork, unstable: unstableSteps(graph, nesting) };
  const blockers: Blockers = { done: [], underWay: [], reasons: new Map() };
  // By block: a reason of a step inside it. So the inner steps are looked at first.
  const innerReasons = new Map<number, string>();
  for (const index of oldSteps.toReversed()) {
    const { list, bodies } = steps[index]!;
    const done = whyDoneBlocks(comparison, index, innerReasons.get(index));
    const underWay = (list ?? bodies) && (done ?? whyUnderWayBlocks(comparison, index));
    if (done) blockers.done.unshift(index);
    if (underWay) blockers.underWay.unshift(index);
    const reason = done ?? underWay;
    if (!reason) continue;
    blockers.reasons.set(index, reason);
    for (const block of enclosingBlocks(steps, index)) innerReasons.set(block, reason);
  }
  return blockers;
}

function whyDoneBlocks(comparison: Comparison, index: number, innerReason: string | undefined): string | undefined {
  const { graph, counterparts, newWork, unstable, undoes, outerSources } = comparison;
  const old = graph.steps[index]!;
  const name = `"${old.name}"`;
  const counterpart = counterparts.get(index);
  if (counterpart === undefined) {
    if (undoes[index]) return `${name} may have to be undone, and the new body lacks it`;
    if (old.verb === "receive") return `the new body lacks ${name}, so the message that it takes would be lost`;
    if (old.bodies) return `the ${old.verb} ${name} has begun, and the new body lacks it`;
    return newWork && isWork(old) ? `${name} has run, and the new "${newWork.name}" may repeat its effect` : undefined;
  }
  if (undoes[index]! || undoes[counterpart]!) {
    // A block's ended scopes and a call's child stay behind, and with them their undos.
    if (old.bodies ?? old.child) return `the ${old.verb} ${name} has begun, and has an undo in it`;
    // An undo gets its task's arguments.
    const argumentsOf = ({ list, needs }: Step): unknown =>
      [list, ...needs.map(([, ref]) => ref)].map((ref, at) => [needs[at - 1]?.[0], nameOf(graph, ref)]);
    if (!isSame(comparison, index, argumentsOf)) return `${name} has an undo, and gets other inputs in the new body`;
  }
  // After an undo, a retry looks into a block's ended scopes for the results that it must compute again.
  const source = outerSources[index]!.find((step) => unstable.has(step));
  if (source === undefined) return undefined;
  // A branch or a race takes its few ended scopes along.
  if (!old.list && !old.loop && !innerReason && old.bodies!.every((body) => counterparts.has(body))) return undefined;
  return `the ${old.verb} ${name} has begun, and uses "${graph.steps[source]!.name}", which an undo may take back`;
}

function whyUnderWayBlocks(comparison: Comparison, index: number): string | undefined {
  const { graph, counterparts, unstable } = comparison;
  const { verb, name, bodies, list } = graph.steps[index]!;
  if (!counterparts.has(index)) return undefined;
  const subject = `the ${verb} "${name}" is under way`;
  if (!isSame(comparison, index, (step) => nameOf(graph, step.list)))
    return `${subject}, and has another list in the new body`;
  if (verb === "branch" && !isSame(comparison, index, (step) => step.bodies!.map((body) => graph.steps[body]!.case)))
    return `${subject}, and has other cases in the new body`;
  // A retry would visit the scopes that have ended, which stay behind.
  const mayBeReset = bodies && (list ?? verb === "loop") && unstable.size > 0;
  return mayBeReset ? `${subject}, in a workflow that has undos` : undefined;
}

function unstableSteps(graph: WorkflowGraph, { undoes, outerSources }: Nesting): Set<number> {
  const unstable = new Set<number>();
  const isUnstable = (step: number): boolean => unstable.has(step);
  graph.steps.forEach((step, index) => {
    const { block } = step;
    const sources = [...sourcesOf(block === undefined ? step : graph.steps[block]!), ...outerSources[index]!];
    // A loop's state may come from any step inside the loop.
    if (block !== undefined && graph.steps[block]!.loop && !hasFinalIterations({ graph, undoes }, block))
      sources.push(block);
    if (undoes[index]! || sources.some(isUnstable)) unstable.add(index);
  });
  return unstable;
}

/** Whether the step and its counterpart have the same description. */
function isSame({ graph, counterparts }: Comparison, index: number, describe: (step: Step) => unknown): boolean {
  const [old, other] = [index, counterparts.get(index)!].map((step) => JSON.stringify(describe(graph.steps[step]!)));
  return old === other;
}

function nameOf({ steps }: WorkflowGraph, ref: Ref | undefined): unknown {
  return ref && [steps[ref.step]!.name, ref.path];
}

/** Whether the step itself may have an effect. */
function isWork({ verb, effect }: Step): boolean {
  return verb === "call" || ((verb === "task" || verb === "map") && effect !== "none");
}
