// Models a node's workers and their machine, for the trials of generated workloads. It takes each attempt through its
// phases, and sends the ends back to the node in "progress" messages.
//
// The workers are one pool with a thread for each core. Which worker holds a task is not modelled.
import { crashOutcome } from "../../src/policy/crash.ts";
import type { AttemptOutcome } from "../../src/workflow/attempt.ts";
import type { Clock } from "../clock.ts";
import { Attempt, done, type GroupState } from "./attempts.ts";
import { Cores } from "./cores.ts";
import { costs, Durations } from "./costs.ts";
import { Fifo } from "./fifo.ts";
import { failureOf } from "./services.ts";
import type { Workload } from "./workloads.ts";

export interface WorkersListener {
  /** An `http` task asks to send its request. The listener calls `attempt.advance` when it may. */
  onCall(attempt: Attempt): void;
  /** The usage that goes with the message is in each group's meter. */
  onProgress(ends: readonly Attempt[]): void;
  /** A task that was small has taken its memory. */
  onLateGrowth(): void;
  /** The tasks have passed the machine's memory, or the tolerance of `--memory`. */
  onMemoryExceeded(): void;
}

/** Computations that wait for one of a fixed number of threads. */
interface Threads {
  freeCount: number;
  queue: Fifo<Attempt>;
}

/** The size of Node's thread pool in each worker. */
const poolThreads = 4;
/** A worker whose thread was busy for this long reports it as full. */
const fullThreadMs = 50;
const returned: AttemptOutcome = { kind: "returned" };
const killCause = "was killed by SIGKILL";

export class SimulatedWorkers {
  readonly cores: Cores;
  /** The memory that the running tasks hold. */
  usedBytes = 0;
  /** How many tasks the kernel has killed for lack of memory. */
  oomKills = 0;
  readonly #clock: Clock;
  readonly #workload: Workload;
  readonly #listener: WorkersListener;
  readonly #durations: Durations;
  readonly #mainThreads: Threads;
  readonly #poolThreads: Threads;
  readonly #attempts: Attempt[] = [];
  readonly #unused: Attempt[] = [];
  readonly #inbox = new Fifo<Attempt>();
  #ends: Attempt[] = [];
  #isSendDue = false;
  /** Calls begin one after another, because each takes some time on a thread. */
  #nextCallAt = 0;
  /** The attempts that have a timeout. Only one group has timeouts, so their deadlines are in order. */
  readonly #timed = { attempts: new Fifo<Attempt>(), deadlines: new Fifo<number>(), hasTimer: false };

  constructor(clock: Clock, workload: Workload, listener: WorkersListener) {
    this.#clock = clock;
    this.#workload = workload;
    this.#listener = listener;
    this.#durations = new Durations(workload.seed, workload.spread);
    this.cores = new Cores(clock, workload.cores);
    this.#mainThreads = { freeCount: workload.cores, queue: new Fifo() };
    this.#poolThreads = { freeCount: poolThreads * workload.cores, queue: new Fifo() };
    if (workload.killAtMs !== undefined) clock.after(workload.killAtMs, () => this.killWaiting());
  }

  /** How many workers have a task that blocks their thread. */
  get blockedCount(): number {
    return this.#workload.cores - this.#mainThreads.freeCount;
  }

