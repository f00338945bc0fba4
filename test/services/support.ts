import { until } from "../support/until.ts";

/**
 * A source that follows a queue. The queue holds the numbers from 0, as many as the file "length" says, and the position
 * of each is the number itself. Each call is noted with its position and its process.
 */
export const queueSource = `
  const length = () => Number(fs.existsSync(here + "/length") && fs.readFileSync(here + "/length", "utf8"));
  async function* queue(after, ctx) {
    note("source", after ?? "start", process.pid);
    for (let n = (after ?? -1) + 1; !ctx.signal.aborted; )
      if (n < length()) yield { value: n, position: n++ };
      else await sleep(10);
  }`;

/** The service "sums", which yields the running sum. The number 20 waits until the test releases it. */
export const sumsService = (options = "") => `${queueSource}
  export default workflow("sums", { stream: { source: queue, ${options} } }, (flow, input) => {
    const n = flow.task("n", { input }, async ({ input }, ctx) => {
      note("key", input, ctx.runId, ctx.idempotencyKey);
      if (input === 20) note("held", process.pid), await gate("20");
      return input;
    });
    return flow.scan("sum", { n }, 0, (sum, { n }) => ({ state: sum + n, output: sum + n }));
  });`;

export const fill = (user, length: number) => user.write("length", String(length));

export const pidOf = (line: string) => Number(line.split(" ").at(-1));

/** The first `count` results that `engine.results` yields. */
export async function take(results, count: number) {
  const taken = [];
  for await (const result of results) if (taken.push(result) === count) break;
  return taken;
}

export const outputs = async (engine, id: string, count: number, options = {}) =>
  (await take(engine.results(id, options), count)).map(({ output }) => output);

export const statusWhen = (engine, id: string, what: string, condition) =>
  until(what, async () => {
    const status = await engine.services.get(id);
    return condition(status) && status;
  });
