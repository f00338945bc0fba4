import { hasResultToUndo, timeoutOf } from "../../worker/child/attempt.ts";
import { LogTail, toStoredLine } from "../../worker/log.ts";
import type { WorkerProcess } from "../../worker/parent/worker-process.ts";
import type { FinishedAttempt } from "../navigator/inbox.ts";
import type { Changes, Claim, StopRequest, QueueHead } from "../../store/batch.ts";
import type { Assignment } from "../../store/cluster.ts";
import { StoreError } from "../../store/driver.ts";
import type { Job, LogLine } from "../../store/records.ts";
import type { Runs } from "../../store/runs.ts";
import { toFailure } from "../../values/failure.ts";
import { taskLabel } from "../../workflow/graph.ts";
import { cancelReason, decodeJobBody, isAuxiliary, emptyResult, type AttemptResult } from "../../workflow/attempt.ts";
import type { Admission } from "../../admission/admission.ts";
import { stock } from "../../admission/appetite.ts";
import { Fetcher } from "./fetcher.ts";
import { Intake, type Caps } from "./intake.ts";
import { isHaltedBy, isRepeatable, type Lane, type Task } from "./lanes.ts";
import type { Machine } from "../../admission/machine.ts";
import { Slots } from "./slots.ts";
import type { WorkerHealth } from "./worker-health.ts";

export interface Printed {
  /** The task that said it, if that is known. */
  task?: string;
  source: LogLine["source"];
  text: string;
  /** It also goes into a run's logs. */
  stored?: boolean;
}

export interface DispatcherOptions {
  lanes: Lane[];
  /** A slot that has loaded the files. */
  first: WorkerProcess;
  health: WorkerHealth;
  admission: Admission;
  machine: Machine;
  caps: Caps;
  /** How long a cancel waits for the result of a task that has an undo. */
  undoWaitMs: number;
  runs: Runs;
  /** There is something to commit, or room for more work. */
  wake: () => void;
  print: (printed: Printed) => void;
  notice: (message: string) => void;
  fail: (error: unknown) => void;
}

const MiB = 2 ** 20;
const most = { inputBytes: 128 * MiB, unsentBytes: 64 * MiB };
const tickMs = 50;

/** Holds a node's claimed jobs: says what to claim, runs it in slots, and keeps the outcomes until they are committed. */
export class Dispatcher {
  readonly slots: Slots;
  readonly intake: Intake;
  readonly #options: DispatcherOptions;
  readonly #lanes: Map<number, Lane>;
  readonly #active = new Set<Lane>();
  readonly #fetcher: Fetcher;
  /** A task passes through these two, the first only if it points to large values. */
  #unfetched: Task[] = [];
  #unplaced: Task[] = [];
  #fetching = false;
  #inputBytes = 0;
  #finished: FinishedAttempt[] = [];
  #logs: LogLine[] = [];
  readonly #logTails = new Map<Task, LogTail<LogLine>>();
  #unsentBytes = 0;
  #inFlight = 0;
  /** The claimed jobs of at-most-once tasks whose outcomes are not yet in a batch. A crash would put these in doubt. */
  #atMostOnce = 0;
  #claiming = true;
  /** The node cannot start workers, and has just given back tasks for which those that it has had no room. */
  #overfull = false;
  #ticker: NodeJS.Timeout | undefined;
  /** The orders already passed on to the slots, by run. */
  #halted = new Map<number, boolean>();

