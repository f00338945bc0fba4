// Runs one generated workload on one simulated node, on a virtual clock. This file models the node's loop: each commit
// stores the attempts that have ended and claims more jobs. The real retry policy decides what follows a failure.
//
// A `Claimer` says how many jobs to claim. It is either a fixed `--in-flight` (best-fixed.ts) or the real admission
// (tuned-claimer.ts).
import type { nextAttempt } from "../../src/policy/retry.ts";
import type { AttemptSpec } from "../../src/workflow/attempt.ts";
import { Clock } from "../clock.ts";
import { GroupState, type Attempt } from "./attempts.ts";
import { costs } from "./costs.ts";
import { SimulatedService } from "./services.ts";
import { SimulatedWorkers } from "./workers.ts";
import { widthOf, type Workload } from "./workloads.ts";

export interface Claimer {
  /** What follows an attempt that gave no result. */
  readonly nextAttempt: typeof nextAttempt;
  /** Sets each group's `claimCount`, which is at most its `readyCount`. */
  chooseClaims(): void;
  /** The commit is over, and the claimed attempts are about to begin. */
  endClaims?(): void;
  begin(attempt: Attempt): void;
  onLateGrowth?(): void;
  /** Calls `attempt.advance` when the `http` task may send its request. */
  admitCall(attempt: Attempt): void;
  /** A "progress" message has come. The claimer calls `Trial.finish` for each of the ends, now or later. */
  onProgress(ends: readonly Attempt[]): void;
}

/** When a trial is given up. */
export interface TrialLimits {
  ms: number;
  failures: number;
  /** The most attempts for each task that has finished, beyond the first `freeAttempts`. */
  attemptsPerTask: number;
}

/** A trial that is almost all refusals takes long to simulate, but may begin with this many. */
const freeAttempts = 300_000;

export interface TrialResult {
  isComplete: boolean;
  /** The time that the job took. If tasks failed or it was given up, this is extrapolated from those that passed. */
  ms: number;
  /** The tasks that failed, and the times that a task took memory that was not to be had. */
  failures: number;
  /** Of those, the tasks that failed. A task that is killed for lack of memory runs again. */
  failedTasks: number;
  firstFailure?: string;
  attempts: number;
  /** The share of attempts that were refused, dropped or timed out. */
  refusedShare: number;
  /** The most calls that were open at the first service, or else the most tasks that held their memory. */
  peakLoad: number;
}

const firstSpec: AttemptSpec = { runId: "run", attempt: 1 };

export class Trial {
  readonly clock = new Clock();
  readonly workload: Workload;
  readonly groups: GroupState[];
  readonly workers: SimulatedWorkers;
  readonly counts = { tasks: 0, finished: 0, attempts: 0, refused: 0, failures: 0 };
  readonly #claimer: Claimer;
  #firstFailure: string | undefined;
  #failedTaskCount = 0;
  readonly #uncommitted: Attempt[] = [];
  #isCommitting = false;
  #isWakeDue = false;

  constructor(workload: Workload, createClaimer: (trial: Trial) => Claimer) {
    this.workload = workload;
    this.groups = workload.groups.map((group, id) => {
      const services = (group.services ?? []).map((spec) => new SimulatedService(spec, group, this.clock));
      this.counts.tasks += group.count;
      return new GroupState(id, group, widthOf(group, workload), services);
    });
    this.workers = new SimulatedWorkers(this.clock, workload, {
      onCall: (attempt) => this.#claimer.admitCall(attempt),
      onProgress: (ends) => {
        this.#claimer.onProgress(ends);
        this.wake();
      },
      onLateGrowth: () => this.#claimer.onLateGrowth?.(),
      onMemoryExceeded: () => this.#recordFailure("the tasks took too much memory"),
    });
    this.#claimer = createClaimer(this);
  }

  run(limits: TrialLimits): TrialResult {
    const { clock, counts, groups } = this;
    const isGivenUp = (): boolean =>
      clock.now > limits.ms ||
      counts.failures >= limits.failures ||
      counts.attempts > freeAttempts + limits.attemptsPerTask * counts.finished;
    this.wake();
    clock.runUntil(() => counts.finished === counts.tasks || isGivenUp());
    const service = groups.find(({ services }) => services.length > 0)?.services[0];
    return {
      isComplete: counts.finished === counts.tasks,
      ms: (clock.now * counts.tasks) / Math.max(1, counts.finished - this.#failedTaskCount),
      failures: counts.failures,
      failedTasks: this.#failedTaskCount,
      firstFailure: this.#firstFailure,
      attempts: counts.attempts,
      refusedShare: counts.refused / Math.max(1, counts.attempts),
      peakLoad: service?.openPeak ?? groups[0]!.meter.holdingPeak,
    };
  }

  /** Leaves an attempt that has ended for the next commit. */
  finish(attempt: Attempt): void {
    this.#uncommitted.push(attempt);
  }

  /** Starts a commit if there is anything to store or to claim, now or after the commit that is under way. */
  wake(): void {
    this.#isWakeDue = this.#isCommitting;
    if (this.#isCommitting) return;
    let rowCount = this.#uncommitted.length;
    for (const attempt of this.#uncommitted) this.#store(attempt);
    if (rowCount > 0) this.#uncommitted.length = 0;
    this.#claimer.chooseClaims();
    for (const state of this.groups) rowCount += state.claimCount;
    if (rowCount === 0) return;
    this.#isCommitting = true;
    this.clock.after(costs.commitMs + (rowCount * costs.taskMs) / 2, this.#onCommitted);
  }

  readonly #onCommitted = (): void => {
    this.#claimer.endClaims?.();
    for (const state of this.groups) {
      for (; state.claimCount > 0; state.claimCount--) {
        const attempt = this.workers.newAttempt();
        const retry = state.retries.pop();
        attempt.state = state;
        attempt.index = retry?.index ?? state.nextIndex++;
        attempt.spec = retry?.spec ?? firstSpec;
        this.#claimer.begin(attempt);
        this.workers.start(attempt);
      }
    }
    this.#isCommitting = false;
    if (this.#isWakeDue) this.wake();
  };

  #store(attempt: Attempt): void {
    const { state, index, spec, outcome } = attempt;
    this.workers.recycle(attempt);
    if (outcome.kind !== "returned") this.counts.attempts++;
    if (outcome.kind !== "done" && outcome.kind !== "skipped") {
      // The errors of a task that has a fallback are its own.
      if (outcome.kind === "overloaded" || (outcome.kind === "failed" && !state.group.hasFallback))
        this.counts.refused++;
      const next = this.#claimer.nextAttempt(
        state.step,
        { step: state.id, part: index },
        spec,
        outcome,
        this.clock.now,
      );
      if (next.action !== "fail") return this.#retry(state, { index, spec: next.spec }, next.delayMs);
      // A real run would stop here. The trial goes on, to count the failures.
      this.#recordFailure(next.error!.message);
      this.#failedTaskCount++;
    }
    state.finishedCount++;
    this.counts.finished++;
  }

  #retry(state: GroupState, job: { index: number; spec: AttemptSpec }, delayMs: number): void {
    if (delayMs === 0) return state.retries.push(job);
    this.clock.after(delayMs, () => {
      state.retries.push(job);
      // A node that already had to leave this group's jobs waiting learns nothing from one more.
      if (state.readyCount === state.claimCount + 1) this.wake();
    });
  }

  #recordFailure(message: string): void {
    this.counts.failures++;
    this.#firstFailure ??= `${message}, at ${(this.clock.now / 1000).toFixed(3)} s`;
  }
}
