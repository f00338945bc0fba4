// Gives `flyball plan` the graph of a workflow file, with the costs that the workflow's last stream measured and
// stored. run.ts calls it. The costs are the time of each step and the size of its result. It also gives the bound that
// the busiest key puts on the rate.
import { loadFiles } from "../../node/load-files.ts";
import type { Graph } from "../../planner/index.ts";
import { collapseBlocks } from "../../streams/core/collapse-blocks.ts";
import { tightestBound, type RateBound } from "../../streams/replanning/bottleneck.ts";
import { keyBoundsOf } from "../../streams/replanning/key-bounds.ts";
import { costGraph } from "../../streams/replanning/costs.ts";
import { listCostsOf, withSplitLists } from "../../streams/replanning/split-lists.ts";
import { shellQuote } from "../../client/shell-quote.ts";
import { readStreamCosts } from "../../client/stream-costs.ts";
import { InputError } from "../../values/errors.ts";
import { checkStreamable } from "../../workflow/modes.ts";
import { chooseWorkflow } from "../choose-workflow.ts";
import { notice } from "../terminal.ts";

export async function loadMeasuredGraph(
  file: string,
  options: { store?: string; workflow?: string },
  processors: number,
): Promise<{ graph: Graph; bound: RateBound | undefined }> {
  // A worker loads the user's file, and `ready` resolves to the workflows in that file.
  const worker = loadFiles([file], options);
  const { graph } = chooseWorkflow(await worker.ready.finally(() => worker.kill()), options.workflow, file);
  // This throws if the workflow uses a feature that only runs support.
  checkStreamable(graph);
  const costs = await readStreamCosts(options.store, graph, notice);
  const hint = `send some items through it first: flyball stream ${shellQuote(file)} --inputs FILE`;
  if (!costs) throw new InputError(`"${graph.name}" has not been measured; ${hint}`);
  const measured = new Map(costs.steps);
  const missing = collapseBlocks(graph)
    .steps.filter(({ name }) => !measured.has(name))
    .map(({ name }) => `"${name}"`);
  if (missing.length > 0)
    throw new InputError(`${missing.slice(0, 10).join(", ")} of "${graph.name}" never finished in a stream; ${hint}`);
  const lists = listCostsOf(graph, costs);
  const split = withSplitLists({ graph: costGraph(graph, costs), processors, overhead: 0, lists });
  return { graph: split.graph, bound: tightestBound(keyBoundsOf(costs)) };
}
