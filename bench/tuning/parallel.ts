// The workload of the published experiments: a run's input is how long each of its parallel tasks takes.
import { setTimeout as sleep } from "node:timers/promises";
import { workflow, type Effect, type Handle, type Workflow } from "flyball";

function parallel(name: string, effect: Effect): Workflow<unknown, unknown> {
  return workflow(name, (flow, input) =>
    flow.map("work", input as Handle<number[]>, {}, (ms) => (ms > 0 ? sleep(ms) : undefined), { effect }),
  );
}

export const drained = parallel("drained", "at-least-once");
export const killed = parallel("killed", "idempotent");
