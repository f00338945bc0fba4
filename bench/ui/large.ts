// Times the dashboard in a real browser, on very large runs. main.ts runs it.
import type { Locator } from "playwright-core";
import { until } from "../../test/support/until.ts";
import { launchChromium } from "../../test/ui/browser.ts";
import { waitForState, type TestCluster } from "./test-cluster.ts";

/** Times what a person waits for in a 1,000-task graph and a 100,000-element map. */
export async function large(cluster: TestCluster): Promise<void> {
  const [ui] = await Promise.all([cluster.ui(), cluster.node("--slots", "8")]);
  await ui.api("/runs", { workflow: "layers", id: "layers" });
  await ui.api("/runs", { workflow: "crawl", id: "crawl", input: { count: 100_000, waitMs: 0 } });
  for (const id of ["layers", "crawl"]) await waitForState(ui, id, "completed");

  const browser = await launchChromium();
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  await page.goto(ui.link);
  const rows: Record<string, object> = {};
  const time = async (what: string, act: () => Promise<unknown>, shown: Locator): Promise<void> => {
    const began = performance.now();
    await act();
    await until(what, () => shown.count());
    rows[what] = { ms: Math.round(performance.now() - began) };
  };
  const has = (selector: string, text: string): Locator => page.locator(selector, { hasText: text });
  await time("open 1,000 tasks", () => page.goto(`${ui.url}/runs/layers`), has(".box", "step 1."));
  await time("open one of them", () => page.locator(".timeline a").nth(3).click(), has(".panel", "Output"));
  await time(
    "find one by name",
    () => page.getByLabel("Find tasks").fill("step 39.7"),
    has(".timeline a", "step 39.7"),
  );
  await time("open 100,000 elements", () => page.goto(`${ui.url}/runs/crawl?task=fetch`), has(".elements", "fetch[9]"));
  await time(
    "list the slowest",
    () => page.getByRole("link", { name: "slowest" }).click(),
    page.locator(".panel:has([aria-current=true]:text('slowest')) .elements"),
  );
  await page.getByLabel("Go to an element").fill("99999");
  await time("open the last", () => page.keyboard.press("Enter"), has(".panel", "from discover[99999]"));
  await browser.close();
  console.table(rows);
}
