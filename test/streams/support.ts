import { setTimeout as sleep } from "node:timers/promises";

export const range = (count: number) => Array.from({ length: count }, (_, index) => index);

export async function collect(stream) {
  const results = [];
  for await (const result of stream) results.push(result);
  return results;
}

/** Each item's output, or its error's message. */
export const outcomes = async (stream) => (await collect(stream)).map(({ output, error }) => error?.message ?? output);

/** Reads a stream in the background. */
export function follow(stream) {
  const results = [];
  const done = (async () => {
    for await (const result of stream) results.push(result);
  })();
  done.catch(() => {});
  return {
    stream,
    results,
    end: () =>
      stream
        .stop()
        .then(() => done)
        .then(() => results),
  };
}

export async function* endless(gapMs = 0, input = (item: number): unknown => item) {
  for (let item = 0; ; item++) {
    if (gapMs > 0) await sleep(gapMs);
    yield input(item);
  }
}

/** The running sums of 0, 1, 2 and so on, which a scan yields if it counts each item once and in order. */
export const runningSums = (count: number) => range(count).map((item) => (item * (item + 1)) / 2);
