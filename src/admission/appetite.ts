import type { TaskUsage } from "../worker/protocol.ts";
import type { Step } from "../workflow/graph.ts";
import { Memory } from "./memory.ts";
import type { Shape } from "./valve.ts";

/** A core is kept supplied with this much work, which hides the time that a commit takes. */
const horizonMs = 20;
/** The pool needs more: each of its steps waits for a thread that has to win a core from it. */
const poolHorizonMs = 100;
/**
 * A commit for each short computation would take a sixth of two cores, so more of them are kept in stock. So are tasks
 * of microseconds, which are cheapest if they are claimed as they are stored.
 */
export const stock = { ms: 140, taskMsLeast: 1, taskMsMost: 100 };
/** The system counts the time of other threads and processes in ticks, so a look this short may find none. */
const blindMs = { command: 25, function: 8 };

/** A share of a core, as measured and as it would be with a core to spare. */
class Share {
  ms = 0;
  #inflation = 1;

  /**
   * Tasks that wait for a core look like tasks that wait for a service, and admitting more would make them look more
   * so. While the cores are full the measure is only a floor, so the estimate is raised until they are not.
   */
  press(crowded: boolean, elapsedMs: number): void {
    const factor = (crowded ? 1.1 : 1 / 1.3) ** (elapsedMs / 100);
    this.#inflation = Math.max(1, Math.min(4, this.#inflation * factor));
  }

  of(activeMs: number): number {
    const measured = this.ms / activeMs;
    return Math.min(measured * this.#inflation, Math.max(1, measured));
  }
}

/** What an earlier run found. It holds until a task of this run has ended. */
export interface KnownAppetite {
  cores: number;
  thread: number;
  bytes: number;
}

/** The CPU and memory that one task of a kind takes while it is in flight. */
export class Appetite {
  readonly #known: KnownAppetite | undefined;
  readonly #step: Step;
  readonly #thread = new Share();
  readonly #elsewhere = new Share();
  #activeMs = 0;
  #ended = 0;
  #at = -Infinity;
  /** For how long tasks were watched, while none has ended. */
  #watchedMs: number | undefined = 0;
  #delegates: boolean;
  #blocks = false;
  readonly #memory = new Memory();

  constructor(step: Step, known?: KnownAppetite) {
    this.#step = step;
    this.#known = known;
    this.#delegates = step.via === "command";
  }

