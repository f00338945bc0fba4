// One processor executes a whole outermost block for an item. So the planner, the routing of values and the views of
// a plan all work on a graph in which such a block is a single step.
import type { Ref, RefTree, Step, WorkflowGraph } from "../../workflow/graph.ts";
import { enclosingBlocks, nestingOf } from "../../workflow/nesting.ts";

/**
 * Returns the graph without the steps inside blocks, so a step keeps its name but not its index. A block depends on all
 * that its steps use from outside, and has their effects and limits. The result describes the graph, and cannot be run.
 */
export function collapseBlocks(graph: WorkflowGraph): WorkflowGraph {
  if (!graph.steps.some(({ bodies }) => bodies)) return graph;
  const { outerSources, outerSteps } = nestingOf(graph);
  const outermost = new Map<number, Step>();
  const newIndexes = new Map<number, number>();
  const renumber = ({ step, path }: Ref): Ref => ({ step: newIndexes.get(step)!, path });
  const renumberTree = (tree: RefTree): RefTree => {
    if ("ref" in tree) return { ref: renumber(tree.ref) };
    if ("list" in tree) return { list: tree.list.map(renumberTree) };
    return "fields" in tree ? { fields: tree.fields.map(([name, field]) => [name, renumberTree(field)]) } : tree;
  };

  graph.steps.forEach((step, index) => {
    if (step.body !== undefined) {
      const block = outermost.get(enclosingBlocks(graph.steps, index)[0]!)!;
      if (step.effect !== "none") block.effect = step.effect;
      block.limit ??= step.limit;
      return;
    }
    const sources = outerSources[index]!;
    const outerNeeds = sources.map((source): [string, Ref] => [graph.steps[source]!.name, { step: source, path: [] }]);
    const after = [...step.after, ...outerSteps[index]!.filter((other) => !sources.includes(other))];
    newIndexes.set(index, outermost.size);
    outermost.set(index, {
      ...step,
      needs: [...step.needs, ...outerNeeds].map(([name, ref]) => [name, renumber(ref)]),
      after: after.map((other) => newIndexes.get(other)!),
      list: step.list && renumber(step.list),
      argument: step.argument && renumberTree(step.argument),
      bodies: undefined,
    });
  });
  return { ...graph, steps: [...outermost.values()], output: renumberTree(graph.output) };
}
