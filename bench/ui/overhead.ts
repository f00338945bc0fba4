// Measures how much an open dashboard slows a busy engine. main.ts runs it.
import { setTimeout as sleep } from "node:timers/promises";
import { connect, type Engine } from "flyball";
import { postgresPassword, sql } from "../../test/support/servers.ts";
import { querySqlite } from "../../test/support/sqlite.ts";
import { launchChromium } from "../../test/ui/browser.ts";
import { backendsOf, processesOf, secondsUsed, usageOf, type Usage } from "./cpu.ts";
import type { TestCluster } from "./test-cluster.ts";

const pairs = Number(process.env.PAIRS ?? 22);
/** A measurement lasts one whole period of the page's updates on a busy machine. */
const windowMs = 3000;
/** The time that a page gets to connect before a measurement. */
const settleMs = 700;

const views = {
  "the list of runs": "/runs",
  "the cluster": "/cluster",
  "a map of 100,000, open": "/runs/map?task=fetch",
  "a graph of 1,000": "/runs/graph",
};
const parts = ["server", "store", "browser"] as const;

interface Dashboard {
  /** Shows or hides the tab. A hidden tab requests and draws nothing, and needs no reload when it is shown again. */
  show(open: boolean): Promise<unknown>;
  usage(): Usage[];
  close(): Promise<void>;
}

/** Each dashboard has its own server, browser and database role, so that its CPU time can be counted separately. */
async function openDashboard(cluster: TestCluster, role: string, path: string): Promise<Dashboard> {
  const postgres = cluster.store.startsWith("postgres");
  if (postgres) await sql(cluster.store, `CREATE ROLE ${role} SUPERUSER LOGIN PASSWORD '${postgresPassword}'`);
  const [ui, browser] = await Promise.all([
    cluster.ui(cluster.store.replace("//flyball:", `//${role}:`)),
    launchChromium(),
  ]);
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  await page.goto(ui.link.replace("/#", `${path}#`));
  await page.locator("tbody tr, .box").first().waitFor();
  const processes = await processesOf(browser);
  return {
    show: (open) =>
      page.evaluate(`Object.defineProperty(document, "hidden", { value: ${!open}, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"))`),
    usage: () => [[ui.process.pid!], postgres ? backendsOf(role) : [], processes].map(usageOf),
    close: () => browser.close(),
  };
}

/** Keeps the engine as busy as it can be, with runs of ten tasks that do nothing. */
async function load(engine: Engine, signal: AbortSignal): Promise<void> {
  const feed = async (): Promise<void> => {
    while (!signal.aborted)
      await (await engine.startMany("chain", Array<undefined>(100).fill(undefined))).at(-1)!.result();
  };
  await Promise.all(Array.from({ length: 16 }, feed));
}

/**
 * Returns a function that gives the number of tasks stored by a given time. The store is read after the measurements,
 * so that counting costs the engine nothing.
 */
async function progressOf(store: string): Promise<(time: number) => number> {
  const select =
    "SELECT CAST(at AS double precision) AS at, CAST(count(*) AS integer) AS count FROM flyball.tasks WHERE step > 0 GROUP BY 1 ORDER BY 1";
  const commits = (
    store.startsWith("postgres")
      ? await sql(store, select.replace("flyball", new URL(store).searchParams.get("schema")!))
      : querySqlite(store, select.replace("flyball.", ""))
  ) as { at: number; count: number }[];
  // Spread each commit's tasks evenly over the time since the previous commit.
  return (time) =>
    commits.reduce((sum, { at, count }, index) => {
      const from = commits[index - 1]?.at ?? at - 1;
      return sum + count * Math.min(1, Math.max(0, (time - from) / (at - from)));
    }, 0);
}

const mean = (values: number[]): number => values.reduce((sum, value) => sum + value) / values.length;
const percent = (share: number): string => `${(100 * share).toFixed(1)}%`;

/** Half the width of the 95% interval of the mean. The factor is Student's t, to within 2% from six values on. */
function margin(values: number[]): number {
  const [middle, freedom] = [mean(values), values.length - 1];
  const variance = values.reduce((sum, value) => sum + (value - middle) ** 2, 0) / freedom;
  return (1.96 + 2.4 / freedom + 3 / freedom ** 2) * Math.sqrt(variance / values.length);
}

/**
 * Alternately opens and closes four dashboards under a steady load. The machine's speed drifts by more than one
 * dashboard costs. So this measures four at once, in many short pairs, and divides the cost among them by CPU time.
 */
export async function overhead(cluster: TestCluster): Promise<void> {
  await cluster.node();
  const engine = await connect({ store: cluster.store });
  await engine.start("throttled", undefined, { id: "map" });
  await engine.start("slow-layers", undefined, { id: "graph" });
  const dashboards = await Promise.all(
    Object.values(views).map((path, index) => openDashboard(cluster, `viewer${index}`, path)),
  );
  const over = new AbortController();
  const loading = load(engine, over.signal);
  await sleep(2 * windowMs);

  const windows: { open: boolean; from: number; to: number; cores: number[][] }[] = [];
  for (let index = 0; index < 2 * pairs; index++) {
    // The order is open, closed, closed, open, so that a steady drift favours neither.
    const open = (index + 1) % 4 < 2;
    if (open !== windows.at(-1)?.open) await Promise.all([...dashboards.map((one) => one.show(open)), sleep(settleMs)]);
    const [before, from] = [dashboards.map((one) => one.usage()), Date.now()];
    await sleep(windowMs);
    const to = Date.now();
    const cores = dashboards.map((one, view) =>
      one.usage().map((after, part) => secondsUsed(before[view]![part]!, after) / ((to - from) / 1000)),
    );
    windows.push({ open, from, to, cores });
  }
  over.abort();
  await Promise.all([loading.then(() => engine.close()), ...dashboards.map((one) => one.close())]);

  const doneBy = await progressOf(cluster.store);
  const [opened, closed] = [true, false].map((open) => windows.filter((one) => one.open === open)) as [
    typeof windows,
    typeof windows,
  ];
  const rate = ({ from, to }: (typeof windows)[number]): number => (1000 * (doneBy(to) - doneBy(from))) / (to - from);
  const usual = mean(closed.map(rate));
  const losses = opened.map((one, pair) => (rate(closed[pair]!) - rate(one)) / usual);
  const coresOf = (view: number, part: number): number => mean(opened.map(({ cores }) => cores[view]![part]!));
  const totals = dashboards.map((_, view) => parts.reduce((sum, _, part) => sum + coresOf(view, part), 0));
  const slowdown = (share: number): string => `${percent(share * mean(losses))} ± ${percent(share * margin(losses))}`;
  const rows = Object.keys(views).map((name, view) => [
    name,
    {
      ...Object.fromEntries(parts.map((name, part) => [`${name} cores`, Number(coresOf(view, part).toFixed(3))])),
      slowdown: slowdown(totals[view]! / (totals.length * mean(totals))),
    },
  ]);
  console.log(`${Math.round(usual)} tasks a second with all closed, over ${pairs} pairs`);
  console.table({ ...Object.fromEntries(rows), "all four at once": { slowdown: slowdown(1) } });
}
