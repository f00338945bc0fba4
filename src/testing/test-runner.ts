// Carries out one `testRun`, for index.ts. It runs the jobs of a `MemoryEngine` in this thread, sends the test's
// signals, and reports what happens to the test's observer. The `MemoryEngine` replaces the store, and has a virtual
// clock that jumps over every wait. A step's `verb` is its kind, such as "task" or "signal".
import { randomUUID } from "node:crypto";
import { rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describeUnsettled, RunError, type Unsettled } from "../client/errors.ts";
import { unsettledIn } from "../client/unsettled.ts";
import { Fetcher } from "../runs/dispatcher/fetcher.ts";
import { encodeAddress, decodePart } from "../store/row-codec.ts";
import { Attempt, type TaskReport, type TimedResult } from "../worker/child/attempt.ts";
import { encodeMessage } from "../runs/navigator/messages.ts";
import type { CachedRun } from "../runs/navigator/cached-run.ts";
import type { Changes } from "../store/batch.ts";
import { isFinished, type Job, type NewRun, type TaskState } from "../store/records.ts";
import { decode, encode } from "../values/codec.ts";
import { FlyballError } from "../values/errors.ts";
import { validate } from "../values/schema.ts";
import { parseDuration, type Duration } from "../values/units.ts";
import { addressLabel, taskAddress, type TaskAddress } from "../workflow/address.ts";
import type { WorkflowDefinition } from "../workflow/definition.ts";
import type { TaskProgress } from "../values/progress.ts";
import { eventLabel, retractsEvents, type EmittedEvent } from "../workflow/events.ts";
import { INPUT } from "../workflow/graph.ts";
import { decodeJobBody } from "../workflow/attempt.ts";
import { checkFakes, checkNames, findForStep, withFakes, type Fakes } from "./fakes.ts";
import { MemoryEngine } from "./memory-engine.ts";

export interface TimedSignal {
  name: string;
  value?: unknown;
  /** The time from the start, on the virtual clock. Default 0. */
  at?: Duration;
}

/** A task has come into a state, or has logged a line, emitted an event or shown its progress. */
export interface TestEvent {
  /** The time from the start, on the virtual clock. */
  atMs: number;
  runId: string;
  task: string;
  undo: boolean;
  state?: TaskState;
  log?: string;
  /** An event or a retraction, as `run.events()` would yield it. */
  emitted?: EmittedEvent;
  progress?: TaskProgress;
  /** Why the task's `retries` did not apply to the error with which it failed or fell back. */
  noRetry?: string;
}

export interface TestOptions {
  /** Functions to run in place of tasks, with the same arguments. A task that has no fake runs for real. */
  tasks?: Fakes;
  undos?: Fakes;
  /** Values by name, sent at the start, or a list of signals with their times. */
  signals?: Readonly<Record<string, unknown>> | readonly TimedSignal[];
  /** When the run is cancelled, from the start. */
  cancelAt?: Duration;
  observe?: (event: TestEvent) => void;
}

function signalTimeMs({ name, at = 0 }: TimedSignal): number {
  return parseDuration(at, `testRun: the time of the signal "${name}"`);
}

/**
 * Tasks keep their files (`ctx.dir`) in here. A test may read them after the run, so they stay until the process ends.
 */
const filesDir = join(tmpdir(), `flyball-test-run-${randomUUID()}`);
process.on("exit", () => rmSync(filesDir, { recursive: true, force: true }));

export class TestRunner {
  readonly #definitions: Map<string, WorkflowDefinition>;
  readonly #options: TestOptions;
  readonly #signals: Record<string, TimedSignal>;
  readonly #startedAt = Date.now();

