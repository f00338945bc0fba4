import type { Space } from "../space/space.ts";
import { InputError } from "../values/errors.ts";
import { suggest } from "../values/names.ts";
import type { Graph } from "../workflow/graph.ts";

/** The workflow of that name, as the node that last joined with one has it. */
export async function findWorkflow(space: Space, name: string): Promise<{ hash: string; graph: Graph }> {
  const hash = await space.workflows.get(name);
  if (hash) return { hash, graph: await space.runs.graph(hash) };
  const known = (await space.workflows.list()).map(({ key }) => key);
  const hint = known.length > 0 ? suggest(name, known) : "start one with: flyball node FILE";
  throw new InputError(`no node has served a workflow "${name}" in ${space.location}; ${hint}`);
}
