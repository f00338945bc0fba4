// Measures the views of a small block and of a huge one. main.ts runs this section.
import { open, type TaskStatus } from "flyball";
import { openClient } from "../../src/client/client.ts";
import { until } from "../../test/support/until.ts";
import { median } from "../median.ts";
import { formatNumber, onBothStores, report } from "../race/harness.ts";
import { flows } from "./loops.ts";

/** Each case has a workflow, its large size, and a test of whether its block has reached a size. */
const cases: [workflow: string, size: number, isReady: (block: TaskStatus, size: number) => boolean][] = [
  ["spinning", 100_000, ({ iteration = 0 }, size) => iteration >= size],
  ["finished", 100_000, ({ state }) => state === "done"],
  ["waiting", 10_000, ({ parts }, size) => parts?.waiting === size],
];

/** The median time of each view in milliseconds, and what one call adds to the heap. */
async function measure(store: string, [workflow, , isReady]: (typeof cases)[number], size: number): Promise<string> {
  const engine = await open({ workflows: [flows], store });
  const run = await engine.start(workflow, size);
  const readBlock = async (): Promise<TaskStatus> => (await run.status()).tasks.find(({ name }) => name === "block")!;
  await until(workflow, async () => isReady(await readBlock(), size), 600_000);
  await engine.close();

  const client = await openClient(store, { create: false, notice: () => {} });
  const record = await client.findRun(run.id);
  const views = {
    show: () => client.readRunReport(record),
    list: () => client.readPathStatus(record, "block", { state: workflow === "waiting" ? "waiting" : undefined }),
    one: () => client.readBlockView(record, `block[${size - 1}]`),
    ...(workflow === "finished" && { key: () => client.readBlockView(record, `block[key${size - 1}]`) }),
  };
  const findings: string[] = [];
  for (const [name, view] of Object.entries(views)) {
    const [times, bytes]: [number[], number[]] = [[], []];
    while (times.length < 11) {
      const [began, heap] = [performance.now(), process.memoryUsage().heapUsed];
      await view();
      times.push(performance.now() - began);
      bytes.push(process.memoryUsage().heapUsed - heap);
    }
    findings.push(`${name} ${formatNumber(median(times))} ms, ${formatNumber(median(bytes) / 1000)} kB`);
  }
  await client.close();
  return findings.join("; ");
}

export function views(): Promise<void> {
  return onBothStores(async (name, newStore) => {
    for (const one of cases)
      for (const size of [100, one[1]]) report(`${name}: ${one[0]}, ${size}`, await measure(newStore(), one, size));
  });
}
