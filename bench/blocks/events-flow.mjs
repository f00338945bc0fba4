// The workflow of events.ts. Its task emits the time at a steady rate, as a model emits tokens.
import { setTimeout as sleep } from "node:timers/promises";
import { workflow } from "flyball";

/** All processes of a machine share this clock, which is in milliseconds. */
export const clock = () => Number(process.hrtime.bigint()) / 1e6;

export const talker = workflow("talker", (flow, input) =>
  flow.task("talk", { input }, async ({ input: { startAt, count, gapMs } }, ctx) => {
    for (let index = 0; index < count; index++) {
      await sleep(Math.max(0, startAt + index * gapMs - clock()));
      // The time is the planned one, so a task that Flyball has kept waiting counts as latency too.
      ctx.emit("token", { at: startAt + index * gapMs, text: "a few words" });
    }
  }),
);
