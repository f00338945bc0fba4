import type { TaskUsage } from "../worker/protocol.ts";
import type { Step } from "../workflow/graph.ts";
import { MemoryEstimator } from "./memory-estimator.ts";
import type { ResourceEstimate } from "./task-limiter.ts";

/** A core is kept supplied with this much work, which hides the time that a commit takes. */
const lookaheadMs = 20;
/** The pool needs more: each of its steps waits for a thread that has to win a core from it. */
const poolLookaheadMs = 100;
/**
 * A commit for each short computation would take a sixth of two cores, so more of them are kept in stock. So are tasks
 * of microseconds, which are cheapest if they are claimed as they are stored.
 */
export const prefetch = { ms: 140, taskMsMin: 1, taskMsMax: 100 };
/** The system counts the time of other threads and processes in ticks, so a look this short may find none. */
const cpuTickMs = { command: 25, function: 8 };

/** A share of a core, as measured and as it would be with a core to spare. */
class CoreShare {
  ms = 0;
  #inflation = 1;

  /**
   * Tasks that wait for a core look like tasks that wait for a service, and admitting more would make them look more
   * so. While the cores are full the measure is only a floor, so the estimate is raised until they are not.
   */
  adjustInflation(isFull: boolean, elapsedMs: number): void {
    const factor = (isFull ? 1.1 : 1 / 1.3) ** (elapsedMs / 100);
    this.#inflation = Math.max(1, Math.min(4, this.#inflation * factor));
  }

  fractionOf(activeMs: number): number {
    const measured = this.ms / activeMs;
    return Math.min(measured * this.#inflation, Math.max(1, measured));
  }
}

/** What an earlier run found. It holds until a task of this run has ended. */
export interface LearnedResources {
  cores: number;
  thread: number;
  bytes: number;
}

/** The CPU and memory that one task of a kind takes while it is in flight. */
export class ResourceEstimator {
  readonly #learned: LearnedResources | undefined;
  readonly #step: Step;
  readonly #thread = new CoreShare();
  readonly #offThread = new CoreShare();
  #activeMs = 0;
  #endedCount = 0;
  #updatedAt = -Infinity;
  /** For how long tasks were watched, while none has ended. */
  #watchedMs: number | undefined = 0;
  #worksOffThread: boolean;
  #blocksThread = false;
  readonly #memory = new MemoryEstimator();

  constructor(step: Step, learned?: LearnedResources) {
    this.#step = step;
    this.#learned = learned;
    this.#worksOffThread = step.via === "command";
  }

