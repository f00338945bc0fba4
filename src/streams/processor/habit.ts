import { types } from "node:util";
import type { TaskUsage } from "../../worker/protocol.ts";
import type { Code } from "../../workflow/definition.ts";
import type { Step } from "../../workflow/graph.ts";
import type { Tally } from "../letters.ts";
import type { Job } from "./work.ts";

/** A task that has waited must end at once this often before it is taken not to. */
const promptEnds = 50;
/** Of a first call, which also compiles and loads, and of a wait that others drew out. */
const doubtfulWeight = 0.05;

/** How one step behaves in this processor, and what it has cost since the last report. */
export class Habit {
  readonly #step: Step;
  readonly #index: number;
  #recentMs = Infinity;
  #promptEndsWanted = 0;
  /** Its first call is admitted although it has not been seen to wait. */
  readonly #suspect: boolean;
  #calls = 0;
  #cold = true;
  #idleMs = 0;
  #elsewhereMs = 0;
  #tally: Tally | undefined;

  constructor(step: Step, index: number, { fn }: Code) {
    this.#step = step;
    this.#index = index;
    this.#suspect = types.isAsyncFunction(fn);
    if (step.via) this.waited();
  }

  get waits(): boolean {
    return this.#promptEndsWanted > 0;
  }

  /** It may call a service or take more than its processor, so the owner must admit each attempt. */
  get asks(): boolean {
    return this.waits || (this.#suspect && this.#calls === 0) || !!this.#step.limit || !!this.#step.resources;
  }

  /** Whether it can be relied on to. One with a timeout cannot, and the node must be able to see it block. */
  endsWithin(ms: number): boolean {
    return this.#recentMs < ms && !this.asks && !this.#step.timeoutMs;
  }

  /** How much of the processor it holds while it waits, through other threads and processes. */
  get cores(): number {
    const { resources, via } = this.#step;
    const unmeasured = via === "command" ? 1 : 0;
    return Math.min(1, resources?.cpus ?? (this.#idleMs > 0 ? this.#elsewhereMs / this.#idleMs : unmeasured));
  }

  /** An attempt is still running, with nothing left to do on the thread, or its service has refused it. */
  waited(): void {
    this.#promptEndsWanted = promptEnds;
  }

  ended(ms: number): void {
    if (this.#promptEndsWanted > 0) this.#promptEndsWanted--;
    // The first call also compiles, so the second replaces it.
    this.#recentMs = ms + (++this.#calls > 2 ? 0.75 * (this.#recentMs - ms) : 0);
  }

  used({ activeMs, threadMs, offThreadMs: elsewhereMs }: TaskUsage): void {
    if (elsewhereMs === undefined && this.#idleMs === 0) return;
    const idleMs = Math.max(0, activeMs - threadMs);
    const kept = Math.exp(-idleMs / 1000);
    // The system counts in ticks of 10 ms, so a command starts with a tick or two against it.
    if (this.#idleMs === 0) this.#idleMs = this.#elsewhereMs = this.#step.via === "command" ? 20 : 0;
    this.#idleMs = kept * this.#idleMs + idleMs;
    this.#elsewhereMs = kept * this.#elsewhereMs + (elsewhereMs ?? 0);
  }

  yielded({ timeMs, waitMs, disturbed }: Job, bytes: number): void {
    const tally = (this.#tally ??= {
      step: this.#index,
      count: 0,
      weight: 0,
      timeMs: 0,
      waitWeight: 0,
      waitMs: 0,
      bytes: 0,
    });
    const weight = this.#cold ? doubtfulWeight : 1;
    const waitWeight = disturbed ? doubtfulWeight * weight : weight;
    this.#cold = false;
    tally.count++;
    tally.weight += weight;
    tally.timeMs += weight * timeMs;
    tally.waitWeight += waitWeight;
    tally.waitMs += waitWeight * waitMs;
    tally.bytes += bytes;
  }

  take(): Tally | undefined {
    const tally = this.#tally;
    this.#tally = undefined;
    return tally;
  }
}
