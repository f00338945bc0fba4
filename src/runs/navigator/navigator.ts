import type { Changes } from "../../store/batch.ts";
import { StoreError } from "../../store/driver.ts";
import type { LoadedTask, RunHead, StoredEvent, TaskKey } from "../../store/records.ts";
import { toRun, type LoadedRun, type Runs } from "../../store/runs.ts";
import { decodeSeed } from "../../store/seed.ts";
import { messageOf } from "../../values/errors.ts";
import { groupBy } from "../../values/group-by.ts";
import { cancels, isWorthTrying, park, setAside, type Fault } from "./aside.ts";
import { inboxesOf, type Finished, type Inbox } from "./inbox.ts";
import { NeedsNewerVersion } from "./newer-version.ts";
import { chartOf, restore, shed, supply, type Chart, type Run, type Turn } from "./run.ts";
import type { Refusal } from "./refusal.ts";
import { step, type Happening } from "./step.ts";

export interface NavigatorLimits {
  cacheBytes: number;
  /** A batch takes no further run once it has handled this much. */
  batchBytes: number;
  batchRows: number;
}

const defaultLimits: NavigatorLimits = { cacheBytes: 32 * 2 ** 20, batchBytes: 64 * 2 ** 20, batchRows: 20_000 };

/** A run that was read from the store. */
interface Stored {
  row: LoadedRun;
  tasks: LoadedTask[];
}

/** Its trouble may be what is damaged. */
function headOf(row: LoadedRun): RunHead {
  try {
    return toRun(row);
  } catch {
    return toRun({ ...row, trouble: null });
  }
}

/** Steps the runs of its shards, with those that it saw last in a cache. It runs no user code and writes nothing. */
export class Navigator {
  readonly #runs: Runs;
  readonly #pool: number;
  readonly #limits: NavigatorLimits;
  readonly #charts = new Map<string, Chart>();
  /** In the order of last use. */
  readonly #cache = new Map<number, Run>();
  #cacheBytes = 0;
  #touched: Run[] = [];
  #shards = new Set<number>();
  #newest = 0;

