// Gives `flyball plan` the graph of a workflow file, with the costs that the workflow's last stream measured and
// stored.
import { existsSync } from "node:fs";
import { loadFiles } from "../../node/load-files.ts";
import type { Graph } from "../../planner/index.ts";
import { isPostgres, storeLocation } from "../../store/location.ts";
import { openStore } from "../../store/store.ts";
import { costGraph, costsKey, costFacts } from "../../streams/replanning/costs.ts";
import { shellQuote } from "../../client/shell-quote.ts";
import { InputError } from "../../values/errors.ts";
import { checkStreamable } from "../../workflow/modes.ts";
import { chooseWorkflow } from "../choose-workflow.ts";
import { notice } from "../terminal.ts";

export async function loadMeasuredGraph(file: string, options: { store?: string; workflow?: string }): Promise<Graph> {
  const location = storeLocation(options.store);
  const worker = loadFiles([file], options);
  const { graph } = chooseWorkflow(await worker.ready.finally(() => worker.kill()), options.workflow, file);
  checkStreamable(graph);
  const store =
    isPostgres(location) || existsSync(location) ? await openStore(location, { create: false, notice }) : undefined;
  const costs = store && (await costFacts(store).get(costsKey(graph)));
  const hint = `send some items through it first: flyball stream ${shellQuote(file)} --inputs FILE`;
  if (!costs) throw new InputError(`"${graph.name}" has not been measured; ${hint}`);
  const measured = new Map(costs.steps);
  const missing = graph.steps.filter(({ name }) => !measured.has(name)).map(({ name }) => `"${name}"`);
  if (missing.length > 0)
    throw new InputError(`${missing.slice(0, 10).join(", ")} of "${graph.name}" never ended in a stream; ${hint}`);
  return costGraph(graph, costs);
}
