import { expect, test } from "vitest";
import { project } from "../support/project.ts";
import { until } from "../support/until.ts";
import { describeInBrowser, expectAccessible, shows } from "./page.ts";
import { startUi } from "./support.ts";

describeInBrowser("the dashboard's cluster", (open) => {
  test("a node that is killed while the page is open is seen to be healed, and so is the server's own end", async () => {
    const app = project(`export default workflow("slow", (flow) =>
      flow.task("work", {}, async (_, ctx) => { note("began"); await gate("go"); return ctx.attempt; }));`);
    const env = { FLYBALL_TOKEN: "a-token" };
    const ui = await startUi(app, [], env);
    const page = await open(`${ui.url}/cluster`);
    const enter = (token: string) =>
      page
        .getByLabel("Token")
        .fill(token)
        .then(() => page.keyboard.press("Enter"));
    await enter("another");
    await shows(page, "[role=alert]", "refused this token");
    await enter("a-token");
    await shows(page, ".empty", "No node is up");

    const first = await app.node();
    await ui.post("/runs", { workflow: "slow", id: "r" });
    await app.noted("began");
    const second = await app.node();
    await shows(page, "tr", new RegExp(`:${first.pid}.*controller`));
    await shows(page, "tr", `:${second.pid}`);
    await first.kill();
    await shows(page, ".decisions .healing", new RegExp(`:${first.pid} has exited.*1 task taken back`));
    await shows(page, "tr", new RegExp(`:${second.pid}.*navigator`));
    await until("its row to go", async () => (await page.locator("[aria-label=Nodes] tbody tr").count()) === 1);
    await page.locator(".chart .healed[d^=M]").first().waitFor({ state: "attached" });
    await shows(page, ".legend", "slow/work");
    await expectAccessible(page);

    const background = () => page.evaluate("getComputedStyle(document.documentElement).backgroundColor");
    const light = await background();
    await page.getByLabel("Switch between light and dark").click();
    await page.goto(`${ui.url}/runs/r?task=work`);
    expect(await background()).not.toBe(light);
    await shows(page, ".attempts", "its node was lost");
    await expectAccessible(page);

    await ui.process.kill();
    await shows(page, "[role=alert]", "The server does not answer");
    app.release("go");
    await startUi(app, ["--port", new URL(ui.url).port], env);
    await shows(page, ".heading .badge", "completed");
    await shows(page, "[aria-label=Output] pre", "2");
    await page.goto(`${ui.url}/runs/none`);
    await shows(page, ".empty", "There is no run none");
  });
});
