import { expect, test } from "vitest";
import { project } from "../support/project.ts";
import { describeInBrowser, expectAccessible, shows } from "./page.ts";
import { startUi } from "./support.ts";

describeInBrowser("the dashboard's Settle dialog", (open) => {
  test("preselects no answer, and undoes a task with the result that a person gives", async () => {
    const app = project(`export default workflow("order", (flow) =>
      flow.task("charge", {}, () => gate("never"), { timeout: "50ms", undo: (receipt) => note("refund", receipt) }));`);
    const run = await (await app.open()).start("order", undefined, { id: "o" });
    await expect(run.result()).rejects.toThrow("is owed");
    const ui = await startUi(app);
    const page = await open(ui.link);
    await page.goto(`${ui.url}/runs/o`);
    await page.getByRole("button", { name: "Settle" }).click();

    const dialog = page.locator("dialog");
    const answer = dialog.getByLabel("Did it have its effect?");
    expect(await answer.inputValue()).toBe("");
    await expectAccessible(page);
    await answer.selectOption("assume");
    await dialog.getByLabel("Its result").fill('"ch_17"');
    await dialog.getByRole("button", { name: "Settle" }).click();
    expect(await app.noted("refund")).toEqual(["refund ch_17"]);
    await page.getByRole("button", { name: "Settle" }).waitFor({ state: "detached" });
    await shows(page, ".badge", "failed");
  });
});
