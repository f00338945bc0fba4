// The jobs that `testRun` has started, and whose results the navigator has yet to get. test-runner.ts uses it.
//
// Results are handed over together and in the order of the starts, so that a test goes the same way every time. A job
// in a race is the exception. Its result is handed over when it ends, so that the first body wins and the others are
// aborted.
import type { StopRequest } from "../store/batch.ts";
import type { Job } from "../store/records.ts";
import type { Attempt, TimedResult } from "../worker/child/attempt.ts";
import { ROOT_SCOPE } from "../workflow/address.ts";
import { cancelReason, lostRaceReason } from "../workflow/attempt.ts";
import { isWorkIn } from "./memory-engine.ts";

/** How long an aborted task that has an undo may take to give its result. It must be well below a test's timeout. */
const undoWaitMs = 2000;

export interface StartedJob {
  job: Job;
  attempt: Attempt;
  result: Promise<TimedResult>;
  isRacing: boolean;
}

type EndedJob = { job: Job; result: TimedResult };

export class RunningJobs {
  readonly #started = new Map<Job, Attempt>();
  /** Each promise is for jobs whose results are handed over together. */
  readonly #groups = new Set<Promise<unknown>>();
  readonly #ended: EndedJob[] = [];

  get isEmpty(): boolean {
    return this.#started.size === 0;
  }

  add(jobs: StartedJob[]): void {
    for (const { job, attempt } of jobs) this.#started.set(job, attempt);
    const others = jobs.filter(({ isRacing }) => !isRacing);
    if (others.length > 0) this.#addGroup(others);
    for (const started of jobs) if (started.isRacing) this.#addGroup([started]);
  }

  /** Waits until there are results. There must be a job. */
  async takeEnded(): Promise<EndedJob[]> {
    if (this.#ended.length === 0) await Promise.race(this.#groups);
    const ended = this.#ended.splice(0);
    for (const { job } of ended) this.#started.delete(job);
    return ended;
  }

  stop(request: StopRequest): void {
    if (!request.abort) return;
    const reason = request.scope === ROOT_SCOPE ? cancelReason : lostRaceReason;
    for (const [job, attempt] of this.#started)
      if (isWorkIn(request, job)) attempt.stop({ kind: "lost", reason }, undoWaitMs);
  }

  #addGroup(jobs: StartedJob[]): void {
    const group: Promise<unknown> = Promise.all(jobs.map(({ result }) => result)).then((results) => {
      this.#groups.delete(group);
      jobs.forEach(({ job }, index) => this.#ended.push({ job, result: results[index]! }));
    });
    this.#groups.add(group);
  }
}
