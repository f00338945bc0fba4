import { readFileSync } from "node:fs";
import { connect, type Engine } from "flyball";
import type { Browser } from "playwright-core";
import { median, type Stage } from "./stage.ts";

const rounds = Number(process.env.ROUNDS ?? 4);

interface Load {
  name: string;
  views: Record<string, (id: string) => string>;
  /** `scale` makes it last a few seconds on either store. */
  run(engine: Engine, id: string, scale: number): Promise<unknown>;
}

const loads: Load[] = [
  {
    name: "runs of 10 no-op tasks",
    views: { runs: () => "/runs", cluster: () => "/cluster" },
    async run(engine, id, scale) {
      const runs = await engine.startMany("chain", Array<undefined>(10_000 * scale).fill(undefined), { id });
      // They finish roughly in order, and asking after all of them all the time would be a load of its own.
      await runs.at(-1)!.result();
      await Promise.all(runs.slice(-500).map((run) => run.result()));
    },
  },
  {
    name: "one map of no-op tasks",
    views: { "its run": (id) => `/runs/${id}?task=fetch` },
    run: async (engine, id, scale) =>
      (await engine.start("crawl", { count: 200_000 * scale, waitMs: 0 }, { id })).result(),
  },
];

/** The CPU seconds of the browser's processes and of the server, on Linux. */
async function cpuSeconds(browser: Browser, serverPid: number): Promise<Map<number, number>> {
  const session = await browser.newBrowserCDPSession();
  const { processInfo } = await session.send("SystemInfo.getProcessInfo");
  await session.detach();
  const [user, system] = readFileSync(`/proc/${serverPid}/stat`, "latin1").split(" ").slice(13, 15).map(Number);
  return new Map([
    [serverPid, (user! + system!) / 100],
    ...processInfo.map(({ id, cpuTime }) => [id, cpuTime] as const),
  ]);
}

/** The same load with the dashboard closed and open, by turns. The browser shares the engine's cores. */
export async function overhead(stage: Stage, browser: Browser): Promise<void> {
  const [ui] = await Promise.all([stage.ui(), stage.node()]);
  const engine = await connect({ store: stage.store });
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  await page.goto(ui.link);
  const scale = stage.store.startsWith("postgres") ? 0.4 : 1;
  const rows: Record<string, object> = {};
  for (const [index, load] of loads.entries()) {
    await load.run(engine, `warm-${index}`, scale / 5);
    const views = ["closed", ...Object.keys(load.views)];
    const taken = new Map(views.map((view) => [view, [] as { seconds: number; browser: number; server: number }[]]));
    for (let round = 0; round < rounds; round++) {
      // The store grows, so the order is reversed every other time.
      for (const view of round % 2 === 0 ? views : views.toReversed()) {
        const id = `${index}-${round}-${views.indexOf(view)}`;
        await page.goto(view === "closed" ? "about:blank" : ui.url + load.views[view]!(id));
        if (view !== "closed") await page.getByText(/^Live/).waitFor();
        const [before, began] = [await cpuSeconds(browser, ui.process.pid!), performance.now()];
        await load.run(engine, id, scale);
        const seconds = (performance.now() - began) / 1000;
        const [server, ...others] = [...(await cpuSeconds(browser, ui.process.pid!))].map(
          ([pid, cpu]) => cpu - (before.get(pid) ?? 0),
        );
        taken
          .get(view)!
          .push({ seconds, server: server! / seconds, browser: others.reduce((a, b) => a + b) / seconds });
      }
    }
    for (const [view, all] of taken) {
      const ratios = all.map(({ seconds }, round) => seconds / taken.get("closed")![round]!.seconds);
      const round = (value: number): number => Number(value.toFixed(3));
      rows[`${load.name}: ${view}`] = {
        seconds: round(median(all.map(({ seconds }) => seconds))),
        "against closed": round(median(ratios)),
        least: round(Math.min(...ratios)),
        most: round(Math.max(...ratios)),
        "server cores": round(median(all.map(({ server }) => server))),
        "browser cores": round(median(all.map(({ browser }) => browser))),
      };
    }
  }
  await Promise.all([page.close(), engine.close()]);
  console.table(rows);
}
