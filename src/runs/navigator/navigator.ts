import type { Changes } from "../../store/batch.ts";
import { StoreError } from "../../store/driver.ts";
import type { LoadedTask, RunHeader, StoredEvent } from "../../store/records.ts";
import { encodeAddress } from "../../store/row-codec.ts";
import { toRunRecord, type LoadedRun, type RunStore } from "../../store/runs.ts";
import { decodeStartBody } from "../../store/start-event.ts";
import { messageOf } from "../../values/errors.ts";
import { groupBy } from "../../values/group-by.ts";
import type { TaskAddress } from "../../workflow/address.ts";
import { hasCancel, shouldTryAgain, parkEvents, quarantine, type RunFault } from "./quarantine.ts";
import { groupByRun, type FinishedAttempt, type RefusalEvent, type RunInbox } from "./inbox.ts";
import { NeedsNewerVersion } from "./newer-version.ts";
import { compileGraph, type CompiledGraph, CachedRun, type RunContext } from "./cached-run.ts";
import { step, type NavigatorEvent } from "./step.ts";

export interface NavigatorLimits {
  cacheBytes: number;
  /** A batch takes no further run once it has handled this much. */
  batchBytes: number;
  batchRows: number;
}

const defaultLimits: NavigatorLimits = { cacheBytes: 32 * 2 ** 20, batchBytes: 64 * 2 ** 20, batchRows: 20_000 };

/** A run that was read from the store. */
interface RunRows {
  row: LoadedRun;
  tasks: LoadedTask[];
}

/** Its trouble may be what is damaged. */
function headerOf(row: LoadedRun): RunHeader {
  try {
    return toRunRecord(row);
  } catch {
    return toRunRecord({ ...row, trouble: null });
  }
}

/** Steps the runs of its shards, with those that it saw last in a cache. It runs no user code and writes nothing. */
export class Navigator {
  readonly #runs: RunStore;
  readonly #pool: number;
  readonly #limits: NavigatorLimits;
  readonly #graphs = new Map<string, CompiledGraph>();
  /** In the order of last use. */
  readonly #cache = new Map<number, CachedRun>();
  #cacheBytes = 0;
  #changedRuns: CachedRun[] = [];
  #shards = new Set<number>();
  #newestKey = 0;

  constructor(runs: RunStore, pool: number, limits = defaultLimits) {
    this.#runs = runs;
    this.#pool = pool;
    this.#limits = limits;
  }

  get shards(): ReadonlySet<number> {
    return this.#shards;
  }

  get cachedRuns(): number {
    return this.#cache.size;
  }

