// Changes stored schedules for `Schedules`. Calls that are made at the same moment share one read and one commit, and
// calls for one id take effect in their order. A change that loses the compare-and-swap is worked out again.
import { setImmediate as yieldToIo } from "node:timers/promises";
import { RefusedError } from "../store/refused-error.ts";
import type { ScheduleRecord } from "../store/schedules.ts";
import type { Store } from "../store/store.ts";
import type { CronSchedule } from "../workflow/graph.ts";
import { readCurrentGraphs } from "./find-workflow.ts";

/** The most changes in one commit. */
const chunkSize = 256;

/** What the store has under one id. */
export interface FoundSchedule {
  record: ScheduleRecord | undefined;
  /** The schedule in the file of the workflow with this name, unless one that was made at run time has the id. */
  inFile: CronSchedule | undefined;
  now: number;
}

/** Returns the schedule's new version, or the record that it got if nothing changes. It throws to refuse the change. */
export type ScheduleEdit = (found: FoundSchedule) => ScheduleRecord | "delete";

interface PendingEdit {
  id: string;
  edit: ScheduleEdit;
  resolve: () => void;
  reject: (error: unknown) => void;
}

export class ScheduleEditor {
  readonly #store: Store;
  /** For each id, the edits that wait, oldest first. */
  readonly #waiting = new Map<string, PendingEdit[]>();
  #flushing: Promise<void> | undefined;

  constructor(store: Store) {
    this.#store = store;
  }

  /** Resolves once the change is stored. */
  edit(id: string, edit: ScheduleEdit): Promise<void> {
    return new Promise((resolve, reject) => {
      if (!this.#waiting.has(id)) this.#waiting.set(id, []);
      this.#waiting.get(id)!.push({ id, edit, resolve, reject });
      this.#flushing ??= this.#flush();
    });
  }

  async waitForPending(): Promise<void> {
    await this.#flushing;
  }

  async #flush(): Promise<void> {
    do {
      // SQLite answers at once, so without this a loop of calls would keep a node in this process from its work.
      await yieldToIo();
      const chunk: PendingEdit[] = [];
      for (const [id, edits] of this.#waiting) {
        chunk.push(edits.shift()!);
        if (edits.length === 0) this.#waiting.delete(id);
        if (chunk.length === chunkSize) break;
      }
      await this.#storeOrSplit(chunk);
    } while (this.#waiting.size > 0);
    this.#flushing = undefined;
  }

  /** A change that the database refuses must not fail the others of its commit. */
  async #storeOrSplit(chunk: PendingEdit[]): Promise<void> {
    let left = chunk;
    try {
      while (left.length > 0) left = await this.#tryToStore(left);
    } catch (error) {
      if (error instanceof RefusedError && left.length > 1) for (const one of left) await this.#storeOrSplit([one]);
      else for (const { reject } of left) reject(error);
    }
  }

  /** Returns the edits that must be tried again, because someone else wrote their schedules meanwhile. */
  async #tryToStore(chunk: PendingEdit[]): Promise<PendingEdit[]> {
    const { schedules, clock } = this.#store;
    const ids = chunk.map(({ id }) => id);
    const records = new Map((await schedules.get(ids)).map((record) => [record.id, record]));
    const maybeInFiles = ids.filter((id) => !records.get(id)?.spec);
    const graphs = maybeInFiles.length > 0 ? await readCurrentGraphs(this.#store, maybeInFiles) : undefined;
    const now = await clock.now();
    const changes = new Map<PendingEdit, ScheduleRecord>();
    const deletes: PendingEdit[] = [];
    for (const pending of chunk) {
      const record = records.get(pending.id);
      try {
        const changed = pending.edit({ record, inFile: graphs?.get(pending.id)?.graph.schedule, now });
        if (changed === "delete") deletes.push(pending);
        else if (changed === record) pending.resolve();
        else changes.set(pending, changed);
      } catch (error) {
        pending.reject(error);
      }
    }
    await schedules.delete(deletes.map(({ id }) => id));
    const saved = await schedules.save([...changes.values()].map((record) => ({ record })));
    for (const { id, resolve } of changes.keys()) if (saved.has(id)) resolve();
    for (const { resolve } of deletes) resolve();
    return [...changes.keys()].filter(({ id }) => !saved.has(id));
  }
}
