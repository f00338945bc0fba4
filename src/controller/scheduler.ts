// Starts the runs of schedules. The controller of the shared pool (pool 0) calls `tick` after each heartbeat. This file
// does the I/O, and schedule-step.ts decides. It reads only the schedules that are due, so the others cost nothing.
import { setImmediate as yieldToIo } from "node:timers/promises";
import type { PoolView } from "../store/cluster.ts";
import { SHARED_POOL, type RunRecord } from "../store/records.ts";
import { RefusedError } from "../store/refused-error.ts";
import type { ScheduleRecord } from "../store/schedules.ts";
import type { Store } from "../store/store.ts";
import { asOneLine, messageOf } from "../values/errors.ts";
import type { StoredGraph } from "../workflow/graph.ts";
import { lineOf } from "../workflow/schedule.ts";
import { graceMs } from "./catch-up.ts";
import { currentGraphs, graphsOf } from "./deploys.ts";
import { sharedNodes } from "./liveness.ts";
import { advanceSchedule, newSchedule, postponeSchedule, rewindSchedule, withoutRuns } from "./schedule-step.ts";
import type { ScheduleStep } from "./schedule-step.ts";

/** How many schedules one transaction moves on. More would share a commit better, but keep the node's thread longer. */
const pageSize = 256;
/** A page ends early once it has this many runs, which happens when schedules catch up on many times. */
const pageRunsMax = 1000;
/** The most messages for `flyball why` from one page. Each schedule keeps its own record in any case. */
const pageDecisionsMax = 3;
/** The schedules in files are compared with their rows after a deploy, and this often to repair a race between controllers. */
const fileCheckMs = 10_000;
/** Work in the background stops this long after the last tick, since the node is then no longer the controller. */
const tickTimeoutMs = 3000;
/** The least time between two notices about schedules that cannot run. */
const noticeMs = 60_000;

export class Scheduler {
  readonly #store: Store;
  readonly #notice: (message: string) => void;
  readonly #closed: AbortSignal | undefined;
  #lastTick: { view: PoolView; localAt: number } | undefined;
  /** Set while a backlog of due schedules is worked off in the background. It is the store's time when that began. */
  #busySince: number | undefined;
  /** An error of the work in the background, for the next tick to throw. */
  #failure: { error: unknown } | undefined;
  /** The time that the clock had reached when it was last seen to go back, until all schedules have followed it. */
  #reached = 0;
  #fileCheck = { hashes: "", at: 0 };
  #nextNoticeAt = 0;

  constructor(store: Store, notice: (message: string) => void = () => {}, closed?: AbortSignal) {
    this.#store = store;
    this.#notice = notice;
    this.#closed = closed;
  }

