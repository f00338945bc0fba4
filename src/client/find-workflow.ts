// Finds the graph that a new run gets when a workflow is started by its name. The library, the command line and the API
// call this.
import { currentGraphs } from "../controller/deploys.ts";
import { SHARED_POOL } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { NotFoundError } from "../values/errors.ts";
import { suggestName } from "../values/names.ts";
import type { StoredGraph } from "../workflow/graph.ts";

/**
 * The pool's version is a counter in the store. It changes whenever a node joins, leaves, drains or changes its health,
 * so an answer is reused while the version stays the same. The answer also expires, because a node may have died
 * without anyone noticing yet.
 */
const cacheTtlMs = 100;
const caches = new WeakMap<Store, { version: number; expiresAt: number; byName: Map<string, Promise<StoredGraph>> }>();

/** The graph that a new run of the workflow gets. */
export async function findWorkflow(store: Store, name: string): Promise<StoredGraph> {
  const version = await store.cluster.version(SHARED_POOL);
  let cache = caches.get(store);
  if (cache?.version !== version || performance.now() > cache.expiresAt)
    caches.set(store, (cache = { version, expiresAt: performance.now() + cacheTtlMs, byName: new Map() }));
  if (!cache.byName.has(name)) cache.byName.set(name, readCurrentGraph(store, name));
  return cache.byName.get(name)!;
}

/** The graphs that new runs get, by the name of their workflow. Without `names`, all workflows are included. */
export async function readCurrentGraphs(store: Store, names?: string[]): Promise<Map<string, StoredGraph>> {
  return currentGraphs(store, await store.cluster.view(SHARED_POOL), names);
}

/** If the store has never had a workflow of this name, says so and suggests a name. */
export async function unknownWorkflowHint(store: Store, name: string): Promise<string | undefined> {
  const served = (await store.workflows.list()).map(({ key }) => key);
  const known = [...new Set([...served, ...(await store.search.workflows())])];
  return known.includes(name) ? undefined : `there is no workflow "${name}"; ${suggestName(name, known)}`;
}

async function readCurrentGraph(store: Store, name: string): Promise<StoredGraph> {
  const found = (await readCurrentGraphs(store, [name])).get(name);
  if (found) return found;
  const known = (await store.workflows.list()).map(({ key }) => key);
  const hint = known.length > 0 ? suggestName(name, known) : "start one with: flyball node FILE";
  throw new NotFoundError(`no node has served a workflow "${name}" in ${store.location}; ${hint}`);
}
