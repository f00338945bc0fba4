// The workflows of plans.ts. A task that blocks its thread uses no CPU, and so stands for a processor beyond the cores.
import { setTimeout as sleep } from "node:timers/promises";
import { workflow, type Handle } from "flyball";
import { block, compute } from "./graphs.ts";

export const scans = workflow("scans", (flow, input: Handle<number>) => {
  let last = flow.task("read", { input }, ({ input }) => input);
  for (let index = 0; index < 12; index++) {
    last = flow.scan(`s${index}`, { last }, 0, (count, { last }) => {
      block(400);
      return { state: count + 1, output: last };
    });
  }
  return last;
});

/** The input says for how many milliseconds each of the two tasks blocks. */
export const uneven = workflow("uneven", (flow, ms: Handle<number>) => {
  const first = flow.task("first", { ms }, ({ ms }) => (block(ms), ms));
  return flow.task("second", { first }, ({ first }) => block(first));
});

export const remote = workflow("remote", (flow, input: Handle<number>) =>
  flow.task("call", { input }, () => sleep(100), { limit: { name: "service", concurrency: 2 } }),
);

export const frames = workflow("frames", (flow, frame: Handle<{ pixels: Uint8Array; rounds: number }>) =>
  flow.task("filter", { frame }, ({ frame }) => compute(frame.pixels.length, frame.rounds)),
);
