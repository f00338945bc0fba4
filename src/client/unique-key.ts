// Explains a retry that the store has left out because another run holds its `unique` key. retry.ts calls it.
import type { RunRecord } from "../store/records.ts";
import { startKeyOf } from "../store/start-rules.ts";
import type { Store } from "../store/store.ts";
import { ConflictError } from "../values/errors.ts";
import { findRun } from "./find-runs.ts";

/** `record` is the run as it was before the retry. If it has changed since, some retry of it was stored. */
export async function checkUniqueKey(store: Store, record: RunRecord): Promise<void> {
  const { id, rules, endedAt } = record;
  if (rules?.unique === undefined || endedAt === null || (await findRun(store, id)).endedAt !== endedAt) return;
  const holder = await store.runs.holderOf(startKeyOf(record)!);
  const who = holder ? `the run ${holder} holds` : "another run held";
  throw new ConflictError(`the run ${id} cannot be retried now, because ${who} its unique key "${rules.unique}"`);
}