  /** `saturated`: the machine has no idle core. */
  used(usage: TaskUsage, now: number, saturated: boolean): void {
    const { activeMs, threadMs, endedCount: ended, offThreadMs: elsewhereMs } = usage;
    const elapsedMs = Math.min(now - this.#at, activeMs);
    // A task that computes and then waits is to be seen whole.
    const memoryMs = this.#watchedMs ?? this.#activeMs / this.#ended;
    const kept = usage.wasNotBrief ? 0 : Math.exp(-elapsedMs / Math.max(300, Math.min(memoryMs || 0, 60_000)));
    this.#at = now;
    this.#activeMs = this.#activeMs * kept + activeMs;
    this.#ended = this.#ended * kept + (usage.wasNotBrief ? 0 : ended);
    this.#thread.ms = this.#thread.ms * kept + threadMs;
    this.#elsewhere.ms = this.#elsewhere.ms * kept + (elsewhereMs ?? 0);
    // Tasks that hardly touch the thread are cheaper in large batches, and there is little work in them to hoard.
    this.#thread.press(!!usage.isThreadFull && this.#thread.ms > this.#ended, elapsedMs);
    this.#elsewhere.press(saturated, elapsedMs);
    this.#delegates ||= elsewhereMs !== undefined;
    if (this.#watchedMs !== undefined) this.#watchedMs = ended > 0 ? undefined : this.#watchedMs + elapsedMs;
    this.#memory.used(usage, elapsedMs);
  }

  /** One was seen from outside, holding its slot's thread. */
  watched(ms: number, bytes: number): void {
    this.#memory.watched(ms, bytes);
    this.#blocks = true;
  }

  starved(): void {
    this.#memory.starved();
  }

  get seen(): boolean {
    return this.#activeMs > 0;
  }

  get proven(): boolean {
    return this.#watchedMs === undefined;
  }

  /** It takes microseconds. */
  get brief(): boolean {
    return !this.#step.via && this.#activeMs < 0.2 * this.#ended;
  }

  /** Its time goes to computing, so its latency says nothing of any service. */
  get computes(): boolean {
    return this.brief || this.#thread.ms + this.#elsewhere.ms > this.#activeMs / 2;
  }

  /** How long one takes if it is a short computation that may wait in stock, and otherwise 0. */
  get #stockedMs(): number {
    const { via, effect, limit } = this.#step;
    const ms = this.#activeMs / this.#ended;
    // A claim is a permit for a limit, and a doubt after a crash for an at-most-once task.
    if (via || limit || effect === "at-most-once" || this.#thread.ms < this.#activeMs / 2) return 0;
    return ms >= stock.taskMsLeast && ms <= stock.taskMsMost ? ms : 0;
  }

  /** `chance` is that of a function which was never seen to compute. */
  shape(chance: number): Shape {
    const { via, resources } = this.#step;
    const [stockedMs, elsewhere] = [this.#stockedMs, this.#elsewhereCores];
    const thread = this.#threadShare(stockedMs > 0 || this.brief ? stock.ms : horizonMs, chance);
    const together = Math.min(thread + elsewhere, Math.max(1, elsewhere));
    return {
      cores: resources?.cpus ?? Math.max(together, this.proven ? 0 : (this.#known?.cores ?? 0)),
      // A slot's pool has four threads, but a slot for each core is sure to have one free.
      thread: Math.min(1, thread + (via ? 0 : elsewhere / 2)),
      bytes: this.#bytes,
      heavy: !via && this.#threadShare(horizonMs, chance) > 0.2,
      unseen: !this.seen && !this.#known && !this.#blocks,
      stockedMs,
      brief: this.brief,
    };
  }

  #threadShare(aheadMs: number, chance: number): number {
    if (this.seen) return this.#thread.of(this.#activeMs) * this.#duty(aheadMs);
    if (this.#step.via || !this.#works) return 0.01;
    if (this.#blocks) return 1;
    // A computation may be far longer this time, so only waiting is believed.
    return this.#known ? (this.#known.thread < 0.01 ? 0.01 : 1) : chance;
  }

  /** Other steps only check a value or ask a condition. */
  get #works(): boolean {
    return ["task", "map", "scan"].includes(this.#step.verb);
  }

  /** The cores that it keeps busy in the thread pool and in other processes. */
  get #elsewhereCores(): number {
    const duty = this.#duty(this.#step.via ? horizonMs : poolHorizonMs);
    const measured = this.#activeMs > 0 ? this.#elsewhere.of(this.#activeMs) * duty : 0;
    const tickMs = blindMs[this.#step.via === "command" ? "command" : "function"];
    const unseen = this.#delegates && !this.proven ? Math.min(1, tickMs / this.#watchedMs!) : 0;
    return Math.max(measured, unseen);
  }

  get #bytes(): number {
    const seen = this.proven ? this.#memory.provenBytes : Math.max(this.#memory.seenBytes, this.#known?.bytes ?? 0);
    return Math.max(seen, this.#step.resources?.memoryBytes ?? 0);
  }

  /** The memory to set aside for each, when `count` are in flight and each takes `cores`. */
  reserve(count: number, cores: number): number {
    const { via, resources } = this.#step;
    if (this.proven || resources?.memoryBytes || via === "http" || !this.#works) return this.#bytes;
    return Math.max(this.#bytes, this.#memory.doubt(count, cores > 0.2, !!this.#known));
  }

  /** The part of a claim's life in which the task runs. */
  #duty(aheadMs: number): number {
    return this.#activeMs / (this.#activeMs + this.#ended * aheadMs);
  }
}
