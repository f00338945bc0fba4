import { types } from "node:util";
import type { TaskUsage } from "../../worker/protocol.ts";
import type { StepCode } from "../../workflow/definition.ts";
import type { Step } from "../../workflow/graph.ts";
import type { CostSample } from "../transport/protocol.ts";
import type { TaskGroup } from "./state.ts";

/** A task that has waited must end at once this often before it is taken not to. */
const quickEndsToReset = 50;
/** Of a first call, which also compiles and loads, and of a wait that others drew out. */
const outlierWeight = 0.05;

/** How one step behaves in this processor, and what it has cost since the last report. */
export class StepStats {
  readonly #step: Step;
  readonly #index: number;
  #recentMs = Infinity;
  #quickEndsNeeded = 0;
  /** Its first call is admitted although it has not been seen to wait. */
  readonly #isAsync: boolean;
  #calls = 0;
  #isFirstCall = true;
  #idleMs = 0;
  #offThreadMs = 0;
  #sample: CostSample | undefined;

  constructor(step: Step, index: number, { fn }: StepCode) {
    this.#step = step;
    this.#index = index;
    this.#isAsync = types.isAsyncFunction(fn);
    if (step.via) this.recordWait();
  }

  get tendsToWait(): boolean {
    return this.#quickEndsNeeded > 0;
  }

  /** It may call a service or take more than its processor, so the owner must admit each attempt. */
  get needsGrant(): boolean {
    return this.tendsToWait || (this.#isAsync && this.#calls === 0) || !!this.#step.limit || !!this.#step.resources;
  }

  /** Whether it can be relied on to. One with a timeout cannot, and the node must be able to see it block. */
  endsWithin(ms: number): boolean {
    return this.#recentMs < ms && !this.needsGrant && !this.#step.timeoutMs;
  }

  /** How much of the processor it holds while it waits, through other threads and processes. */
  get cores(): number {
    const { resources, via } = this.#step;
    const unmeasured = via === "command" ? 1 : 0;
    return Math.min(1, resources?.cpus ?? (this.#idleMs > 0 ? this.#offThreadMs / this.#idleMs : unmeasured));
  }

  /** An attempt is still running, with nothing left to do on the thread, or its service has refused it. */
  recordWait(): void {
    this.#quickEndsNeeded = quickEndsToReset;
  }

  recordDuration(ms: number): void {
    if (this.#quickEndsNeeded > 0) this.#quickEndsNeeded--;
    // The first call also compiles, so the second replaces it.
    this.#recentMs = ms + (++this.#calls > 2 ? 0.75 * (this.#recentMs - ms) : 0);
  }

  recordUsage({ activeMs, threadMs, offThreadMs }: TaskUsage): void {
    if (offThreadMs === undefined && this.#idleMs === 0) return;
    const idleMs = Math.max(0, activeMs - threadMs);
    const decay = Math.exp(-idleMs / 1000);
    // The system counts in ticks of 10 ms, so a command starts with a tick or two against it.
    if (this.#idleMs === 0) this.#idleMs = this.#offThreadMs = this.#step.via === "command" ? 20 : 0;
    this.#idleMs = decay * this.#idleMs + idleMs;
    this.#offThreadMs = decay * this.#offThreadMs + (offThreadMs ?? 0);
  }

  recordCost({ timeMs, waitMs, wasDelayed }: TaskGroup, bytes: number): void {
    const sample = (this.#sample ??= {
      step: this.#index,
      count: 0,
      weight: 0,
      timeMs: 0,
      waitWeight: 0,
      waitMs: 0,
      bytes: 0,
    });
    const weight = this.#isFirstCall ? outlierWeight : 1;
    const waitWeight = wasDelayed ? outlierWeight * weight : weight;
    this.#isFirstCall = false;
    sample.count++;
    sample.weight += weight;
    sample.timeMs += weight * timeMs;
    sample.waitWeight += waitWeight;
    sample.waitMs += waitWeight * waitMs;
    sample.bytes += bytes;
  }

  takeSample(): CostSample | undefined {
    const sample = this.#sample;
    this.#sample = undefined;
    return sample;
  }
}
