// Each ablation patches the built engine to turn one optimization off, or to slow its disk, so that the product needs
// no such switches. flyball.mjs applies the ablation that its trial names.
import { JobClaimer } from "../../dist/runs/dispatcher/job-claimer.js";
import { WorkerHandle } from "../../dist/worker/parent/worker-handle.js";
import { Navigator } from "../../dist/runs/navigator/navigator.js";
import { Database } from "../../dist/store/sqlite/database.js";

function wrap({ prototype }, method, around) {
  const inner = prototype[method];
  if (!inner) throw new Error(`${prototype.constructor.name} has no method ${method} to patch`);
  prototype[method] = function (...args) {
    return around.call(this, (...changed) => inner.apply(this, changed), ...args);
  };
}

/** An ablation may return options for `open`. */
export const ablations = {
  "the cache of live runs": () =>
    wrap(Navigator, "recordCommit", function (recordCommit) {
      recordCommit();
      const shards = [...this.shards];
      this.setShards([]);
      this.setShards(shards);
    }),
  "the run's data in its start event": () =>
    wrap(Navigator, "navigate", (navigate, events, ...rest) =>
      navigate(
        events.map((event) => (event.type === "start" ? { ...event, type: "wake" } : event)),
        ...rest,
      ),
    ),
  "stepping in the commit that ends a task": () =>
    wrap(Navigator, "navigate", async (navigate, events, finished, ...rest) => ({
      ...(await navigate(events, [], ...rest)),
      unhandled: finished,
    })),
  "claiming in the commit that stores a job": () =>
    wrap(JobClaimer, "chooseClaims", (choose, changes, ...rest) => choose({ ...changes, jobs: [] }, ...rest)),
  "reporting brief tasks together": () =>
    wrap(WorkerHandle, "start", (start, works) => start(works.map(([work]) => [work, false]))),
  "sharing a commit among tasks": () => ({ maxInFlight: 1 }),
  "a quick disk": () => {
    for (const method of ["write", "flush"]) {
      wrap(Database, method, (inner, body) => {
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2);
        return inner(body);
      });
    }
  },
};