  /**
   * Starts the runs that are due. If there are many, the rest follow in the background, because the controller must not
   * be kept from recovering dead nodes. `view` has the store's time and its records of the nodes (`members`).
   */
  async tick(view: PoolView): Promise<void> {
    if (this.#failure) throw this.#failure.error;
    const lastNow = this.#lastTick?.view.now ?? view.now;
    this.#lastTick = { view, localAt: performance.now() };
    if (view.now < lastNow) this.#reached = Math.max(this.#reached, lastNow);
    if (this.#busySince !== undefined) {
      // After a jump of the clock or a suspend, the times in between were not delayed by the backlog.
      if (Math.abs(view.now - lastNow) > graceMs) this.#busySince = view.now;
      return;
    }
    if (!(await this.#round(view))) return;
    this.#busySince = view.now;
    this.#workOffBacklog()
      .catch((error: unknown) => (this.#failure = { error }))
      .finally(() => (this.#busySince = undefined));
  }

  async #workOffBacklog(): Promise<void> {
    for (;;) {
      // SQLite answers synchronously, so yield to let the node do its other work.
      await yieldToIo();
      const { view, localAt } = this.#lastTick!;
      if (this.#closed?.aborted || performance.now() - localAt > tickTimeoutMs) return;
      if (!(await this.#round(view))) return;
    }
  }

  /**
   * Moves on one page of due schedules for each workflow, so that no workflow's backlog holds up another. A schedule runs
   * for as long as some node has its workflow's code. Returns whether more may be due.
   */
  async #round(view: PoolView): Promise<boolean> {
    const store = this.#store;
    const names = [...new Set((await graphsOf(store, sharedNodes(view.members))).map(({ graph }) => graph.name))];
    const { due, lastSavedAt } = await store.schedules.poll(names, view.now);
    if (lastSavedAt > view.now && (await this.#followClock())) return true;
    const workflows = await currentGraphs(store, view, names);
    await this.#checkFiles([...workflows.values()], view.now);
    let hasMore = false;
    for (const workflow of due.flatMap((name) => workflows.get(name) ?? [])) {
      const page = await store.schedules.due(workflow.graph.name, view.now, pageSize);
      const count = await this.#advance(page, workflow, view.now);
      hasMore ||= count === pageSize || count < page.length;
    }
    return hasMore;
  }

  /** Rewinds a page of the schedules that were stored before the clock was set back. Returns whether more are left. */
  async #followClock(): Promise<boolean> {
    const { clock, history, schedules } = this.#store;
    // The clock is read again, because the caller's time may just be out of date. That happens when a client has just
    // set a schedule, or when this process was frozen and another controller has gone on meanwhile. It is read after
    // the page, so that no schedule in the page was saved later.
    const page = await schedules.savedAfter(await clock.now(), pageSize);
    const now = await clock.now();
    const ahead = page.filter(({ savedAt }) => savedAt > now);
    if (ahead.length > 0) {
      const [newest] = await history.runs({}, 1);
      const rewind = (record: ScheduleRecord): ScheduleRecord =>
        rewindSchedule(record, now, this.#reached, newest?.key ?? 0);
      await schedules.save(ahead.map((record) => ({ record: rewind(record) })));
    }
    if (ahead.length < pageSize) this.#reached = 0;
    return ahead.length === pageSize;
  }

  /** Gives each schedule in a file a row that follows the file's cron line. */
  async #checkFiles(workflows: StoredGraph[], now: number): Promise<void> {
    const scheduled = workflows.filter(({ graph }) => graph.schedule);
    const hashes = scheduled.map(({ hash }) => hash).join();
    if (hashes === this.#fileCheck.hashes && Math.abs(now - this.#fileCheck.at) < fileCheckMs) return;
    const isDeploy = hashes !== this.#fileCheck.hashes;
    this.#fileCheck = { hashes, at: now };
    if (scheduled.length === 0) return;
    const records = await this.#store.schedules.get(scheduled.map(({ graph }) => graph.name));
    for (const workflow of scheduled) {
      const { name, schedule } = workflow.graph;
      const record = records.find(({ id }) => id === name) ?? newSchedule(name, name, now);
      if (record.spec) {
        if (isDeploy) this.#notice(describeTakenId(name));
      } else if (!record.isPaused && (record.dueAt === null || record.state.line !== lineOf(schedule!))) {
        await this.#advance([record], workflow, now);
      }
    }
  }

  /** Moves the schedules on, from the start of the list. Returns how many it took. */
  async #advance(records: ScheduleRecord[], workflow: StoredGraph, now: number): Promise<number> {
    const runs = new Map<string, RunRecord>();
    const readRuns = async (ids: string[]): Promise<void> => {
      if (ids.length > 0) for (const run of await this.#store.runs.get(ids)) runs.set(run.id, run);
    };
    const decide = (record: ScheduleRecord): ScheduleStep => {
      try {
        return advanceSchedule(record, { now, busySince: this.#busySince ?? now, workflow, runs });
      } catch (error) {
        return postponeSchedule(record, messageOf(error), now);
      }
    };
    await readRuns(records.flatMap(({ state }) => state.lastRun ?? []));
    let steps: ScheduleStep[] = [];
    for (let runCount = 0; steps.length < records.length && runCount < pageRunsMax;) {
      steps.push(decide(records[steps.length]!));
      runCount += steps.at(-1)!.runs?.length ?? 0;
    }
    const repeatedIds = steps.flatMap((step) => step.repeatedIds ?? []);
    if (repeatedIds.length > 0) {
      await readRuns(repeatedIds);
      steps = steps.map((_, index) => decide(records[index]!));
    }
    await this.#explain(await this.#save(records, steps));
    return steps.length;
  }

  /**
   * Stores the steps of these schedules, and returns those that were stored. A run that the database refuses must not
   * stop the others, nor this node, so a refused page is halved.
   */
  async #save(records: ScheduleRecord[], steps: ScheduleStep[]): Promise<ScheduleStep[]> {
    try {
      const saved = await this.#store.schedules.save(steps);
      return steps.filter(({ record }) => saved.has(record.id));
    } catch (error) {
      if (!(error instanceof RefusedError)) throw error;
      if (steps.length === 1)
        return steps[0]!.runs?.length ? this.#save(records, [withoutRuns(records[0]!, steps[0]!, error.reason)]) : [];
      const middle = Math.floor(steps.length / 2);
      const first = await this.#save(records, steps.slice(0, middle));
      return [...first, ...(await this.#save(records.slice(middle), steps.slice(middle)))];
    }
  }

  async #explain(steps: ScheduleStep[]): Promise<void> {
    const decisions = steps.flatMap((step) => step.decisions).slice(0, pageDecisionsMax);
    if (decisions.length > 0) await this.#store.cluster.saveDecisions(SHARED_POOL, decisions);
    const bad = steps.find(({ record, decisions }) => record.state.problem && decisions.length > 0)?.record;
    if (!bad || performance.now() < this.#nextNoticeAt) return;
    this.#nextNoticeAt = performance.now() + noticeMs;
    this.#notice(
      `the schedule "${bad.id}" does not run, because ${asOneLine(bad.state.problem!)}. See: flyball schedules`,
    );
  }
}

export function describeTakenId(name: string): string {
  return `the schedule in the file of "${name}" does not run, because a schedule made at run time has its id; delete that one`;
}
