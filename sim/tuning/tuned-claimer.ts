// Drives the real admission in a trial of a generated workload, in the way that the dispatcher does on a node with no
// settings and a new store.
import type { Grant } from "../../src/admission/task-limiter.ts";
import { Admission } from "../../src/admission/admission.ts";
import type { QueueOffer } from "../../src/admission/allocate.ts";
import { Account, Budget } from "../../src/admission/budget.ts";
import type { TaskLimiter } from "../../src/admission/task-limiter.ts";
import { nextAttempt } from "../../src/policy/retry.ts";
import { chooseForMemory } from "../../src/runs/dispatcher/memory-relief.ts";
import { isAuxiliary, needsVerdict, withVerdict } from "../../src/workflow/attempt.ts";
import type { Attempt, GroupState } from "./attempts.ts";
import { rankOf } from "./best-fixed.ts";
import { isSafeToRepeat } from "./services.ts";
import type { Claimer, Trial } from "./trial.ts";
import { destinationOf } from "./usage.ts";

/** The periods of the dispatcher's tick, of a worker's samples and of the reading of the idle cores. */
const periodMs = { tick: 50, firstSample: 5, sample: 100, saturation: 200 };
/**
 * A job of many hours has millions of ticks and samples. So their periods grow to this share of the service time (or
 * of the time so far, or of a quota's window, if that is less). A larger share is quicker, but less exact.
 */
const periodShare = 1 / 50;
/** The memory of the system and of the node itself. */
const otherBytes = 300e6;

export class TunedClaimer implements Claimer {
  readonly nextAttempt = nextAttempt;
  /** By group. */
  readonly limiters: TaskLimiter[];
  readonly bottlenecks: (string | undefined)[] = [];
  readonly #trial: Trial;
  readonly #budget: Budget;
  readonly #account = new Account<GroupState>("runs");
  readonly #timeScaleMs: number;
  #hasBacklog = false;
  #heldBytes = 0;
  #isWatchingGrowth = false;
  /** Each new period of samples has a number, so that the timer of the last one can be ignored. */
  #sampling = { serial: 0, isOn: false, seen: [] as boolean[] };
  #coreReading = { at: 0, busyMs: 0 };

