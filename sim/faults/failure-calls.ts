// Checks the calls of a workflow's `onFailure` against the ends of runs that the simulated user sees.
import assert from "node:assert/strict";
import type { FailureHandler } from "../../src/index.ts";
import type { RunRecord } from "../../src/store/records.ts";

export class FailureCalls {
  /** By the run's id: the failed task that each call was told about, by the call's idempotency key. Doubts are left out. */
  readonly #calls = new Map<string, Map<string, string>>();
  readonly #endCounts = new Map<string, number>();

  readonly onFailure: FailureHandler = ({ runId, error }, { idempotencyKey, attempt }) => {
    if (!this.#calls.has(runId)) this.#calls.set(runId, new Map());
    if (error.name !== "InDoubt") this.#calls.get(runId)!.set(idempotencyKey, error.task);
    if (attempt === 1) throw new Error("onFailure fails on purpose");
  };

  /** The user sees each end of a run at least once, since the run goes on only after the user's retry. */
  checkEnded({ id, state, stopReason: { error, onFailureError } }: RunRecord): void {
    const tasks = [...(this.#calls.get(id)?.values() ?? [])];
    this.#endCounts.set(id, (this.#endCounts.get(id) ?? 0) + 1);
    assert(tasks.length <= this.#endCounts.get(id)!, `onFailure was called twice for one failure of ${id}`);
    if (state === "failed" && !onFailureError && error!.name !== "InDoubt")
      assert.equal(tasks.at(-1), error!.task, `onFailure was not called for the failure of ${id}`);
  }
}
