// The workflows that the sections of `npm run bench:blocks` run.
import { writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { workflow } from "flyball";

const next = ({ n }) => n + 1;

/** Counts from 0 to its input, with one task in each iteration. */
const counter = (name, keep) =>
  workflow(name, (flow, end) =>
    flow
      .loop("count", { n: 0, end }, (flow, state) => ({ n: flow.task("next", { n: state.get("n") }, next), end }), {
        until: ({ n, end }) => n === end,
        keep,
      })
      .get("n"),
  );
export const all = counter("all");
export const kept = counter("kept", 100);

/**
 * Counts for ever. From the iteration `age` on, every `span` iterations, the first attempt hangs, so that the benchmark
 * can kill the node there. The task writes the time to a file when it hangs, and when it runs again.
 */
export const aging = workflow("aging", (flow, input) =>
  flow.loop("count", 0, (flow, n) =>
    flow.task("next", { n, input }, ({ n, input: { age, span, path } }, { attempt }) => {
      if (n < age || (n - age) % span !== 0) return n + 1;
      writeFileSync(`${path}-${n}-${attempt}`, String(Date.now()));
      return attempt === 1 ? new Promise(() => {}) : n + 1;
    }),
  ),
);

const stages = [0, 1, 2];
const straggle = (stage) => async (n) => (await sleep(n === stage * 4 ? 2000 : 10), n);
const list = (flow, length) => flow.task("list", { length }, ({ length }) => Array.from({ length }, (_, n) => n));

const withEach = (name, work) =>
  workflow(name, (flow, length) =>
    flow.each("items", list(flow, length), (flow, item) =>
      stages.reduce((n, stage) => flow.task(`stage${stage}`, { n }, ({ n }) => work(stage)(n)), item),
    ),
  );
const withMaps = (name, work) =>
  workflow(name, (flow, length) =>
    stages.reduce((items, stage) => flow.map(`stage${stage}`, items, {}, (n) => work(stage)(n)), list(flow, length)),
  );

export const slowEach = withEach("slow-each", straggle);
export const slowMaps = withMaps("slow-maps", straggle);
export const each = withEach("each", () => (n) => n + 1);
export const maps = withMaps("maps", () => (n) => n + 1);

/** Iterates for ever with no task, so that it grows old quickly. Each iteration holds a block of its own. */
export const spinning = workflow("spinning", (flow) =>
  flow.loop("block", "a", (flow, state) => flow.branch("same", state, { default: () => state })),
);
/** Each of these stays unfinished: one after all its elements are done, and one while all of them wait. */
export const finished = workflow("finished", (flow, length) => {
  const items = flow.each("block", list(flow, length), (_, n) => n, { key: (n) => `key${n}` });
  return flow.signal("end", { after: [items] });
});
export const waiting = workflow("waiting", (flow, length) =>
  flow.each("block", list(flow, length), (flow, n) => flow.receive("go", { key: n, timeout: "1d" })),
);
