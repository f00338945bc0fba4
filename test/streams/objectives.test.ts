import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { slow } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { until } from "../support/until.ts";
import { endless, follow, range } from "./support.ts";

const blocking = `const block = (ms) => void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);`;

describe("a real stream's objective", slow, () => {
  test.each([
    ["slow items", (n) => (n % 10 === 7 ? 420 : 20), /of the items take too long by themselves/],
    ["failing items", () => "fail", /all of its last \d+ items failed/],
  ])("is not met with %s, and the command exits with 1", async (_, inputOf, reason) => {
    const user = project(`${blocking}
      export default workflow("uneven", (flow, ms) =>
        flow.task("work", { ms }, ({ ms }) => { if (ms === "fail") throw new Error("no"); block(ms); }, { retries: 0 }));`);
    user.write(
      "in.jsonl",
      range(300)
        .map((n) => `${JSON.stringify(inputOf(n))}\n`)
        .join(""),
    );
    const args = ["stream", "flow.ts", "--inputs", "in.jsonl", "--latency", "300ms", "--slots", "4"];
    const { code, stderr } = await user.cli(args);
    expect(stderr.split("\n").find((line) => line.includes("the objective was not met"))).toMatch(reason);
    expect(code).toBe(1);
  });

  test("is met on as many processors as the stream advises", async () => {
    const user = project(`${blocking}
      export default workflow("fork", (flow, n) => [1, 2, 3].map((at) => flow.task("t" + at, { n }, () => block(200))));`);
    const objective = { throughput: "2/s", latency: "300ms" };
    const small = await user.open({ slots: 1 });
    const before = follow(small.stream("fork", endless(), objective));
    const advice = await until("advice", () => /(\d+) processors would meet it/.exec(before.stream.status()?.unmet));
    await small.close();

    const large = await user.open({ slots: Number(advice[1]) });
    const { stream, end } = follow(large.stream("fork", endless(), objective));
    await until("the objective to be met", () => {
      const { measured, unmet, planned } = stream.status() ?? {};
      return planned && !unmet && measured.latency?.p95 <= 0.3 && measured.throughput >= 2;
    });
    await end();
  });
});

describe("a real stream's bottleneck", slow, () => {
  const flows = `${blocking}
    export const quick = workflow("quick", (flow, n) => flow.task("t", { n }, () => 0));
    export const heavy = workflow("heavy", (flow, n) => flow.task("t", { n }, () => block(30)));
    export const ordered = workflow("ordered", (flow, n) => flow.scan("s", { n }, 0, () => (block(30), { state: 0, output: 0 })));
    export const waiting = workflow("waiting", (flow, n) => flow.task("t", { n }, () => sleep(2000)));
    export const limited = workflow("limited", (flow, n) =>
      flow.task("t", { n }, () => sleep(50), { limit: { name: "api", concurrency: 1 } }));
    export const served = workflow("served", { stream: { source: function* () {
      for (let n = 0; ; n++) block(30), yield { value: n, position: n };
    } } }, (flow, n) => flow.task("t", { n }, () => 0));`;
  const generate = function* (next) {
    for (;;) yield next();
  };
  const blockSource = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 30);
  const large = randomBytes(20 * 2 ** 20);

  test.each([
    ["processors", "heavy", endless, 0],
    ["scan", "ordered", endless, 0],
    ["limit", "limited", endless, 0],
    ["source", "quick", () => generate(blockSource), 0],
    ["consumer", "quick", endless, 30],
    ["memory", "waiting", () => generate(() => large), 0],
  ])("can be the %s", async (kind, name, inputs, consumerMs) => {
    const engine = await project(flows).open({ slots: 2, drain: 0 });
    const stream = engine.stream(name, inputs(), { throughput: "100/s" });
    let isNamed = false;
    const reading = (async () => {
      while (!isNamed && !(await stream.next()).done) await sleep(consumerMs);
      await stream.return();
    })();
    await until(`the ${kind} to be named`, () => {
      const { planned, unmet } = stream.status() ?? {};
      return planned?.bottleneckKind === kind && unmet?.includes(kind);
    });
    isNamed = true;
    await reading;
  });

  test("can be a service's source, which runs in a worker", async () => {
    const user = project(flows);
    await user.node(["flow.ts"]);
    const planned = await until("the plan to count the source", async () => {
      const { planned } = await user.json(["show", "served"]).catch(() => ({}));
      return planned?.plan.throughput < 40 && planned;
    });
    expect(planned.bottleneck).toMatch(/^the source/);
  });
});