  /** From now on it has these shards. What it knows of others may go stale, so it is dropped. */
  setShards(shards: readonly number[]): void {
    this.#shards = new Set(shards);
    for (const run of this.#cache.values()) if (!this.#shards.has(run.header.shard)) this.#evict(run);
  }

  /**
   * Adds to `changes` what follows from the events and from the attempts that ended here. Gives the events that it
   * used, and the attempts that it did not: those must go through the store.
   */
  async navigate(
    storedEvents: readonly StoredEvent[],
    finished: readonly FinishedAttempt[],
    changes: Changes,
    now: number,
    refusal?: RefusalEvent,
  ): Promise<{ consumed: number[]; unhandled: FinishedAttempt[] }> {
    const consumed: number[] = [];
    const unhandled = finished.filter(({ job }) => !this.#shards.has(job.shard));
    const inboxes = groupByRun(
      storedEvents,
      unhandled.length > 0 ? finished.filter(({ job }) => this.#shards.has(job.shard)) : finished,
    );
    const loadedRuns = await this.#loadRuns(inboxes);
    const lists: unknown[][] = Object.values(changes);

    const { batchBytes, batchRows } = this.#limits;
    let bytes = 0;
    for (const [key, inbox] of inboxes) {
      if (bytes > batchBytes || changes.jobs.length + changes.children.length > batchRows) {
        for (const attempt of inbox.finished) unhandled.push(attempt);
        continue;
      }
      const loaded = loadedRuns.get(key);
      for (const { id } of inbox.events) consumed.push(id);
      // A signal may overtake the start. Its seed is untrue from the run's first step on, so that step consumes it.
      if (loaded?.row.startEventId) consumed.push(loaded.row.startEventId);
      let run = this.#cache.get(key);
      if (run) this.#evict(run);
      // It was pruned, and these were its last, idle events.
      else if (!inbox.startBody && !loaded) continue;
      if (loaded?.row.faultCount && !inbox.parked) {
        parkEvents(changes, inbox);
        continue;
      }

      let released = inbox.parked ?? [];
      const lengths = lists.map((list) => list.length);
      try {
        if (!run) {
          const { header, tasks } = loaded
            ? { ...loaded, header: toRunRecord(loaded.row) }
            : decodeStartBody(key, this.#pool, inbox.startBody!);
          run = new CachedRun(header, this.#graphs.get(header.graph) ?? (await this.#compileGraph(header)), tasks);
        }
        this.#newestKey = Math.max(this.#newestKey, key);
        const ctx: RunContext = { run, changes, now, newestKey: this.#newestKey, missing: [], bytesLeft: batchBytes };
        const events: NavigatorEvent[] = [...released, ...inbox.finished, ...inbox.events];
        if (refusal) events.push(refusal);
        for (let rest = step(ctx, events); ctx.missing.length > 0; rest = step(ctx, rest)) {
          bytes += await this.#fetchValues(run, ctx.missing.splice(0));
        }
        bytes += batchBytes - ctx.bytesLeft;
        this.#changedRuns.push(run);
      } catch (error) {
        if (error instanceof StoreError) throw error;
        // Under a revoked lease, runs have moved on and no longer fit what this node holds. That batch is refused.
        lists.forEach((list, index) => (list.length = lengths[index]!));
        released = quarantine(changes, inbox, await this.#faultOf(error, inbox, loaded?.row, run));
      }
      for (const { id } of released) consumed.push(id);
    }
    return { consumed, unhandled };
  }

  /** The last `navigate` is stored. The runs that it touched stay, however large, or a huge one would be read again and again. */
  recordCommit(): void {
    // One with nothing under way sleeps or waits, perhaps for days, and is read again when it wakes.
    const kept = this.#changedRuns.filter((run) => run.inFlight > 0 && this.#shards.has(run.header.shard));
    this.#changedRuns = [];
    for (const run of kept) this.#cacheBytes += run.bytes;
    for (const run of this.#cache.values()) {
      if (this.#cacheBytes <= this.#limits.cacheBytes) break;
      // A run with much under way will be back at once.
      if (run.inFlight < 64) this.#evict(run);
    }
    for (const run of kept) {
      run.dropLargeValues();
      this.#cache.set(run.key, run);
    }
  }

  /** The last `navigate` was not stored. Its runs have left the cache, and are read again when they are next needed. */
  recordRollback(): void {
    this.#changedRuns = [];
  }

  #evict(run: CachedRun): void {
    this.#cache.delete(run.key);
    this.#cacheBytes -= run.bytes;
  }

  async #faultOf(
    error: unknown,
    inbox: RunInbox,
    row: LoadedRun | undefined,
    run: CachedRun | undefined,
  ): Promise<RunFault> {
    const id = (run ?? row)?.id;
    return {
      message: `${id ? `the run ${id}` : "a new run"} is stuck: ${messageOf(error)}`,
      needsNewerVersion: error instanceof NeedsNewerVersion,
      header: row && headerOf(row),
      children: row && hasCancel(inbox) ? await this.#runs.unfinishedChildren(row.id) : [],
    };
  }

  /** The runs that are neither in the cache nor new. One that is set aside and worth trying gets what is parked. */
  async #loadRuns(inboxes: ReadonlyMap<number, RunInbox>): Promise<Map<number, RunRows>> {
    const keys: number[] = [];
    for (const [key, { startBody }] of inboxes) if (!startBody && !this.#cache.has(key)) keys.push(key);
    if (keys.length === 0) return new Map();
    const { runs, tasks } = await this.#runs.load(keys);
    for (const { key, faultCount } of runs) {
      const inbox = inboxes.get(key)!;
      if (!faultCount || !shouldTryAgain(inbox)) continue;
      const faultEvent = inbox.events.find(({ type }) => type === "fault");
      inbox.parked = (await this.#runs.parkedEvents(key)).filter(({ id }) => id !== faultEvent?.id);
    }
    const tasksByRun = groupBy(tasks, (task) => task.run);
    return new Map(runs.map((row) => [row.key, { row, tasks: tasksByRun.get(row.key) ?? [] }]));
  }

  async #compileGraph({ graph }: RunHeader): Promise<CompiledGraph> {
    const compiled = compileGraph(await this.#runs.graph(graph), this.#pool);
    this.#graphs.set(graph, compiled);
    return compiled;
  }

  async #fetchValues(run: CachedRun, missing: TaskAddress[]): Promise<number> {
    let bytes = 0;
    for (const [step, keys] of groupBy(missing.map(encodeAddress), (key) => key.step)) {
      const parts = new Set(keys.map((key) => key.part));
      const values = await this.#runs.values(run.key, step, [...parts]);
      if (values.size < parts.size) throw new Error(`a value of step ${step} is missing from the store`);
      for (const [part, value] of values) {
        run.supplyValue(run.taskOf(run.addressOf({ step, part }))!, value);
        bytes += value.length;
      }
    }
    return bytes;
  }
}
