// Stores finished runs without running them, for the tests of pruning.
import { emptyChanges } from "../../src/store/batch.ts";
import { encodePart } from "../../src/store/row-codec.ts";
import type { Store } from "../../src/store/store.ts";

let lastLease = 0;

/**
 * Stores a run with an input of `bytes` for each id. The id "a~b" makes a child of the run "a". `ending(id)` gives the
 * fields of the finished run, or undefined to leave the run unfinished.
 */
export async function storeRuns(
  store: Store,
  ids: string[],
  { bytes = 1, ending = (_id): object | undefined => ({}) } = {},
) {
  const lease = ++lastLease;
  const parentOf = (id) =>
    id.includes("~") ? { id: id.replace(/~[^~]*$/, ""), step: 1, part: encodePart(undefined) } : undefined;
  const input = Buffer.alloc(bytes, 1);
  await store.runs.start(
    ids.map((id) => ({ id, pool: 0, workflow: "w", graph: "g", salt: "old", input, parent: parentOf(id) })),
  );
  const runs = (await store.runs.get(ids)).flatMap(({ key, id }) =>
    ending(id) ? { key, id, state: "completed", stopReason: {}, ...ending(id) } : [],
  );
  await store.cluster.join(lease, 0, {});
  await store.commit({ ...emptyChanges(), runs, pool: 0, lease, seq: 1, consumed: [], finished: [], claims: [] });
  await store.cluster.revokeLease({ id: lease, pool: 0 }, null);
}

export const family = (root: string, children: number) => [
  root,
  ...Array.from({ length: children }, (_, n) => `${root}~c${n}`),
];

export const storedIds = async (store: Store) => (await store.pruner.listRuns(0, 1e6)).map(({ id }) => id).sort();
