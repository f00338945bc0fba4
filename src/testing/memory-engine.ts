import { compileGraph, taskOf, restoreRun, type CachedRun } from "../runs/navigator/cached-run.ts";
import { step, type NavigatorEvent } from "../runs/navigator/step.ts";
import { emptyChanges, type Changes } from "../store/batch.ts";
import {
  inputRows,
  SHARED_POOL,
  WHOLE,
  type Job,
  type NewRun,
  type RunEvent,
  type TaskKey,
  type TaskRecord,
} from "../store/records.ts";
import type { UnsettledRow } from "../store/unsettled.ts";
import { UNDEFINED, type Encoded } from "../values/codec.ts";
import type { WorkflowGraph } from "../workflow/graph.ts";

/** Stands for the space and the clock: it keeps runs in memory and feeds them to the real navigator step. */
export class MemoryEngine {
  now: number;
  readonly runs = new Map<string, CachedRun>();
  readonly outputs = new Map<string, Encoded>();
  /** Jobs that wait to be run. */
  jobs: Job[] = [];
  readonly #blobs = new Map<string, Encoded>();
  /** The latest row of each task. */
  readonly #rows = new Map<string, TaskRecord>();
  readonly #byKey: CachedRun[] = [];
  readonly #graphOf: (hash: string) => WorkflowGraph;
  readonly #onStep: (run: CachedRun, changes: Changes) => void;
  /** In the order in which they are due. */
  #events: (RunEvent & { due: number })[] = [];

  constructor(
    now: number,
    graphOf: (hash: string) => WorkflowGraph,
    onStep: (run: CachedRun, changes: Changes) => void,
  ) {
    this.now = now;
    this.#graphOf = graphOf;
    this.#onStep = onStep;
  }

  runOf(key: number): CachedRun {
    return this.#byKey[key]!;
  }

  value({ run, step, part }: TaskKey): Promise<Encoded> {
    return Promise.resolve(this.#blobs.get(`${run}/${step}/${part}`) ?? taskOf(this.runOf(run), step, part)!.value!);
  }

  /** What `UnsettledRows.of` would read from a store. */
  unsettledRows(key: number): UnsettledRow[] {
    const rows = [...this.#rows.values()].flatMap(({ run, step, part, state, error }): UnsettledRow[] => {
      if (run !== key || !(state === "doubt" || state === "owed" || (state === "failed" && step < 0))) return [];
      const task = state === "owed" ? this.#rows.get(`${run}/${-step}/${part}`) : undefined;
      return [{ step, part, state, taskState: task?.state, error: error ?? task?.error }];
    });
    return rows.sort((a, b) => Math.abs(a.step) - Math.abs(b.step) || a.part - b.part || a.step - b.step);
  }

  start(newRun: NewRun): CachedRun {
    const key = this.#byKey.length;
    const { id, workflow, graph, parent, salt } = newRun;
    const record = {
      key,
      id,
      workflow,
      graph,
      parent,
      salt,
      pool: SHARED_POOL,
      shard: 0,
      stopReason: {},
      inDoubt: false,
      owesUndo: false,
      createdAt: this.now,
      endedAt: null,
    };
    const rows = inputRows(key, newRun).map((row) => ({
      ...row,
      value: row.value!,
      size: row.value!.length,
      count: null,
    }));
    const run = restoreRun({ ...record, state: "running" }, compileGraph(this.#graphOf(graph), SHARED_POOL), rows);
    this.runs.set(id, run);
    this.#byKey.push(run);
    this.post({ run: key, type: "start" });
    return run;
  }

  post(event: Pick<RunEvent, "run" | "type"> & Partial<RunEvent>, due = this.now): void {
    const at = this.#events.findLastIndex((other) => other.due <= due) + 1;
    this.#events.splice(at, 0, { step: 0, part: WHOLE, body: UNDEFINED, ...event, due });
  }

  /** Hands on the next event that is due, and says whether there was one. With `wait`, the clock jumps to it. */
  deliverNext(advanceClock: boolean): boolean {
    const [event] = this.#events;
    if (!event || (event.due > this.now && !advanceClock)) return false;
    this.#events.shift();
    this.now = Math.max(this.now, event.due);
    this.applyEvents(this.runOf(event.run), [event]);
    return true;
  }

  applyEvents(run: CachedRun, events: NavigatorEvent[]): void {
    const changes = emptyChanges();
    // No value is ever let go here, so the step never wants one.
    step({ run, changes, now: this.now, newestKey: this.#byKey.length, missing: [], bytesLeft: Infinity }, events);
    this.#onStep(run, changes);
    for (const { id, output } of changes.runs) if (output) this.outputs.set(id, output);
    for (const { step, part, value } of changes.blobs) this.#blobs.set(`${run.key}/${step}/${part}`, value);
    for (const task of changes.tasks) this.#rows.set(`${run.key}/${task.step}/${task.part}`, task);
    for (const job of changes.jobs) this.jobs.push(job);
    for (const event of changes.events) this.post(event, this.now + event.delayMs);
    for (const child of changes.children) this.start(child);
    for (const { runId, ...event } of changes.postedEvents) this.post({ ...event, run: this.runs.get(runId)!.key });
    if (changes.stopRequests.length > 0) this.#halt(run.key);
    for (const { step } of changes.timersToDrop)
      this.#takeEvents((event) => event.run === run.key && event.step === step && event.type === "timer");
  }

  #halt(run: number): void {
    const isForward = (key: TaskKey): boolean => key.run === run && key.step >= 0;
    for (const job of this.jobs.filter(isForward)) this.post({ ...job, type: "withdrawn" });
    this.jobs = this.jobs.filter((job) => !isForward(job));
    for (const event of this.#takeEvents((event) => isForward(event) && event.type === "requeue")) this.post(event);
  }

  #takeEvents(matches: (event: RunEvent) => boolean): RunEvent[] {
    const taken = this.#events.filter(matches);
    this.#events = this.#events.filter((event) => !matches(event));
    return taken;
  }
}