  constructor(options: DispatcherOptions) {
    this.#options = options;
    this.#lanes = new Map(options.lanes.map((lane) => [lane.id, lane]));
    this.#fetcher = new Fetcher(options.runs);
    this.intake = new Intake(options.lanes, this.#active, options.admission, options.machine, options.caps);
    const bySignature = new Map(options.lanes.map((lane) => [lane.signature, lane]));
    this.slots = new Slots(
      options.first,
      options.admission,
      {
        onEnd: (task, result) => this.#ended(task, result),
        onLine: (task, source, text, kept) => this.#said(task, source, text, kept),
        onUsage: (usages) =>
          usages.forEach((usage) => options.admission.valve(bySignature.get(usage.signature)!).used(usage)),
        onChange: () => {
          this.#move();
          options.wake();
        },
      },
      options.health,
    );
    options.health.subscribe(() => {
      this.#overfull = false;
      this.#move();
      options.wake();
    });
  }

  get inFlight(): number {
    return this.#inFlight;
  }

  /** Nothing runs, and nothing waits to be committed. */
  get idle(): boolean {
    return this.#inFlight === 0 && this.#finished.length === 0;
  }

  /** Every slot has computations queued for a good while, and nothing but their results waits to be committed. */
  get stocked(): boolean {
    if (this.slots.stuckCores > 0) return false;
    if (!this.#claiming || this.#finished.some(({ result }) => result.outcome.kind !== "done")) return false;
    let queuedMs = 0;
    for (const lane of this.#active) {
      const { stockedMs } = this.#options.admission.valve(lane).shape;
      if (!stockedMs) return false;
      queuedMs += stockedMs * Math.max(0, lane.inFlight - this.slots.count);
    }
    return queuedMs > (this.slots.count * stock.ms) / 3;
  }

  get unrepeatable(): number {
    return this.slots.all.reduce((sum, slot) => sum + slot.tasks.filter((task) => !isRepeatable(task)).length, 0);
  }

  /** Says whether that changed anything. */
  assign({ dispatchers, drain, inFlight }: Assignment): boolean {
    if (dispatchers === this.slots.count && inFlight === this.intake.pinned) return false;
    this.intake.pinned = inFlight;
    this.slots.resize(dispatchers, !drain);
    if (dispatchers === 0) this.#giveBack(() => true);
    this.#move();
    return true;
  }

  /** Even with no slot, since what it sees waiting is what the controller sizes the pool by. */
  serves(lane: number): boolean {
    return this.#lanes.has(lane);
  }

  /** What has ended or was logged since the last call. */
  collect(): { finished: FinishedAttempt[]; logs: LogLine[] } {
    const collected = { finished: this.#finished, logs: this.#logs };
    if (this.#atMostOnce > 0) this.#atMostOnce -= this.#finished.filter(({ job }) => this.#isAtMostOnce(job)).length;
    this.#finished = [];
    this.#logs = [];
    if (this.#unsentBytes > most.unsentBytes) for (const slot of this.slots.all) slot.process.setReading(true);
    this.#unsentBytes = 0;
    return collected;
  }

  /** Marks the new jobs that it takes for itself as they are stored, and says what to claim of those that wait. */
  choose(changes: Changes, heads: readonly QueueHead[]): Claim[] {
    const open = this.#claiming && this.#unfetched.length <= 16;
    const claims = this.intake.choose(changes, heads, {
      count: open ? this.#usableSlots : 0,
      heldBytes: this.slots.heldBytes,
      stuckCores: this.slots.stuckCores,
      atMostOnce: this.#atMostOnce,
    });
    if (this.intake.left !== "nothing") this.#keepTime();
    if (this.intake.probing) this.slots.prepare();
    return claims;
  }

  /** The jobs' claims are committed. `halts` are all that stand for the jobs it holds. */
  take(jobs: readonly Job[], stopRequests: readonly StopRequest[]): void {
    for (const job of jobs) {
      const lane = this.#lanes.get(job.queueId)!;
      const { spec, args } = job.decoded ?? decodeJobBody(job.body);
      const task: Task = {
        job,
        lane,
        spec,
        args,
        signature: lane.signature,
        part: job.part,
        body: job.body,
        timeoutMs: timeoutOf(lane),
        hasResultToUndo: hasResultToUndo({ step: lane.step, spec }),
        pass: this.#options.admission.valve(lane).begin(isAuxiliary(spec)),
      };
      lane.inFlight++;
      this.#inFlight++;
      if (this.#isAtMostOnce(job)) this.#atMostOnce++;
      this.#active.add(lane);
      (spec.fetchBytes ? this.#unfetched : this.#unplaced).push(task);
    }
    if (jobs.length > 0) this.#keepTime();
    for (const halt of stopRequests) {
      const { run, abort } = halt;
      const ofRun = (task: Task): boolean => isHaltedBy(halt, task);
      this.#giveBack(ofRun);
      if (this.#halted.get(run) === abort) continue;
      const stop = abort ? { reason: cancelReason, undoWaitMs: this.#options.undoWaitMs } : {};
      for (const slot of this.slots.all) slot.recall(ofRun, stop);
    }
    this.#halted = new Map(stopRequests.map(({ run, abort }) => [run, abort]));
    if (!this.#claiming || this.slots.count === 0) this.#giveBack(() => true);
    this.#move();
  }

  /** Claims nothing more, and gives back what has not begun. With a reason, stops what has. */
  drain(reason?: string): void {
    this.#claiming = false;
    this.#giveBack(() => true);
    for (const slot of this.slots.all) slot.recall(() => true, { reason });
  }

  /** The lease is lost and the jobs are another's now: kills them and forgets them. */
  async abandon(): Promise<void> {
    this.#giveBack(() => true);
    await this.slots.close("its lease was lost");
    this.collect();
    this.intake.left = "nothing";
  }

  #isAtMostOnce({ queueId: lane }: Job): boolean {
    return this.#lanes.get(lane)!.step.effect === "at-most-once";
  }

  /** A node that cannot start workers claims only for those that it still has. */
  get #usableSlots(): number {
    const { slots } = this;
    if (this.#options.health.problem === undefined) return slots.count;
    return Math.min(slots.count, this.#overfull ? slots.idle : slots.ready);
  }

  #keepTime(): void {
    this.#ticker ??= setInterval(() => this.#tick(), tickMs).unref();
  }

  /** Limits and room change with time too, and not only when a task ends. */
  #tick(): void {
    const { machine, admission, wake } = this.#options;
    if (this.#inFlight === 0 && this.intake.left === "nothing") this.#ticker = void clearInterval(this.#ticker);
    machine.watchCores(performance.now());
    admission.saturated = machine.saturated;
    this.slots.watchFirsts(tickMs);
    if (!this.intake.pinned) {
      for (const lane of this.#active) this.#unhoard(lane);
      this.slots.unstick(performance.now());
    }
    if (this.intake.left !== "nothing") wake();
  }

  /** Tasks that were claimed as light and turn out to compute go back, where other slots and nodes can have them. */
  #unhoard(lane: Lane): void {
    const { heavy, thread } = this.#options.admission.valve(lane).shape;
    if (!heavy || lane.step.resources?.cpus) return;
    const ofLane = (task: Task): boolean => task.lane === lane;
    if (lane.inFlight * thread > 2 * (this.slots.count + 1)) this.#giveBack(ofLane);
    this.slots.relieve(lane);
  }

  #giveBack(chosen: (task: Task) => boolean): void {
    const returned = [...this.#unfetched, ...this.#unplaced].filter(chosen);
    if (returned.length === 0) return;
    this.#unfetched = this.#unfetched.filter((task) => !chosen(task));
    this.#unplaced = this.#unplaced.filter((task) => !chosen(task));
    for (const task of returned) this.#ended(task, emptyResult({ kind: "returned" }));
    this.#options.wake();
  }

  #move(): void {
    if (this.#unplaced.length > 0) this.#unplaced = this.slots.place(this.#unplaced);
    if (this.#unplaced.length > 0 && this.#options.health.problem !== undefined) {
      this.#overfull = true;
      this.#giveBack(() => true);
    }
    if (!this.#fetching && this.#unfetched.length > 0) this.#fetch().catch(this.#options.fail);
  }

  async #fetch(): Promise<void> {
    this.#fetching = true;
    for (let task; (task = this.#unfetched[0]) && this.#inputBytes < most.inputBytes;) {
      const body = await this.#fetcher.body(task).catch((error: unknown) => {
        if (error instanceof StoreError) throw error;
        return toFailure(error);
      });
      // It may have been given back meanwhile.
      if (this.#unfetched[0] !== task) continue;
      this.#unfetched.shift();
      if (Buffer.isBuffer(body)) {
        task.body = body;
        this.#inputBytes += body.length;
        this.#unplaced = this.slots.place([...this.#unplaced, task]);
      } else {
        // Its arguments are damaged in the store, which must end the task and not the node.
        this.#ended(task, emptyResult({ kind: "failed", error: body, final: true }));
      }
      this.#options.wake();
    }
    this.#fetching = false;
  }

  #ended(task: Task, result: AttemptResult): void {
    const { job, lane, spec, args, body } = task;
    this.#options.admission.valve(lane).end(task.pass, result);
    if (--lane.inFlight === 0) this.#active.delete(lane);
    this.#inFlight--;
    if (body !== job.body) this.#inputBytes -= body.length;
    if (result.outcome.kind === "returned" && result.outcome.unknown) {
      this.#options.notice(
        `"${lane.step.name}" is no longer in the workflow's file as it was; restart to load the change`,
      );
    }
    if (this.#logTails.size > 0) this.#storeLogTail(task);
    this.#finished.push({ job, step: job.step, part: job.part, spec, args, result });
    this.#hold(result.value.length);
  }

  #said(task: Task | undefined, source: LogLine["source"], text: string, kept: boolean): void {
    this.#options.print({ task: task && taskLabel(task.lane.step, task.part), source, text, stored: !!task && kept });
    if (!task) return;
    const { run, step, part } = task.job;
    const line = { run, step, part, attempt: task.spec.attempt, source, text: toStoredLine(text.slice(0, -1)) };
    if (kept) return this.#storeLine(line);
    if (!this.#logTails.has(task)) this.#logTails.set(task, new LogTail());
    this.#logTails.get(task)!.add(line);
  }

  #storeLogTail(task: Task): void {
    for (const line of this.#logTails.get(task)?.lines ?? []) this.#storeLine(line);
    this.#logTails.delete(task);
  }

  #storeLine(line: LogLine): void {
    // No database keeps a NUL in text.
    this.#logs.push({ ...line, text: line.text.replaceAll("\0", "\ufffd") });
    this.#hold(line.text.length + 100);
  }

  /** While the store is slow or away, the slots wait rather than the memory fills. */
  #hold(bytes: number): void {
    this.#unsentBytes += bytes;
    if (this.#unsentBytes > most.unsentBytes) for (const slot of this.slots.all) slot.process.setReading(false);
  }
}
