import { existsSync } from "node:fs";
import { findRun } from "../client/find-runs.ts";
import type { RunFilter } from "../store/history.ts";
import { defaultStore, storeLocation } from "../store/location.ts";
import type { RunRecord } from "../store/records.ts";
import { openStore, type Store } from "../store/store.ts";
import { InputError } from "../values/errors.ts";
import { suggestName } from "../values/names.ts";
import type { WorkflowGraph } from "../workflow/graph.ts";
import type { CommonOptions } from "./options.ts";
import { notice } from "./terminal.ts";

/** For commands that make no store. */
export function openExistingStore(options: CommonOptions, { usesReserve = false } = {}): Promise<Store> {
  const store = storeLocation(options.store);
  if (store === defaultStore && !existsSync(store)) {
    throw new InputError(
      `there is no store at ${defaultStore} here; go to the folder where the runs or the nodes were started, or give --store`,
    );
  }
  return openStore(store, { create: false, notice, usesReserve });
}

/** Where a run has the same id, the run is meant. */
export async function isStream(store: Store, id: string): Promise<boolean> {
  return !!(await store.streams.get(id)) && (await store.runs.get([id, `${id}/0`])).length === 0;
}

/** An id names one run, or all the runs that `--inputs` started under it. */
export async function resolveId(store: Store, id: string): Promise<{ record: RunRecord } | { group: RunFilter }> {
  const found = await store.runs.get([id]);
  const group = { group: id };
  if (found.length === 0 && (await store.history.runs(group, 1)).length > 0) return { group };
  return { record: found[0] ?? (await findRun(store, id)) };
}

/** Tells whether a task's label is meant by `--task`, which names a task, a whole map or one of its parts. */
export function taskFilter({ name, steps }: WorkflowGraph, given: string | undefined): (label: string) => boolean {
  if (given === undefined) return () => true;
  const names = steps.slice(1).map((step) => step.name);
  const stepOf = (label: string): string => (names.includes(label) ? label : label.replace(/\[[^[]*\]$/, ""));
  if (!names.includes(stepOf(given)))
    throw new InputError(`"${name}" has no task "${given}"; ${suggestName(given, names)}`);
  return (label) => label === given || stepOf(label) === given;
}

/** `--state` and `--workflow`. */
export interface FilterFlags {
  state?: string;
  workflow?: string;
}

/** Tells whether a run or a stream is meant. A stream that was stopped counts as cancelled. */
export function matchesFlags({ state, workflow }: Required<FilterFlags>, flags: FilterFlags): boolean {
  return (
    (flags.state === undefined || flags.state === (state === "stopped" ? "cancelled" : state)) &&
    (flags.workflow === undefined || flags.workflow === workflow)
  );
}

/** All runs that match, newest first, a page at a time. */
export async function* runPages(store: Store, filter: RunFilter): AsyncGenerator<RunRecord[]> {
  for (let before: number | undefined; ;) {
    const page = await store.history.runs({ ...filter, before }, 1000);
    if (page.length === 0) return;
    yield page;
    before = page.at(-1)!.key;
  }
}
