import type { Usage } from "../execute/slot/wire.ts";
import type { Step } from "../workflow/graph.ts";

const MiB = 2 ** 20;
/** A core is kept supplied with this much work, which hides the time that a commit takes. */
const horizonMs = 20;
/** The pool needs more: each of its steps waits for a thread that has to win a core from it. */
const poolHorizonMs = 100;
/** A commit for each short computation would take a sixth of two cores, so more of them are kept in stock. */
export const stock = { ms: 140, taskMsLeast: 1, taskMsMost: 100 };
/** What a task that has never ended is taken to need. It fades once one has run for `graceMs` without needing it. */
const unknown = { bytes: 512 * MiB, firstBytes: 64 * MiB, graceMs: 1000 };
/** The system counts the time of other threads and processes in ticks, so a look this short may find none. */
const blindMs = { command: 25, function: 8 };
/** From here on the largest recent task is the measure. Below, a heap that happens to grow would set it. */
const largeBytes = 64 * MiB;
const endsRemembered = 32;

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
  bytes: number;
}

/** The CPU and memory that one task of a kind takes while it is in flight. */
export class Appetite {
  known: KnownAppetite | undefined;
  readonly #step: Step;
  readonly #thread = new Share();
  readonly #elsewhere = new Share();
  #activeMs = 0;
  #ended = 0;
  #at = -Infinity;
  /** For how long tasks were watched, while none has ended. */
  #watchedMs: number | undefined = 0;
  #delegates: boolean;
  #bytes = { mean: 0, most: 0, mostBefore: 0, ends: 0 };

  constructor(step: Step) {
    this.#step = step;
    this.#delegates = step.via === "command";
  }

  /** `saturated`: the machine has no idle core. */
  used(usage: Usage, now: number, saturated: boolean): void {
    const { activeMs, threadMs, ended, elsewhereMs, bytes = 0, mostBytes = 0 } = usage;
    const elapsedMs = Math.min(now - this.#at, activeMs);
    // A task that computes and then waits is to be seen whole.
    const memoryMs = this.#watchedMs ?? this.#activeMs / this.#ended;
    const kept = usage.misjudged ? 0 : Math.exp(-elapsedMs / Math.max(300, Math.min(memoryMs || 0, 60_000)));
    this.#at = now;
    this.#activeMs = this.#activeMs * kept + activeMs;
    this.#ended = this.#ended * kept + (usage.misjudged ? 0 : ended);
    this.#thread.ms = this.#thread.ms * kept + threadMs;
    this.#elsewhere.ms = this.#elsewhere.ms * kept + (elsewhereMs ?? 0);
    // Tasks that hardly touch the thread are cheaper in large batches, and there is little work in them to hoard.
    this.#thread.press(!!usage.crowded && this.#thread.ms > this.#ended, elapsedMs);
    this.#elsewhere.press(saturated, elapsedMs);
    this.#delegates ||= elsewhereMs !== undefined;
    if (this.#watchedMs !== undefined) this.#watchedMs = ended > 0 ? undefined : this.#watchedMs + elapsedMs;

    const seen = this.#bytes;
    if (ended > 0) seen.mean += (bytes / ended - seen.mean) * Math.min(1, ended / 8);
    if ((seen.ends += ended) >= endsRemembered) [seen.mostBefore, seen.most, seen.ends] = [seen.most, 0, 0];
    seen.most = Math.max(seen.most, mostBytes);
  }

  /** One was killed as if for want of memory, so they take more than was seen. */
  starved(): void {
    this.#bytes.most = Math.max(this.#bytes.most, 4 * largeBytes);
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
  get stockedMs(): number {
    const { via, effect, limit } = this.#step;
    const ms = this.#activeMs / this.#ended;
    // A claim is a permit for a limit, and a doubt after a crash for an at-most-once task.
    if (via || limit || effect === "at-most-once" || this.#thread.ms < this.#activeMs / 2) return 0;
    return ms >= stock.taskMsLeast && ms <= stock.taskMsMost ? ms : 0;
  }

  /** It holds the thread for long enough to delay tasks that wait. */
  get heavy(): boolean {
    return !this.#step.via && this.#threadWith(horizonMs) > 0.2;
  }

  /** Its share of a slot's thread. Until it is measured, a function is taken to compute. */
  get thread(): number {
    return this.#threadWith(this.stockedMs > 0 ? stock.ms : horizonMs);
  }

  #threadWith(aheadMs: number): number {
    const { via, verb } = this.#step;
    if (this.#activeMs > 0) return this.#thread.of(this.#activeMs) * this.#duty(aheadMs);
    return !via && (verb === "task" || verb === "map" || verb === "scan") ? 1 : 0.01;
  }

  /** The cores that it keeps busy in the thread pool and in other processes. */
  get elsewhere(): number {
    const duty = this.#duty(this.#step.via ? horizonMs : poolHorizonMs);
    const measured = this.#activeMs > 0 ? this.#elsewhere.of(this.#activeMs) * duty : 0;
    const tickMs = blindMs[this.#step.via === "command" ? "command" : "function"];
    const unseen = this.#delegates && !this.proven ? Math.min(1, tickMs / this.#watchedMs!) : 0;
    return Math.max(measured, unseen);
  }

  get cores(): number {
    const { thread, elsewhere } = this;
    const together = Math.min(thread + elsewhere, Math.max(1, elsewhere));
    return this.#step.resources?.cpus ?? Math.max(together, this.proven ? 0 : (this.known?.cores ?? 0));
  }

  /** The memory that it was seen or said to take. */
  get bytes(): number {
    const { mean, most, mostBefore } = this.#bytes;
    const largest = Math.max(most, mostBefore);
    const seen = !this.proven ? Math.max(largest, this.known?.bytes ?? 0) : largest >= largeBytes ? largest : mean;
    return Math.max(seen, this.#step.resources?.memoryBytes ?? 0);
  }

  /** The memory to set aside for each, when `count` are in flight. */
  reserve(count: number): number {
    const { via, resources } = this.#step;
    if (this.proven || this.known || resources?.memoryBytes || via === "http") return this.bytes;
    const doubt = Math.min(1, (unknown.graceMs / this.#watchedMs!) ** 2);
    return Math.max(this.bytes, doubt * (count > 1 ? unknown.bytes : unknown.firstBytes));
  }

  /** The part of a claim's life in which the task runs. */
  #duty(aheadMs: number): number {
    return this.#activeMs / (this.#activeMs + this.#ended * aheadMs);
  }
}
