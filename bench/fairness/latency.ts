// Measures how long a run waits behind another tenant's backlog. The backlog's tasks take 20 ms, so a slot or a permit comes
// free at least that often, and the time from the run's start to its task's beginning bounds its wait for that slot.
import { setTimeout as sleep } from "node:timers/promises";
import { median } from "../median.ts";
import { execute, formatNumber, localPath, onBothStores, report } from "../race/harness.ts";
import { isChosen, now, withEngine, type Engine, type Load } from "./support.ts";

const backlogRuns = 100_000;
const task = { ms: 20, key: "a" };

const load = (workflow: string, options: Load["options"], input: unknown = task): Load => ({
  workflow,
  input,
  options,
});
const [large, small] = [{ tenant: "large" }, { tenant: "small" }];

const contests: Record<string, [backlog: Load, ...probes: Load[]]> = {
  "tasks that compute": [
    load("computing", large),
    load("computing", small),
    load("computing-too", small),
    load("computing", { ...large, priority: 1 }),
  ],
  "tasks that wait": [load("waiting", large), load("waiting", small), load("waiting", { ...large, priority: 1 })],
  "a shared limit": [
    load("limited", large),
    load("limited", small),
    load("limited-too", small),
    load("limited", { ...large, priority: 1 }),
  ],
  "one map, no tenant": [load("mapping", {}, [20]), load("computing", small), load("mapping", small, [20])],
  "one key of a limit": [load("keyed", {}), load("keyed", {}, { ...task, key: "b" })],
};

async function waitOf(engine: Engine, { workflow, input, options }: Load): Promise<number> {
  const run = await engine.start(workflow, input, options);
  const storedAt = now();
  const [beganAt] = [await run.result()].flat(2) as number[];
  return Math.max(0, beganAt! - storedAt);
}

function nameOf({ workflow, options }: Load, backlog: Load): string {
  if (options?.priority) return "a higher priority";
  return !options?.tenant ? "another key" : workflow === backlog.workflow ? "another tenant" : "another workflow";
}

/** Starts one probe after another until `isOver`, and returns the waits of each kind of probe. */
async function probeUntil(engine: Engine, probes: Load[], isOver: (rounds: number) => boolean): Promise<number[][]> {
  const waits = probes.map((): number[] => []);
  for (let rounds = 0; !isOver(rounds); rounds++) {
    for (const [index, probe] of probes.entries()) {
      await sleep(30 + 50 * Math.random());
      waits[index]!.push(await waitOf(engine, probe));
    }
  }
  return waits;
}

function describeWaits(waits: number[]): string {
  const slow = waits.filter((ms) => ms > 100).length;
  return `median ${formatNumber(median(waits))} ms, longest ${formatNumber(Math.max(...waits))} ms, ${slow} of ${waits.length} over 100 ms`;
}

async function measure(title: string, engine: Engine, store: string, backlog: Load, probes: Load[]): Promise<void> {
  // The first runs start the workers and measure the tasks.
  await probeUntil(engine, probes, (rounds) => rounds === 2);
  let isStored = false;
  const argument = JSON.stringify({ ...backlog, store, count: backlogRuns });
  const starting = execute(process.execPath, [localPath("../fairness/backlog.mjs"), argument]).finally(
    () => (isStored = true),
  );
  // A key is known only once its run has had its precheck, and runs with no tenant have theirs in order.
  const isKeyed = backlog.workflow === "keyed";
  const meanwhile = await probeUntil(engine, probes, () => isStored || isKeyed || Array.isArray(backlog.input));
  await starting;
  if (isKeyed) report(`${title}: the first`, `${formatNumber(await waitOf(engine, probes[0]!))} ms`);
  const afterwards = await probeUntil(engine, probes, (rounds) => rounds === 12);
  if (meanwhile[0]!.length > 0) report(`${title}: while it is started`, describeWaits(meanwhile.flat()));
  probes.forEach((probe, index) => report(`${title}: ${nameOf(probe, backlog)}`, describeWaits(afterwards[index]!)));
}

export function latency(): Promise<void> {
  return onBothStores(async (storeName, newStore) => {
    for (const [name, [backlog, ...probes]] of Object.entries(contests)) {
      const [title, store] = [`${storeName}: ${name}`, newStore()];
      if (!isChosen(title)) continue;
      await withEngine(store, async (engine, startNode) => {
        await startNode(backlog.workflow);
        await measure(title, engine, store, backlog, probes);
      });
    }
  });
}
