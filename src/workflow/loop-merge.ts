// Moves a loop of a stored graph to the body that the loop has in newly deployed code. It is pure, and new-code.ts calls
// it for navigators and for the checks of a deploy.
//
// The result is a merged graph. It keeps every step at its index, so that the rows of old iterations keep their meaning.
// The new body's steps are appended, and the body becomes the last of the loop's `bodies`. Names are then unique only among
// the steps that new iterations use.
import { limits } from "../values/limits.ts";
import { formatCount } from "../values/units.ts";
import type { Ref, RefTree, Step, WorkflowGraph } from "./graph.ts";
import { enclosingBlocks, hasFinalIterations, nestingOf } from "./nesting.ts";

/** If the loop needs no change, `graph` is the same object as the stored graph. */
export type MergeResult = { graph: WorkflowGraph } | { refusal: string };

export function mergeLoop(stored: WorkflowGraph, loop: number, code: WorkflowGraph): MergeResult {
  const old = stored.steps[loop]!;
  const wanted = code.steps.find(({ name, verb }) => name === old.name && verb === "loop");
  if (!wanted) return { refusal: "the new code has no loop of that name" };
  const description = describeBody(code, wanted.bodies![0]!);
  // After a rollback, the graph has the body already.
  const known = old.bodies!.findLast((body) => describeBody(stored, body) === description);
  const added = known === undefined ? copyBody(stored, loop, code, wanted.bodies![0]!) : [];
  if ("refusal" in added) return added;

  const body = known ?? stored.steps.length;
  const steps = [...stored.steps, ...added];
  const graph = { ...stored, steps };
  // The undos of old iterations still need the setting, even if the new body has none.
  const settings = { keep: wanted.loop!.keep, undo: wanted.loop!.undo ?? old.loop!.undo };
  steps[loop] = { ...old, loop: settings, bodies: [...old.bodies!.filter((other) => other !== body), body] };
  const [before, after] = [stored, graph].map((one) => ({ graph: one, undoes: nestingOf(one).undoes }));
  if (hasFinalIterations(before!, loop) && !hasFinalIterations(after!, loop)) {
    if (after!.undoes[loop]) return { refusal: 'its finished iterations are final, so it cannot take undo: "all"' };
    // Some iterations may be deleted already, so all stay final.
    settings.keep = limits.loopIterations;
  }
  const outer = enclosingBlocks(steps, loop).find((block) => steps[block]!.loop && !steps[block]!.loop.undo);
  if (outer !== undefined && after!.undoes[loop])
    return { refusal: `it gets an undo, so the loop "${steps[outer]!.name}" around it must move first` };
  const isSame = body === old.bodies!.at(-1) && settings.keep === old.loop!.keep && settings.undo === old.loop!.undo;
  return { graph: isSame ? stored : graph };
}

/** The steps that a new execution of the body may use, at any depth. Of a loop's bodies, only the last is in use. */
export function stepsInUse({ steps }: WorkflowGraph, body: number): number[] {
  const bodies = new Set([body]);
  const found: number[] = [];
  for (let index = body; index < steps.length; index++) {
    const step = steps[index]!;
    if (!bodies.has(step.body!)) continue;
    found.push(index);
    for (const inner of bodiesInUse(step) ?? []) bodies.add(inner);
  }
  return found;
}

function bodiesInUse({ bodies, loop }: Step): number[] | undefined {
  return loop ? bodies!.slice(-1) : bodies;
}

/** Equal bodies get the same text, wherever their steps are in their graphs. */
function describeBody(graph: WorkflowGraph, body: number): string {
  const describe = (index: number): string =>
    JSON.stringify(mapIndexes(graph.steps[index]!, (other) => graph.steps[other]!.name as unknown as number));
  return stepsInUse(graph, body).map(describe).sort().join();
}

/** The steps of the code's body, as they must be to stand at the end of the stored graph. */
function copyBody(
  stored: WorkflowGraph,
  loop: number,
  code: WorkflowGraph,
  body: number,
): Step[] | { refusal: string } {
  const inside = stepsInUse(code, body);
  if (stored.steps.length + inside.length > limits.mergedSteps) {
    const max = formatCount(limits.mergedSteps);
    return { refusal: `with all the bodies that its loops have had, the run would have more than ${max} steps` };
  }
  const outerBlocks = enclosingBlocks(stored.steps, loop);
  const outerBodies = [undefined, ...[...outerBlocks, loop].map((block) => stored.steps[block]!.body)];
  // A step that comes after the loop may wait for it, and so may a block that holds the loop.
  const visible = new Map<string, number>();
  stored.steps.slice(0, loop).forEach((step, index) => {
    if (outerBodies.includes(step.body) && !outerBlocks.includes(index)) visible.set(step.name, index);
  });
  const places = new Map(inside.map((index, offset) => [index, stored.steps.length + offset]));
  places.set(code.steps[body]!.block!, loop);
  let missing: string | undefined;
  const placeOf = (index: number): number => {
    const { name } = code.steps[index]!;
    const place = places.get(index) ?? visible.get(name);
    if (place === undefined) missing ??= name;
    return place ?? 0;
  };
  const copies = inside.map((index) => mapIndexes(code.steps[index]!, placeOf));
  return missing ? { refusal: `its new body uses "${missing}", which the run does not have before the loop` } : copies;
}

/** A copy of the step in which `map` has replaced every index of a step. */
function mapIndexes(step: Step, map: (index: number) => number): Step {
  const mapRef = ({ step: index, path }: Ref): Ref => ({ step: map(index), path });
  const mapTree = (tree: RefTree): RefTree => {
    if ("ref" in tree) return { ref: mapRef(tree.ref) };
    if ("list" in tree) return { list: tree.list.map(mapTree) };
    return "fields" in tree ? { fields: tree.fields.map(([name, field]) => [name, mapTree(field)]) } : tree;
  };
  const { needs, after, list, argument, output, body, block } = step;
  return {
    ...step,
    needs: needs.map(([name, ref]) => [name, mapRef(ref)]),
    after: after.map(map),
    list: list && mapRef(list),
    argument: argument && mapTree(argument),
    output: output && mapTree(output),
    body: body === undefined ? undefined : map(body),
    block: block === undefined ? undefined : map(block),
    bodies: bodiesInUse(step)?.map(map),
  };
}