  readonly #engine = new MemoryEngine(
    this.#startedAt,
    (hash) => this.#definitions.get(hash)!.graph,
    (run, changes) => this.#onStep(run, changes),
  );
  /** Reads a job's large arguments, of which the job holds only pointers. */
  readonly #fetcher = new Fetcher(this.#engine);
  /** The id of each run's last emitted event. */
  readonly #lastEventIds = new Map<CachedRun, number>();
  readonly #signalledRuns = new Set<CachedRun>();

  constructor(definitions: WorkflowDefinition[], options: TestOptions) {
    this.#definitions = new Map(definitions.map((definition) => [definition.hash, definition]));
    this.#options = options;
    const { tasks = {}, undos = {}, signals = {} } = options;
    const timed = Array.isArray(signals)
      ? (signals as TimedSignal[])
      : Object.entries(signals).map(([name, value]) => ({ name, value }));
    // As in a real run, only the first signal of each name counts. In `fromEntries` the last entry wins.
    const latestFirst = timed.toSorted((a, b) => signalTimeMs(a) - signalTimeMs(b)).reverse();
    this.#signals = Object.fromEntries(latestFirst.map((signal) => [signal.name, signal]));
    const graphs = definitions.map(({ graph }) => graph);
    checkFakes(graphs, tasks, undos);
    checkNames(this.#signals, graphs, ({ verb }) => verb === "signal", "signal");
  }

  async checkSignals(): Promise<void> {
    for (const { graph, code } of this.#definitions.values()) {
      for (const [index, step] of graph.steps.entries()) {
        const signal = step.verb === "signal" && findForStep(this.#signals, graph.name, step);
        if (signal && step.schema) await validate(code[index]!.schema!, signal.value, `the signal "${step.name}"`);
      }
    }
  }

  async run(newRun: NewRun): Promise<unknown> {
    const engine = this.#engine;
    const root = engine.start(newRun);
    const { cancelAt } = this.#options;
    if (cancelAt !== undefined)
      engine.post({ run: root.key, type: "cancel" }, this.#startedAt + parseDuration(cancelAt, "testRun: cancelAt"));
    while (!isFinished(root.state)) {
      // Events that are due come first, and then jobs. Only when there are neither does the clock jump to the next
      // event.
      if (engine.deliverNext(false)) continue;
      const jobs = engine.jobs.splice(0);
      if (jobs.length === 0 && !engine.deliverNext(true)) throw this.#stuckError();
      const results = await Promise.all(jobs.map((job) => this.#runAttempt(job)));
      // `job.decoded` has the attempt's spec and arguments. It is always set, since no job leaves this process.
      jobs.forEach((job, index) =>
        engine.applyEvents(engine.runOf(job.run), [{ job, ...job.decoded!, result: results[index]! }]),
      );
    }
    if (root.state !== "completed") throw new RunError(root, this.#listUnsettled());
    return decode(engine.outputs.get(root.id)!);
  }

  async #runAttempt(job: Job): Promise<TimedResult> {
    const run = this.#engine.runOf(job.run);
    const address = run.addressOf(job);
    const { tasks = {}, undos = {} } = this.#options;
    const code = withFakes(this.#definitions.get(run.header.graph)!, address.step, tasks, undos);
    const jobBody = decodeJobBody(await this.#fetcher.fetchBody({ job, ...job.decoded! }));
    const label = eventLabel(addressLabel(run.compiled.graph, address), address.kind === "undo");
    let hasEmitted = false;
    const emit = (content: { name: string; value: unknown } | { retracted: true }): void => {
      const id = (this.#lastEventIds.get(run) ?? 0) + 1;
      this.#lastEventIds.set(run, id);
      hasEmitted = true;
      this.#report(run, address, { emitted: { id, ...content, task: label, attempt: jobBody.spec.attempt } });
    };
    const attemptOptions = {
      workflow: run.header.workflow,
      filesDir,
      log: (_: string, log: string) => this.#report(run, address, { log }),
      report: (report: TaskReport) =>
        "name" in report
          ? emit({ name: report.name, value: decode(report.value) })
          : this.#report(run, address, { progress: report }),
      now: () => this.#engine.now,
    };
    const call = { step: run.stepOf(address.step), code, part: decodePart(job.part), ...jobBody };
    const result = await new Promise<TimedResult>((onEnd) => new Attempt(call, { ...attemptOptions, onEnd }).start());
    if (hasEmitted && retractsEvents(result.outcome)) emit({ retracted: true });
    return result;
  }

  /** Called with the writes of each call of the navigator. `tasks` holds the rows of the tasks that have changed. */
  #onStep(run: CachedRun, { tasks }: Changes): void {
    for (const { state, ...row } of tasks) {
      const address = run.addressOf(row);
      // An owed undo becomes "undone" when its task gives a result after all, which is not worth reporting.
      if (address.kind === "undo" && state === "undone") continue;
      // A "given" row is not a task. It holds an input or a signal's value as it was sent, before its schema's check.
      const noRetry = row.error?.noRetry;
      if (address.step !== INPUT && address.kind !== "given")
        this.#report(run, address, { state, ...(noRetry && { noRetry }) });
    }
    // The first time that a run or a child run is seen, the test's signals are scheduled for it.
    if (this.#signalledRuns.has(run)) return;
    this.#signalledRuns.add(run);
    run.compiled.graph.steps.forEach((definition, step) => {
      const signal = definition.verb === "signal" && findForStep(this.#signals, run.header.workflow, definition);
      if (!signal) return;
      const value = encode(signal.value, `the signal "${signal.name}"`);
      // A value with no schema counts as checked already. Any other value is checked by the run.
      const body = encodeMessage("signal", { checked: !definition.schema }, value);
      const due = this.#startedAt + signalTimeMs(signal);
      const given = encodeAddress(taskAddress(run.key, step, undefined, "given"));
      this.#engine.post({ ...given, type: "signal", body }, Math.max(due, this.#engine.now));
    });
  }

  #report(run: CachedRun, address: TaskAddress, fields: Omit<TestEvent, "atMs" | "runId" | "task" | "undo">): void {
    const task = addressLabel(run.compiled.graph, address);
    const atMs = this.#engine.now - this.#startedAt;
    this.#options.observe?.({ atMs, runId: run.id, task, undo: address.kind === "undo", ...fields });
  }

  /** The tasks of all runs that need a person: tasks in doubt, and owed or failed undos. */
  #listUnsettled(): Unsettled[] {
    return [...this.#engine.runs.values()].flatMap((run) =>
      unsettledIn(run, run.compiled.graph, this.#engine.unsettledRows(run)),
    );
  }

  #stuckError(): FlyballError {
    const [doubt] = this.#listUnsettled();
    if (doubt) return new FlyballError(`testRun: ${describeUnsettled(doubt)}`);
    // `wholeOf` gives the task that holds the state of the whole step.
    const waiting = [...this.#engine.runs.values()].flatMap((run) =>
      run.compiled.graph.steps.filter(
        ({ verb }, step) => verb === "signal" && run.root.wholeOf(step)?.state === "waiting",
      ),
    );
    return new FlyballError(
      `testRun: the run would wait for ever for the signal "${waiting[0]?.name}"; give it in \`signals\``,
    );
  }
}
