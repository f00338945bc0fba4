// Starts the runs of schedules, and stores the times that got no run. The controller of the shared pool (pool 0) calls
// `tick` after each heartbeat. A run's id is made from its workflow and its time, so neither a crash nor a second
// controller can start the run twice.
import type { DecisionRecord, PoolView } from "../store/cluster.ts";
import { isFinished, newRun, SHARED_POOL } from "../store/records.ts";
import { RefusedError } from "../store/refused-error.ts";
import type { OmittedTimes, ScheduleState } from "../store/schedules.ts";
import type { Store } from "../store/store.ts";
import type { CronSchedule, StoredGraph } from "../workflow/graph.ts";
import { nextTime, scheduledInput } from "../workflow/schedule.ts";
import { addOmitted, describeOmitted, dueTimes, mayRepeat } from "./catch-up.ts";
import { currentGraphs, graphsOf } from "./deploys.ts";
import { sharedNodes } from "./liveness.ts";

/** A schedule remembers this many of the times that got a run, to recognize them after the clock was set back. */
const startedMax = 50;

function scheduledRunId(name: string, time: number): string {
  return `${name}@${new Date(time).toISOString().replace(".000", "")}`;
}

export class Scheduler {
  readonly #store: Store;
  /** For each workflow, the graph whose schedule was checked last, and when the next check is due. */
  readonly #nextChecks = new Map<string, { hash: string; nextAt: number }>();
  #lastNow = 0;

  constructor(store: Store) {
    this.#store = store;
  }

  /**
   * Starts the runs that are due. A workflow follows the schedule in the graph that its new runs get, for as long as
   * some node has its code. `view` has the store's time and its records of the nodes (`members`).
   */
  async tick(view: PoolView): Promise<void> {
    const { now, members } = view;
    const lastNow = this.#lastNow;
    this.#lastNow = now;
    if (now < lastNow) this.#nextChecks.clear();
    const graphs = await graphsOf(this.#store, sharedNodes(members));
    const names = graphs.filter(({ graph }) => graph.schedule).map(({ graph }) => graph.name);
    if (names.length === 0) return;
    for (const [name, workflow] of await currentGraphs(this.#store, view, names)) {
      const { hash, graph } = workflow;
      const { schedule } = graph;
      const check = this.#nextChecks.get(name);
      if (!schedule || (check?.hash === hash && now < check.nextAt)) continue;
      const through = await this.#advance(workflow, schedule, now, lastNow);
      this.#nextChecks.set(name, { hash, nextAt: nextTime(schedule, through) ?? Infinity });
    }
  }

  /**
   * Handles the schedule's times up to `now`. Returns the time up to which all have been handled. `lastNow` is the time
   * of the previous tick.
   */
  async #advance(workflow: StoredGraph, schedule: CronSchedule, now: number, lastNow: number): Promise<number> {
    const { runs, cluster, schedules } = this.#store;
    const { name } = workflow.graph;
    const line = `${schedule.cron} ${schedule.timezone}`;
    const stored = await schedules.get(name);
    // All times up to `through` have been handled. A new or changed cron line starts from now, with no past times.
    const state = stored?.line === line ? stored : { ...stored, line, through: now };
    // If a later time than `now` was reached before, the clock has been set back.
    const reached = Math.max(state.through, lastNow);
    if (reached > now) return this.#rewind(name, state, reached);

    const [last] = state.lastRun ? await runs.get([state.lastRun]) : [];
    // A run in doubt has nothing running and may wait for a person for ever, so it holds up no later run.
    const isRunning = !!last && !isFinished(last.state) && last.state !== "in-doubt";
    // `start` has the times that get a run. The `omitted` times get none: they were missed while no node was up, or
    // skipped because the last run was unfinished.
    const { start, omitted, through } = dueTimes(schedule, state.through, now, isRunning);
    const ids = await this.#idsFor(name, schedule, state, start);
    if (ids.length > 0) await this.#start(ids, workflow, schedule);
    if (state === stored && through === state.through) return through;

    const started = [...new Set([...(state.started ?? []), ...start])].slice(-startedMax);
    const next = { ...state, through, lastRun: ids.at(-1) ?? state.lastRun, started };
    const decisions: DecisionRecord[] = [];
    for (const times of omitted) {
      const entry: OmittedTimes = { ...times, run: times.reason === "skipped" ? last!.id : undefined };
      const { list, extended } = addOmitted(next.omitted ?? [], entry);
      next.omitted = list;
      // A decision is a message for `flyball why`. Times that only extend the last entry need no new message.
      if (!extended) decisions.push(describeOmitted(name, entry));
    }
    await schedules.put([[name, next]]);
    if (decisions.length > 0) await cluster.saveDecisions(SHARED_POOL, decisions);
    return through;
  }

  /**
   * Starts the runs, and only logs a refusal by the store. Throwing would stop this node, and then each node that
   * became the controller after it.
   */
  async #start(ids: string[], workflow: StoredGraph, schedule: CronSchedule): Promise<void> {
    const { runs, cluster } = this.#store;
    try {
      await runs.start(ids.map((id) => newRun(id, SHARED_POOL, workflow, scheduledInput(schedule))));
    } catch (error) {
      if (!(error instanceof RefusedError)) throw error;
      const text = `"${workflow.graph.name}" skips a scheduled run, because the database refused it: ${error.reason}`;
      await cluster.saveDecisions(SHARED_POOL, [{ kind: "skip-schedule", text }]);
    }
  }

  /**
   * After the clock was set back, the schedule goes on from the new time and does not wait for the old time, `reached`.
   * Returns the time up to which all have been handled, or 0 to be checked again at once.
   */
  async #rewind(name: string, state: ScheduleState, reached: number): Promise<number> {
    const { clock, history, schedules } = this.#store;
    // The clock is read again, because the caller's time may just be out of date. That happens when this process was
    // frozen and another controller has gone on meanwhile.
    const now = await clock.now();
    if (reached <= now) return 0;
    const [newest] = await history.runs({}, 1);
    const until = Math.max(state.through, state.setBack?.until ?? 0);
    // If the clock is set back again while times are still being repeated, the two jumps add up.
    const byMs = reached - now + (state.setBack && now < state.setBack.until ? state.setBack.byMs : 0);
    // The times up to `until` will come a second time. Runs are numbered in order by their `key`, so a run whose key is
    // at most `runKey` was started before the jump.
    const setBack = { byMs, until, runKey: newest?.key ?? 0, count: (state.setBack?.count ?? 0) + 1 };
    const through = Math.min(state.through, now);
    await schedules.put([[name, { ...state, through, setBack }]]);
    return through;
  }

  /**
   * Returns the ids of the runs to start. A time that already had a run before the clock was set back gets either no
   * run, or a run whose id ends in a number. `mayRepeat` allows the second run for a schedule such as "every 5
   * minutes", but not for a time of day.
   */
  async #idsFor(name: string, schedule: CronSchedule, state: ScheduleState, times: number[]): Promise<string[]> {
    const { setBack, started = [] } = state;
    const ids: string[] = [];
    for (const time of times) {
      const id = scheduledRunId(name, time);
      const [earlier] = setBack && time <= setBack.until ? await this.#store.runs.get([id]) : [];
      if (!setBack || !(started.includes(time) || (earlier && earlier.key <= setBack.runKey))) ids.push(id);
      else if (mayRepeat(schedule, time, setBack.byMs)) ids.push(`${id}-${setBack.count + 1}`);
    }
    return ids;
  }
}