  /** `saturated`: the machine has no idle core. */
  recordUsage(usage: TaskUsage, now: number, isSaturated: boolean): void {
    const { activeMs, threadMs, endedCount, offThreadMs } = usage;
    const elapsedMs = Math.min(now - this.#updatedAt, activeMs);
    // A task that computes and then waits is to be seen whole.
    const decayMs = this.#watchedMs ?? this.#activeMs / this.#endedCount;
    const decay = usage.wasNotBrief ? 0 : Math.exp(-elapsedMs / Math.max(300, Math.min(decayMs || 0, 60_000)));
    this.#updatedAt = now;
    this.#activeMs = this.#activeMs * decay + activeMs;
    this.#endedCount = this.#endedCount * decay + (usage.wasNotBrief ? 0 : endedCount);
    this.#thread.ms = this.#thread.ms * decay + threadMs;
    this.#offThread.ms = this.#offThread.ms * decay + (offThreadMs ?? 0);
    // Tasks that hardly touch the thread are cheaper in large batches, and there is little work in them to hoard.
    this.#thread.adjustInflation(!!usage.isThreadFull && this.#thread.ms > this.#endedCount, elapsedMs);
    this.#offThread.adjustInflation(isSaturated, elapsedMs);
    this.#worksOffThread ||= offThreadMs !== undefined;
    if (this.#watchedMs !== undefined) this.#watchedMs = endedCount > 0 ? undefined : this.#watchedMs + elapsedMs;
    this.#memory.recordUsage(usage, elapsedMs);
  }

  /** One was seen from outside, holding its slot's thread. */
  recordBlocked(ms: number, bytes: number): void {
    this.#memory.recordSize(ms, bytes);
    this.#blocksThread = true;
  }

  recordOutOfMemory(): void {
    this.#memory.recordOutOfMemory();
  }

  get isMeasured(): boolean {
    return this.#activeMs > 0;
  }

  get isMemoryKnown(): boolean {
    return this.#watchedMs === undefined;
  }

  /** It takes microseconds. */
  get isBrief(): boolean {
    return !this.#step.via && this.#activeMs < 0.2 * this.#endedCount;
  }

  /** Its time goes to computing, so its latency says nothing of any service. */
  get isCpuBound(): boolean {
    return this.isBrief || this.#thread.ms + this.#offThread.ms > this.#activeMs / 2;
  }

  /** How long one takes if it is a short computation that may wait in stock, and otherwise 0. */
  get #prefetchMs(): number {
    const { via, effect, limit } = this.#step;
    const ms = this.#activeMs / this.#endedCount;
    // A claim is a permit for a limit, and a doubt after a crash for an at-most-once task.
    if (via || limit || effect === "at-most-once" || this.#thread.ms < this.#activeMs / 2) return 0;
    return ms >= prefetch.taskMsMin && ms <= prefetch.taskMsMax ? ms : 0;
  }

  /** `chance` is that of a function which was never seen to compute. */
  estimate(probability: number): ResourceEstimate {
    const { via, resources } = this.#step;
    const [prefetchMs, offThread] = [this.#prefetchMs, this.#offThreadCores];
    const threadShare = this.#threadShare(prefetchMs > 0 || this.isBrief ? prefetch.ms : lookaheadMs, probability);
    const together = Math.min(threadShare + offThread, Math.max(1, offThread));
    return {
      cores: resources?.cpus ?? Math.max(together, this.isMemoryKnown ? 0 : (this.#learned?.cores ?? 0)),
      // A slot's pool has four threads, but a slot for each core is sure to have one free.
      threadShare: Math.min(1, threadShare + (via ? 0 : offThread / 2)),
      bytes: this.#bytes,
      isHeavy: !via && this.#threadShare(lookaheadMs, probability) > 0.2,
      isGuess: !this.isMeasured && !this.#learned && !this.#blocksThread,
      prefetchMs,
      isBrief: this.isBrief,
    };
  }

  #threadShare(aheadMs: number, probability: number): number {
    if (this.isMeasured) return this.#thread.fractionOf(this.#activeMs) * this.#dutyCycle(aheadMs);
    if (this.#step.via || !this.#runsTaskCode) return 0.01;
    if (this.#blocksThread) return 1;
    // A computation may be far longer this time, so only waiting is believed.
    return this.#learned ? (this.#learned.thread < 0.01 ? 0.01 : 1) : probability;
  }

  /** Other steps only check a value or ask a condition. */
  get #runsTaskCode(): boolean {
    return ["task", "map", "scan"].includes(this.#step.verb);
  }

  /** The cores that it keeps busy in the thread pool and in other processes. */
  get #offThreadCores(): number {
    const dutyCycle = this.#dutyCycle(this.#step.via ? lookaheadMs : poolLookaheadMs);
    const measured = this.#activeMs > 0 ? this.#offThread.fractionOf(this.#activeMs) * dutyCycle : 0;
    const tickMs = cpuTickMs[this.#step.via === "command" ? "command" : "function"];
    const unmeasured = this.#worksOffThread && !this.isMemoryKnown ? Math.min(1, tickMs / this.#watchedMs!) : 0;
    return Math.max(measured, unmeasured);
  }

  get #bytes(): number {
    const measured = this.isMemoryKnown
      ? this.#memory.knownBytes
      : Math.max(this.#memory.peakBytes, this.#learned?.bytes ?? 0);
    return Math.max(measured, this.#step.resources?.memoryBytes ?? 0);
  }

  /** The memory to set aside for each, when `count` are in flight and each takes `cores`. */
  reservedBytesEach(count: number, cores: number): number {
    const { via, resources } = this.#step;
    if (this.isMemoryKnown || resources?.memoryBytes || via === "http" || !this.#runsTaskCode) return this.#bytes;
    return Math.max(this.#bytes, this.#memory.guessBytes(count, cores > 0.2, !!this.#learned));
  }

  /** The part of a claim's life in which the task runs. */
  #dutyCycle(aheadMs: number): number {
    return this.#activeMs / (this.#activeMs + this.#endedCount * aheadMs);
  }
}
