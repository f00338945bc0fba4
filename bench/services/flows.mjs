// The service of this benchmark. It sums the numbers from 0, which come as fast as it takes them, or every PAUSE_MS.
import { setTimeout as sleep } from "node:timers/promises";
import { workflow } from "flyball";

const pauseMs = Number(process.env.PAUSE_MS ?? 0);

async function* source(after = -1) {
  for (let n = after + 1; ; n++) {
    if (pauseMs > 0) await sleep(pauseMs);
    yield { value: { n, text: "x".repeat(80) }, position: n };
  }
}

export default workflow("sums", { stream: { source, retain: "2s" } }, (flow, input) => {
  const size = flow.task("size", { input }, ({ input }) => input.n + input.text.length - 80);
  return flow.scan("sum", { size }, 0, (sum, { size }) => ({
    state: sum + size,
    output: { sum: sum + size, node: process.ppid },
  }));
});
