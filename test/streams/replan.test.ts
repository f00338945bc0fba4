import { expect, test } from "vitest";
import { slow } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { until } from "../support/until.ts";
import { endless, follow, runningSums } from "./support.ts";

test(
  "two cheap tasks share a processor until one turns a hundred times slower, and no item is lost or doubled",
  slow,
  async () => {
    const user = project(`export default workflow("pair", (flow, input) => {
    const n = flow.task("first", { input }, ({ input }) => (note("first", input), spin(released("slow") ? 50 : 0.5), input));
    return flow.scan("second", { n }, 0, (sum, { n }) => (spin(0.5), { state: sum + n, output: sum + n }));
  });`);
    const engine = await user.open({ slots: 3, drain: "25s" });
    const { stream, results, end } = follow(engine.stream("pair", endless(40), { throughput: "25/s" }));
    const clusters = () => stream.status()?.planned?.plan.clusters.map(({ tasks }) => tasks.map(({ id }) => id).join());
    const together = () => clusters()?.some((tasks) => tasks.includes("first,second"));
    await until("one processor", () => together() && stream.status().processors === 1);
    user.release("slow");
    await until("the tasks to be parted", () => !together() && stream.status().processors === 3);
    const switched = results.length;
    await until("items under the new plan", () => results.length > switched + 20);
    await end();
    expect(results.map(({ output }) => output)).toEqual(runningSums(results.length));
    expect(user.journal("first")).toHaveLength(results.length);
    const decisions = await engine.store.history.decisions(50);
    expect(decisions.map(({ text }) => text)).toContainEqual(
      expect.stringContaining("new plan because its tasks' costs have changed"),
    );
  },
);