  newAttempt(): Attempt {
    if (this.#unused.length > 0) return this.#unused.pop()!;
    const attempt = new Attempt(this.#advance);
    this.#attempts.push(attempt);
    return attempt;
  }

  recycle(attempt: Attempt): void {
    if (!attempt.isAbandoned) this.#unused.push(attempt);
  }

  /** The node sends a claimed task. */
  start(attempt: Attempt): void {
    const { state, index } = attempt;
    const { work, ms, computesFrom = Infinity, firstShare = 1, via } = state.group;
    attempt.phase = "sent";
    attempt.grewAt = Infinity;
    attempt.work = attempt.spec.mode === "fallback" ? "noop" : index >= computesFrom ? "thread" : work;
    const isCall = attempt.work === "call";
    attempt.service = isCall ? state.services[this.#durations.isAmong(index, firstShare) ? 0 : 1] : undefined;
    const spawnMs = work === "process" ? costs.spawnMs : 0;
    attempt.workMs = (attempt.service?.spec.workMs ?? ms) * this.#durations.factorOf(index) + spawnMs;
    if (isCall) {
      const { now } = this.#clock;
      this.#nextCallAt = Math.max(this.#nextCallAt, now + costs.messageMs) + state.meter.threadMsEach;
      this.#clock.after(this.#nextCallAt - now + (via === "http" ? costs.messageMs : 0), attempt.advance);
      return;
    }
    if (this.#inbox.size === 0) this.#clock.after(costs.messageMs, this.#readInbox);
    this.#inbox.push(attempt);
  }

  /** Gives back the group's tasks that wait for a worker's thread. */
  recall(state: GroupState): void {
    const { queue } = this.#mainThreads;
    for (let left = queue.size; left > 0; left--) {
      const attempt = queue.shift();
      if (attempt.state === state) this.#report(attempt, returned, 0);
      else queue.push(attempt);
    }
  }

  /** Tasks that wait stay together in one worker, so they all die with it. `reason` is given if the node kills it. */
  killWaiting(reason?: string): void {
    const running = this.#attempts.filter(({ phase }) => phase === "waiting" || phase === "small");
    // The node kills a task only once.
    if (reason && running.some(({ spec }) => spec.preempted)) return;
    const crash = crashOutcome(killCause, running.length, false);
    const outcome: AttemptOutcome = reason ? { kind: "lost", reason, preempted: true } : crash;
    for (const attempt of running) {
      attempt.isAbandoned = true;
      this.#end(attempt, outcome);
    }
  }

  /** Sends a "progress" message. What ends while it is on its way goes with it. */
  send(): void {
    if (!this.#isSendDue) this.#clock.after(costs.messageMs, this.#deliver);
    this.#isSendDue = true;
  }

  readonly #deliver = (): void => {
    const ends = this.#ends;
    this.#ends = [];
    this.#isSendDue = false;
    this.#listener.onProgress(ends);
  };

  readonly #readInbox = (): void => {
    while (this.#inbox.size > 0) {
      const attempt = this.#inbox.shift();
      if (attempt.work === "thread") this.#takeThread(this.#mainThreads, attempt);
      else if (attempt.spec.mode === "fallback") this.#report(attempt, done, costs.noopMs);
      else this.#begin(attempt);
    }
  };

  readonly #advance = (attempt: Attempt): void => {
    // A service finishes its work on a call whose caller has gone.
    if (attempt.isAbandoned) return attempt.service?.release();
    switch (attempt.phase) {
      case "sent":
        return this.#begin(attempt);
      case "held":
        return this.#sendRequest(attempt, costs.messageMs);
      case "calling": {
        attempt.phase = "served";
        const refusal = attempt.service!.receive(attempt);
        return refusal && this.#end(attempt, refusal);
      }
      case "served": {
        const { group } = attempt.state;
        attempt.service!.release();
        const hasError = this.#durations.isAmong(attempt.index, group.errorShare ?? 0);
        return this.#end(attempt, hasError ? failureOf(group, "out of memory") : done);
      }
      case "small":
        attempt.phase = "waiting";
        this.#listener.onLateGrowth();
        if (this.#grow(attempt)) this.#clock.after(attempt.beganAt + attempt.workMs - attempt.grewAt, attempt.advance);
        return;
      case "waiting":
        return this.#end(attempt, done);
      case "computing":
        return this.#endComputation(attempt);
    }
  };

  #begin(attempt: Attempt): void {
    const { group, meter } = attempt.state;
    attempt.beganAt = attempt.timedFrom = this.#clock.now;
    meter.recordBegin(attempt);
    if (group.growsAt) {
      attempt.phase = "small";
      return this.#clock.after(group.growsAt * attempt.workMs, attempt.advance);
    }
    if (!this.#grow(attempt)) return;
    switch (attempt.work) {
      case "noop":
        return this.#end(attempt, done);
      case "wait":
        attempt.phase = "waiting";
        if (attempt.workMs < Infinity) this.#clock.after(attempt.workMs, attempt.advance);
        return this.#startTimeout(attempt);
      case "call":
        if (group.via !== "http") {
          // A function cannot be held, but its worker reports the destination if there are several.
          if (group.method && group.services!.length > 1) this.#listener.onCall(attempt);
          return this.#sendRequest(attempt, 0);
        }
        attempt.phase = "held";
        return this.#listener.onCall(attempt);
      case "pool":
        return this.#takeThread(this.#poolThreads, attempt);
      default:
        return this.#compute(attempt);
    }
  }

  /** The whole round trip is put before the call's arrival, which saves a timer and changes no duration. */
  #sendRequest(attempt: Attempt, delayMs: number): void {
    const service = attempt.service!;
    attempt.phase = "calling";
    attempt.timedFrom = this.#clock.now + delayMs;
    if (++service.openCount > service.openPeak) service.openPeak = service.openCount;
    this.#startTimeout(attempt);
    this.#clock.after(delayMs + service.spec.roundTripMs, attempt.advance);
  }

  /** Returns false if the machine had no room, so that the task was killed. */
  #grow(attempt: Attempt): boolean {
    const { meter } = attempt.state;
    const { freeBytes, memoryOptionBytes = Infinity } = this.#workload;
    attempt.grewAt = this.#clock.now;
    meter.recordGrowth();
    this.usedBytes += meter.bytesEach;
    const isKilled = this.usedBytes > freeBytes;
    if (isKilled || this.usedBytes > costs.memoryTolerance * memoryOptionBytes) this.#listener.onMemoryExceeded();
    if (!isKilled) return true;
    this.oomKills++;
    this.#end(attempt, crashOutcome(killCause, meter.holdingCount, true));
    return false;
  }

  #takeThread(threads: Threads, attempt: Attempt): void {
    if (threads.freeCount === 0) return threads.queue.push(attempt);
    threads.freeCount--;
    // A function begins only when it gets the thread, so its wait for the thread is outside its `ms` and its timeout.
    if (attempt.work === "thread") this.#begin(attempt);
    else this.#compute(attempt);
  }

