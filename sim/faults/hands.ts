import { Fetcher } from "../../src/runs/dispatcher/fetcher.ts";
import { isHaltedBy } from "../../src/runs/dispatcher/task-queues.ts";
import { hasResultToUndo, timeoutOutcome } from "../../src/worker/child/attempt.ts";
import { invoke } from "../../src/worker/child/invoke.ts";
import type { FinishedAttempt } from "../../src/runs/navigator/inbox.ts";
import type { Hands } from "../../src/runs/batcher.ts";
import type { Changes, Claim, StopRequest, QueueHead } from "../../src/store/batch.ts";
import type { Job } from "../../src/store/records.ts";
import { digest } from "../../src/values/names.ts";
import { decodeJobBody, emptyResult, type AttemptResult } from "../../src/workflow/attempt.ts";
import type { Stage } from "./stage.ts";

interface Held {
  job: Job;
  result?: AttemptResult;
  endsAt: number;
}

/** Stands for a dispatcher and its slots. It runs the real functions, and lets the dice say when they end. */
export class SimulatedHands implements Hands {
  slots = 0;
  readonly #stage: Stage;
  readonly #fetcher: Fetcher;
  #held: Held[] = [];
  #finished: FinishedAttempt[] = [];

  constructor(stage: Stage) {
    this.#stage = stage;
    this.#fetcher = new Fetcher(stage.store.runs);
  }

  /** When it next has something to report. */
  get dueAt(): number {
    return this.#finished.length > 0 ? 0 : Math.min(...this.#held.map(({ endsAt }) => endsAt));
  }

  takeFinished(): { finished: FinishedAttempt[]; logs: [] } {
    this.#end((held) => held.endsAt <= this.#stage.now && held.result);
    return { finished: this.#finished.splice(0), logs: [] };
  }

  servesQueue(): boolean {
    return true;
  }

  chooseClaims({ jobs, stopRequests }: Changes, heads: readonly QueueHead[]): Claim[] {
    const { dice } = this.#stage;
    let room = 4 * this.slots - this.#held.length;
    for (const job of jobs)
      job.claimed = !job.limit && !stopRequests.some(({ run }) => run === job.run) && dice.chance(0.7) && room-- > 0;
    return heads.slice(0, Math.max(0, room)).map(({ queueId, isLimited }) => ({ queueId, isLimited, count: dice.between(1, 3) }));
  }

  acceptJobs(jobs: readonly Job[], stopRequests: readonly StopRequest[]): void {
    for (const job of jobs)
      this.#held.push({ job, endsAt: this.#stage.now + this.#stage.dice.pick([0, 0, 30, 400, 2000]) });
    this.#end(({ job, result }) => {
      const { spec } = decodeJobBody(job.body);
      const halt = stopRequests.find((one) => isHaltedBy(one, { job, spec }));
      if (halt && !result) return emptyResult({ kind: "returned" });
      // A cancel waits for the result of a task with an undo, but not for ever.
      const awaited = hasResultToUndo({ ...this.#stage.lanes.get(job.queueId)!, spec }) && this.#stage.dice.chance(0.7);
      return halt?.abort && !awaited && emptyResult({ kind: "lost", reason: "the run was cancelled" });
    });
  }

  /** Begins the tasks that it has just taken. */
  async begin(): Promise<void> {
    for (const held of this.#held.filter(({ result }) => !result)) {
      const { job } = held;
      const { spec, args } = decodeJobBody(await this.#fetcher.fetchBody({ job, ...decodeJobBody(job.body) }));
      const { step, code } = this.#stage.lanes.get(job.queueId)!;
      this.#stage.judge.begins(job, spec);
      const idempotencyKey = digest(spec.runId, job.step, job.part, spec.round ?? 0);
      const ctx = { runId: spec.runId, attempt: spec.attempt, idempotencyKey, job };
      // A timeout inside `when` would rightly give the fallback where the sequential program skips the task.
      const mayTimeOut = spec.mode ? spec.mode === "undo" : !(step.when && step.fallback && !step.undo);
      const timesOut = mayTimeOut && this.#stage.mishap("timeout", 0.12);
      // An attempt that times out may or may not have got as far as its effect.
      if (!timesOut || this.#stage.dice.chance(0.6)) {
        held.result = {
          ...(await invoke({ step, code, part: job.part, spec, args }, ctx as never, code.fn!)),
          ms: 1,
        };
        if (spec.mode === undefined || spec.mode === "undo") this.#stage.judge.ended(job, spec, held.result);
      }
      if (timesOut) held.result = emptyResult(timeoutOutcome(1000));
    }
  }

  /** With fewer slots, what may be repeated is killed and the rest drains. */
  resize(slots: number): void {
    const killable = ({ job }: Held): boolean =>
      ["none", "idempotent"].includes(this.#stage.lanes.get(job.queueId)!.step.effect);
    if (slots < this.slots)
      this.#end((held) => killable(held) && emptyResult({ kind: "lost", reason: "its slot was given another role" }));
    this.slots = slots;
  }

  #end(resultFor: (held: Held) => AttemptResult | false | undefined): void {
    this.#held = this.#held.filter((held) => {
      const result = resultFor(held);
      const { job } = held;
      if (result) this.#finished.push({ job, step: job.step, part: job.part, ...decodeJobBody(job.body), result });
      return !result;
    });
  }
}
