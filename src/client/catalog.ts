// Finds the graph for a start by name, for the library, the command line and the API.
import { currentGraphs } from "../controller/deploys.ts";
import { SHARED_POOL } from "../space/records.ts";
import type { Space } from "../space/space.ts";
import { InputError } from "../values/errors.ts";
import { suggest } from "../values/names.ts";
import type { StoredGraph } from "../workflow/graph.ts";

/**
 * The pool's version changes whenever a node joins, leaves, drains or changes its health, so an answer is reused while
 * the version stays the same. The time limit is for a node that has died and is not yet known to have.
 */
const cachedMs = 100;
const caches = new WeakMap<Space, { version: number; until: number; byName: Map<string, Promise<StoredGraph>> }>();

/** The graph that a new run of the workflow gets. */
export async function findWorkflow(space: Space, name: string): Promise<StoredGraph> {
  const version = await space.cluster.version(SHARED_POOL);
  let cache = caches.get(space);
  if (cache?.version !== version || performance.now() > cache.until)
    caches.set(space, (cache = { version, until: performance.now() + cachedMs, byName: new Map() }));
  if (!cache.byName.has(name)) cache.byName.set(name, lookUp(space, name));
  return cache.byName.get(name)!;
}

async function lookUp(space: Space, name: string): Promise<StoredGraph> {
  const found = (await currentGraphs(space, await space.cluster.view(SHARED_POOL), [name])).get(name);
  if (found) return found;
  const known = (await space.workflows.list()).map(({ key }) => key);
  const hint = known.length > 0 ? suggest(name, known) : "start one with: flyball node FILE";
  throw new InputError(`no node has served a workflow "${name}" in ${space.location}; ${hint}`);
}
