// What signal.ts and message.ts share: both send a value from outside to a run.
import { currentGraphs } from "../controller/deploys.ts";
import { activeStates, SHARED_POOL, type RunRecord } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import type { JsonSchema } from "../values/description/json-schema.ts";
import { stripUnknownFields } from "../values/description/strip.ts";
import { ConflictError } from "../values/errors.ts";
import { describeState } from "./find-runs.ts";
import { liveMembers } from "./members.ts";

/**
 * For a sender that lacks the schema's code: removes the fields that the schema would drop, so that they are never
 * stored. That is safe only if the stored description matches the deployed code.
 */
export async function stripIfDeployed(
  store: Store,
  record: RunRecord,
  schema: JsonSchema,
  value: unknown,
): Promise<unknown> {
  const stripped = stripUnknownFields(schema, value);
  return stripped !== value && (await isDeployed(store, record)) ? stripped : value;
}

/** Whether the run's graph is that of the code which will check the value. Newer code may want more fields. */
async function isDeployed(store: Store, { pool, workflow, graph }: RunRecord): Promise<boolean> {
  const view = await store.cluster.view(pool);
  if (pool === SHARED_POOL) return (await currentGraphs(store, view, [workflow])).get(workflow)?.hash === graph;
  const members = liveMembers(view, pool);
  return members.length > 0 && members.every(({ info }) => info.graphs.includes(graph));
}

/** Throws if the run is ending or has ended. */
export async function checkActive(store: Store, record: RunRecord, kind: "signal" | "message"): Promise<void> {
  if (activeStates.includes(record.state)) return;
  // A call that was undone and retried has a new child run, whose id ends in "~again" and a number.
  const idPrefix = `${record.id.replace(/~again\d+$/, "")}~again`;
  const [next] = record.parent
    ? await store.history.runs({ idPrefix, parent: record.parent.id, states: activeStates }, 1)
    : [];
  const advice = next ? `; its call now runs as ${next.id}` : `, so it takes no ${kind}`;
  throw new ConflictError(describeState(record) + advice);
}
