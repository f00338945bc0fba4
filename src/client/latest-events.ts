// Reads the last few events that a run's tasks have emitted, for the dashboard's list. event-feed.ts follows all of them.
import type { RunRecord } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import type { StoredEvent } from "../workflow/events.ts";
import { toEmittedEvent } from "./event-feed.ts";

/** The oldest comes first. */
export async function readLatestEvents(store: Store, { key }: RunRecord, count: number): Promise<StoredEvent[]> {
  return (await store.emitted.latest(key, count)).map((row) => toEmittedEvent(store, row));
}