  /** With `isExact`, ticks and samples always have their real periods. */
  constructor(trial: Trial, isExact: boolean) {
    const { clock, workers, workload } = trial;
    const { cores, freeBytes, memoryOptionBytes, serviceMs, groups } = workload;
    const admission = new Admission(new Map(), {
      now: () => clock.now,
      after: (ms, action) => clock.after(ms, action),
    });
    const memory = (): { totalBytes: number; freeBytes: number } => ({
      totalBytes: freeBytes + otherBytes,
      freeBytes: freeBytes - workers.usedBytes,
    });
    const caps = { slots: cores, hasFixedSlots: false, memoryBytes: memoryOptionBytes };
    this.#trial = trial;
    this.#budget = new Budget(admission, { externalCores: 0, memory, oomKills: () => workers.oomKills }, caps);
    this.#timeScaleMs = isExact ? 0 : Math.min(serviceMs, groups[0]!.services?.[0]!.quota?.windowMs ?? Infinity);
    this.limiters = trial.groups.map((state) => admission.limiter(state));
    clock.after(periodMs.tick, this.#tick);
  }

  chooseClaims(): void {
    const offers: (QueueOffer & { queue: GroupState })[] = [];
    for (const queue of this.#trial.groups) {
      const available = queue.readyCount;
      if (available > 0) offers.push({ queue, rank: rankOf(queue), available });
      this.bottlenecks[queue.id] = undefined;
    }
    const load = { slots: this.#trial.workload.cores, heldBytes: this.#heldBytes, atMostOnce: 0 };
    for (const state of this.#trial.groups) if (state.step.effect === "at-most-once") load.atMostOnce += state.inFlight;
    this.#hasBacklog = false;
    this.endClaims();
    for (const { offer, count, bottleneck } of this.#budget.allocate(this.#account, load, offers)) {
      offer.queue.claimCount = count;
      this.#budget.claim(this.#account, offer.queue, count);
      this.bottlenecks[offer.queue.id] = bottleneck;
      if (bottleneck) this.#hasBacklog = true;
    }
  }

  endClaims(): void {
    this.#budget.endClaims(this.#account);
  }

  /** Memory that grows is urgent, so the node sees it as soon as a real node would, however long the periods are. */
  onLateGrowth(): void {
    const { clock } = this.#trial;
    if (this.#isWatchingGrowth || this.#stretch(periodMs.tick) === periodMs.tick) return;
    this.#isWatchingGrowth = true;
    clock.after(periodMs.sample / 2, () => this.#sample());
    clock.after(periodMs.sample, () => {
      this.#isWatchingGrowth = false;
      this.#checkMemory();
    });
  }

  begin(attempt: Attempt): void {
    const { state, spec } = attempt;
    attempt.grant = this.#budget.begin(this.#account, state, isAuxiliary(spec));
    const { seen, isOn } = this.#sampling;
    if (isOn && seen[state.id]) return;
    this.#sampleAfter(seen[state.id] ? periodMs.sample : periodMs.firstSample);
    seen[state.id] = true;
  }

  admitCall(attempt: Attempt): void {
    const { id, services, group } = attempt.state;
    const call = { destination: destinationOf(services.indexOf(attempt.service!)), mayRepeat: isSafeToRepeat(group) };
    this.limiters[id]!.admitCall(attempt.grant as Grant, call, group.via ? attempt.advance : () => {});
  }

  onProgress(ends: readonly Attempt[]): void {
    this.#heldBytes = 0;
    for (const { id, meter } of this.#trial.groups) {
      const usage = meter.takeUsage();
      if (usage) this.limiters[id]!.recordUsage(usage);
      this.#heldBytes += meter.sampledHoldingCount * meter.bytesEach;
    }
    for (const attempt of ends) this.#end(attempt);
  }

  #end(attempt: Attempt): void {
    const trial = this.#trial;
    const { state, spec, ms } = attempt;
    let { outcome } = attempt;
    const grant = attempt.grant as Grant;
    if (!needsVerdict(outcome)) {
      this.#budget.end(this.#account, state, grant, { outcome, ms });
      return trial.finish(attempt);
    }
    if (spec.excuses) outcome = { ...outcome, overload: { ...outcome.overload, excuses: spec.excuses } };
    let isLate = false;
    this.#budget.end(this.#account, state, grant, { outcome, ms }, (isExcused) => {
      attempt.outcome = withVerdict(outcome, isExcused);
      trial.finish(attempt);
      // The verdict may come from deep inside the limiter, which must return before the next allocation.
      if (isLate) trial.clock.after(0, () => trial.wake());
    });
    isLate = true;
  }

  #stretch(realMs: number): number {
    return Math.max(realMs, periodShare * Math.min(this.#trial.clock.now, this.#timeScaleMs));
  }

  #sample(): void {
    const { clock, groups, workers } = this.#trial;
    for (const { meter } of groups) if (meter.sample(clock.now, workers.cores.progressMs)) workers.send();
  }

  #sampleAfter(delayMs: number): void {
    const { clock } = this.#trial;
    const serial = ++this.#sampling.serial;
    this.#sampling.isOn = true;
    clock.after(this.#stretch(delayMs), () => {
      if (serial !== this.#sampling.serial) return;
      this.#sample();
      if (this.#account.active.size > 0) this.#sampleAfter(Math.min(2 * delayMs, periodMs.sample));
      else this.#sampling.isOn = false;
    });
  }

  readonly #tick = (): void => {
    const { clock, workers, workload } = this.#trial;
    const tickMs = this.#stretch(periodMs.tick);
    const elapsedMs = clock.now - this.#coreReading.at;
    if (elapsedMs >= periodMs.saturation) {
      const idleCores = workload.cores - (workers.cores.busyMs - this.#coreReading.busyMs) / elapsedMs;
      this.#budget.admission.isSaturated = idleCores < Math.min(0.5, workload.cores / 12);
      this.#coreReading = { at: clock.now, busyMs: workers.cores.busyMs };
    }
    if (workers.blockedCount > 0) for (const state of this.#account.active) this.#checkBlocked(state, tickMs);
    this.#checkMemory();
    if (this.#hasBacklog) this.#trial.wake();
    clock.after(tickMs, this.#tick);
  };

  /** The node kills the worker of the waiting tasks if they have outgrown its memory. */
  #checkMemory(): void {
    this.#budget.recordHeld(this.#account, this.#heldBytes);
    const { excessBytes } = this.#budget;
    if (excessBytes <= 0) return;
    const waiting = this.#trial.groups.filter(({ group }) => group.work === "wait");
    const holder = { bytes: 0, count: 0, sentAt: 0, mayKill: true };
    for (const { meter, inFlight } of waiting) {
      holder.bytes += meter.sampledHoldingCount * meter.bytesEach;
      holder.count += inFlight;
    }
    if (chooseForMemory([holder], excessBytes).length > 0) this.#trial.workers.killWaiting("memory was short");
  }

  /** The node measures a task that blocks its worker, and takes back the tasks that are far too many for the threads. */
  #checkBlocked(state: GroupState, tickMs: number): void {
    const limiter = this.limiters[state.id]!;
    if (state.group.work === "thread" && !limiter.isMemoryKnown) limiter.recordBlocked(tickMs, state.meter.bytesEach);
    const { isHeavy, threadShare } = limiter.estimate;
    const { workers, workload } = this.#trial;
    if (isHeavy && state.inFlight * threadShare > 2 * (workload.cores + 1)) workers.recall(state);
  }
}