  constructor(runs: Runs, pool: number, limits = defaultLimits) {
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
  hold(shards: readonly number[]): void {
    this.#shards = new Set(shards);
    for (const run of this.#cache.values()) if (!this.#shards.has(run.shard)) this.#evict(run);
  }

  /**
   * Adds to `changes` what follows from the events and from the attempts that ended here. Gives the events that it
   * used, and the attempts that it did not: those must go through the store.
   */
  async navigate(
    events: readonly StoredEvent[],
    finished: readonly Finished[],
    changes: Changes,
    now: number,
    refusal?: Refusal,
  ): Promise<{ consumed: number[]; foreign: Finished[] }> {
    const consumed: number[] = [];
    const foreign = finished.filter(({ job }) => !this.#shards.has(job.shard));
    const inboxes = inboxesOf(
      events,
      foreign.length > 0 ? finished.filter(({ job }) => this.#shards.has(job.shard)) : finished,
    );
    const stored = await this.#read(inboxes);
    const lists: unknown[][] = Object.values(changes);

    const { batchBytes, batchRows } = this.#limits;
    let bytes = 0;
    for (const [key, inbox] of inboxes) {
      if (bytes > batchBytes || changes.jobs.length + changes.children.length > batchRows) {
        for (const attempt of inbox.finished) foreign.push(attempt);
        continue;
      }
      const read = stored.get(key);
      for (const { id } of inbox.events) consumed.push(id);
      // A signal may overtake the start. Its seed is untrue from the run's first step on, so that step consumes it.
      if (read?.row.start) consumed.push(read.row.start);
      let run = this.#cache.get(key);
      if (run) this.#evict(run);
      // It was pruned, and these were its last, idle events.
      else if (!inbox.seed && !read) continue;
      if (read?.row.aside && !inbox.parked) {
        park(changes, inbox);
        continue;
      }

      let spent = inbox.parked ?? [];
      const lengths = lists.map((list) => list.length);
      try {
        if (!run) {
          const { head, tasks } = read ? { ...read, head: toRun(read.row) } : decodeSeed(key, this.#pool, inbox.seed!);
          run = restore(head, this.#charts.get(head.graph) ?? (await this.#chart(head)), tasks);
        }
        this.#newest = Math.max(this.#newest, key);
        const turn: Turn = { run, changes, now, newest: this.#newest, wants: [], room: batchBytes };
        const happenings: Happening[] = [...spent, ...inbox.finished, ...inbox.events];
        if (refusal) happenings.push(refusal);
        for (let rest = step(turn, happenings); turn.wants.length > 0; rest = step(turn, rest)) {
          bytes += await this.#fetch(run, turn.wants.splice(0));
        }
        bytes += batchBytes - turn.room;
        this.#touched.push(run);
      } catch (error) {
        if (error instanceof StoreError) throw error;
        // Under a revoked lease, runs have moved on and no longer fit what this node holds. That batch is refused.
        lists.forEach((list, index) => (list.length = lengths[index]!));
        spent = setAside(changes, inbox, await this.#faultOf(error, inbox, read?.row, run));
      }
      for (const { id } of spent) consumed.push(id);
    }
    return { consumed, foreign };
  }

  /** The last `navigate` is stored. The runs that it touched stay, however large, or a huge one would be read again and again. */
  committed(): void {
    // One with nothing under way sleeps or waits, perhaps for days, and is read again when it wakes.
    const kept = this.#touched.filter((run) => run.open > 0 && this.#shards.has(run.shard));
    this.#touched = [];
    for (const run of kept) this.#cacheBytes += run.bytes;
    for (const run of this.#cache.values()) {
      if (this.#cacheBytes <= this.#limits.cacheBytes) break;
      // A run with much under way will be back at once.
      if (run.open < 64) this.#evict(run);
    }
    for (const run of kept) {
      shed(run);
      this.#cache.set(run.key, run);
    }
  }

  /** The last `navigate` was not stored. Its runs have left the cache, and are read again when they are next needed. */
  rolledBack(): void {
    this.#touched = [];
  }

  #evict(run: Run): void {
    this.#cache.delete(run.key);
    this.#cacheBytes -= run.bytes;
  }

  async #faultOf(error: unknown, inbox: Inbox, row: LoadedRun | undefined, run: Run | undefined): Promise<Fault> {
    const id = (run ?? row)?.id;
    return {
      message: `${id ? `the run ${id}` : "a new run"} is stuck: ${messageOf(error)}`,
      needsNewerVersion: error instanceof NeedsNewerVersion,
      head: row && headOf(row),
      children: row && cancels(inbox) ? await this.#runs.unfinishedChildren(row.id) : [],
    };
  }

  /** The runs that are neither in the cache nor new. One that is set aside and worth trying gets what is parked. */
  async #read(inboxes: ReadonlyMap<number, Inbox>): Promise<Map<number, Stored>> {
    const keys: number[] = [];
    for (const [key, { seed }] of inboxes) if (!seed && !this.#cache.has(key)) keys.push(key);
    if (keys.length === 0) return new Map();
    const { runs, tasks } = await this.#runs.load(keys);
    for (const { key, aside } of runs) {
      const inbox = inboxes.get(key)!;
      if (!aside || !isWorthTrying(inbox)) continue;
      const fired = inbox.events.find(({ type }) => type === "fault");
      inbox.parked = (await this.#runs.parked(key)).filter(({ id }) => id !== fired?.id);
    }
    const tasksOf = groupBy(tasks, (task) => task.run);
    return new Map(runs.map((row) => [row.key, { row, tasks: tasksOf.get(row.key) ?? [] }]));
  }

  async #chart({ graph }: RunHead): Promise<Chart> {
    const chart = chartOf(await this.#runs.graph(graph), this.#pool);
    this.#charts.set(graph, chart);
    return chart;
  }

  async #fetch(run: Run, wants: TaskKey[]): Promise<number> {
    let bytes = 0;
    for (const [step, keys] of groupBy(wants, (key) => key.step)) {
      const parts = new Set(keys.map((key) => key.part));
      const values = await this.#runs.values(run.key, step, [...parts]);
      if (values.size < parts.size) throw new Error(`a value of step ${step} is missing from the store`);
      for (const [part, value] of values) {
        supply(run, step, part, value);
        bytes += value.length;
      }
    }
    return bytes;
  }
}
