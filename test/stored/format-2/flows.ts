// The workflows of the stores in this folder. Each result says whether the version that wrote the store made it.
import { workflow } from "flyball";
import { z } from "zod";

const era = process.env.WRITING_STORE ? "old" : "new";
const now = () => era;
/** It never ends for the version that writes the store. */
const held = () => (era === "old" ? new Promise(() => {}) : era);
/** A stack would hold this file's path. */
const fails = () => (era === "old" ? Promise.reject(Object.assign(new RangeError("not yet"), { stack: "" })) : era);

/** A task that is stored, and then whatever `next` adds after it. */
const twoSteps = (name, next) =>
  workflow(name, (flow) => {
    const first = flow.task("first", {}, now);
    return [first, next(flow, { after: [first] })];
  });

export const finished = workflow("finished", { input: z.object({ at: z.date() }) }, (flow, input) =>
  flow.task("kinds", { input }, ({ input }, ctx) => {
    ctx.log("a line");
    return { era, ...input, big: 2n ** 70n, map: new Map([[1, new Set([-0])]]), floats: new Float32Array([1.5]) };
  }),
);
export const failed = twoSteps("failed", (flow, after) => flow.task("second", {}, fails, after));
export const retrying = twoSteps("retrying", (flow, after) =>
  flow.task("second", {}, fails, { ...after, retries: { count: 1, delay: "1h" } }),
);
export const queued = twoSteps("queued", (flow, after) => flow.task("second", {}, now, { ...after, on: "later" }));
export const paying = twoSteps("paying", (flow, after) =>
  flow.task("second", {}, held, { ...after, effect: "at-most-once" }),
);
export const sleeping = twoSteps("sleeping", (flow, after) =>
  flow.task("second", {}, now, { after: [flow.sleep("week", "7d", after)] }),
);
export const waiting = twoSteps("waiting", (flow, after) => flow.signal("go", { ...after, schema: z.string() }));

/** Its argument is too large to travel in the queue. */
export const running = workflow("running", (flow) => {
  const large = flow.task("first", {}, () => era.padEnd(2100));
  return flow.task("second", { large }, async ({ large }) => [large.trim(), await held()]);
});
export const parent = twoSteps("parent", (flow, after) => flow.call("child", running, undefined, after));

export const mapping = workflow("mapping", (flow, list) =>
  flow.map("each", list, {}, async (n) => `${n} ${await (n < 3 ? era : held())}`, {
    limit: { name: "two", concurrency: 2 },
  }),
);

export const sums = workflow("sums", (flow, input) => {
  const n = flow.task("n", { input }, async ({ input }) => (await (input < 3 || held()), input));
  return flow.scan("sum", { n }, 0n, (sum, { n }) => ({ state: sum + BigInt(n), output: `${sum + BigInt(n)} ${era}` }));
});
