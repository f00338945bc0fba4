// The workflows that the sections of `npm run bench:fairness` run. Each task returns the times at which it began and ended.
import { setTimeout as sleep } from "node:timers/promises";
import { workflow } from "flyball";

const now = () => performance.timeOrigin + performance.now();

function compute({ ms }) {
  const began = now();
  while (now() < began + ms);
  return [began, now()];
}

async function wait({ ms }) {
  const began = now();
  await sleep(ms);
  return [began, now()];
}

const oneTask = (name, fn, options) =>
  workflow(name, (flow, input) => flow.task("t", { ms: input.get("ms"), key: input.get("key") }, fn, options));

export const computing = oneTask("computing", compute);
export const computingToo = oneTask("computing-too", compute);
export const waiting = oneTask("waiting", wait);
export const limited = oneTask("limited", wait, { limit: { name: "api", concurrency: 10 } });
export const limitedToo = oneTask("limited-too", wait, { limit: { name: "api", concurrency: 10 } });
export const keyed = oneTask("keyed", compute, { limit: { name: "host", concurrency: 4, key: ({ key }) => key } });
export const mapping = workflow("mapping", (flow, list) => flow.map("t", list, {}, (ms) => compute({ ms })));