  #compute(attempt: Attempt): void {
    attempt.phase = "computing";
    this.cores.run(attempt);
    if (attempt.work !== "thread") attempt.state.meter.recordOffThreadStart(attempt.computedFrom);
  }

  #endComputation(attempt: Attempt): void {
    const isOnThread = attempt.work === "thread";
    const threads = isOnThread ? this.#mainThreads : this.#poolThreads;
    if (!isOnThread) attempt.state.meter.recordOffThreadEnd(attempt, this.cores.progressMs);
    this.#end(attempt, done, isOnThread && (threads.queue.size > 0 || attempt.workMs >= fullThreadMs));
    if (attempt.work === "process") return;
    threads.freeCount++;
    if (threads.queue.size > 0) this.#takeThread(threads, threads.queue.shift());
  }

  #startTimeout(attempt: Attempt): void {
    const { timeoutMs } = attempt.state.group;
    if (timeoutMs === undefined) return;
    const timed = this.#timed;
    attempt.deadline = attempt.timedFrom + timeoutMs;
    timed.attempts.push(attempt);
    timed.deadlines.push(attempt.deadline);
    if (!timed.hasTimer) this.#checkTimeouts();
  }

  readonly #checkTimeouts = (): void => {
    const { attempts, deadlines } = this.#timed;
    this.#timed.hasTimer = false;
    for (; attempts.size > 0; attempts.shift(), deadlines.shift()) {
      const attempt = attempts.first!;
      if (attempt.deadline !== deadlines.first) continue;
      const leftMs = attempt.deadline - this.#clock.now;
      this.#timed.hasTimer = leftMs > 1e-5;
      if (this.#timed.hasTimer) return this.#clock.after(leftMs, this.#checkTimeouts);
      attempt.isAbandoned = attempt.workMs < Infinity;
      this.#end(attempt, failureOf(attempt.state.group, "timeout"));
    }
  };

  #end(attempt: Attempt, outcome: AttemptOutcome, isThreadFull = false): void {
    const { now } = this.#clock;
    const { meter } = attempt.state;
    if (attempt.service) attempt.service.openCount--;
    if (attempt.grewAt <= now) this.usedBytes -= meter.bytesEach;
    this.#report(
      attempt,
      outcome,
      outcome.kind === "crashed" || outcome.kind === "lost" ? 0 : Math.max(now - attempt.timedFrom, costs.noopMs),
    );
    meter.recordEnd(attempt, now, isThreadFull);
  }

  #report(attempt: Attempt, outcome: AttemptOutcome, ms: number): void {
    attempt.phase = "over";
    attempt.deadline = Infinity;
    attempt.outcome = outcome;
    attempt.ms = ms;
    this.#ends.push(attempt);
    this.send();
  }
}
