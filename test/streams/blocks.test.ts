// `flow.each` and `flow.branch` in streams, on real workers. property.test.ts compares them with runs.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { describeStores, slow } from "../support/needs.ts";
import { jsonLines, project } from "../support/project.ts";
import { until } from "../support/until.ts";
import { startUi } from "../ui/support.ts";
import { collect, outcomes, range } from "./support.ts";

test("elements advance independently, and a step waits only for the outer handles that it names", async () => {
  const user = project(`export default workflow("stages", (flow, input) => {
    const late = flow.task("late", {}, async () => (await gate("late"), 100));
    return flow.each("rows", input, (flow, row) => {
      for (const stage of [0, 1, 2])
        row = flow.task("stage" + stage, { row }, async ({ row }) => {
          note("stage" + stage, row);
          if (row === 4 * stage) await gate("stragglers");
          return row;
        });
      return flow.task("add", { row, late }, ({ row, late }) => (note("add", row), row + late));
    });
  });`);
  const engine = await user.open({ slots: 1 });
  const results = outcomes(engine.stream("stages", [range(12)]));
  // All three stragglers wait at the same time, and the other nine elements have passed them.
  await user.noted("stage2", 10);
  expect(user.journal("add")).toEqual([]);
  user.release("late");
  await user.noted("add", 9);
  user.release("stragglers");
  expect(await results).toEqual([range(12).map((row) => row + 100)]);
});

test("labels, logs, idempotency keys and folders tell the elements apart", async () => {
  const user = project(`export default workflow("labels", (flow, input) =>
    flow.each("shops", input, (flow, shop) =>
      flow.branch("open", shop.get("isOpen"), {
        true: (flow) => flow.each("days", shop.get("days"), (flow, day) =>
          flow.map("sell", day, {}, (amount, _, ctx) => {
            ctx.log("sold", amount);
            if (amount < 0) throw new Error("negative");
            fs.writeFileSync(ctx.dir + "/amount", String(amount));
            return { key: ctx.idempotencyKey, file: ctx.dir + "/amount" };
          })),
      }), { key: (shop) => shop.name }));`);
  const shop = (name, ...days) => ({ name, isOpen: days.length > 0, days });
  const inputs = [
    [shop("a", [1], [2]), shop("closed"), shop("b", [3], [4])],
    [shop("closed"), shop("acme", [], [], [5, -1])],
    [shop("odd", "no list")],
    [{ name: "odd", isOpen: "maybe" }],
  ];
  const engine = await user.open({ slots: 1 });
  const [good, ...bad] = await collect(engine.stream("labels", inputs, { id: "s" }));
  expect(good.output[1]).toBeUndefined();
  const sales = good.output.flat(2).filter(Boolean);
  expect(new Set(sales.map(({ key }) => key)).size).toBe(4);
  expect(sales.map(({ file }) => readFileSync(file, "utf8"))).toEqual(["1", "2", "3", "4"]);
  expect(bad.map(({ error }) => [error.task, error.cause.message])).toEqual([
    ["shops[1:acme]/days[2]/sell[1]", "negative"],
    ["shops[0:odd]/days[0]/sell", expect.stringContaining("must be an array")],
    ["shops[0:odd]/open", expect.stringContaining('has no case "maybe"')],
  ]);
  const lines = jsonLines((await user.cli(["logs", "s", "--json"])).stdout);
  expect(lines).toContainEqual(
    expect.objectContaining({ item: 0, task: "shops[2:b]/days[1]/sell[0]", text: "sold 4" }),
  );
  const ofShop = jsonLines((await user.cli(["logs", "s", "--json", "--task", "shops[b]"])).stdout);
  expect(ofShop).toEqual(lines.filter(({ task }) => /^shops\[\d+:b\]\//.test(task)));
});

test("an element that crashes or blocks its worker gets the fallback, and no other element does", slow, async () => {
  const user = project(`export default workflow("poison", (flow, input) =>
    flow.each("outer", input, (flow, list) =>
      flow.each("inner", list, (flow, n) => {
        const risky = flow.task("risky", { n }, ({ n }) => (n === "crash" || n === "twice" ? process.exit(7) : n));
        return flow.task("slow", { risky }, ({ risky }) => (risky === "block" && spin(60_000), risky), { timeout: "500ms" });
      }, { fallback: (error, n) => (n === "twice" ? process.exit(8) : n + ": " + error.name) })));`);
  const engine = await user.open({ slots: 1 });
  const first = [
    [1, 2],
    [3, "crash"],
    ["block", 4],
  ];
  const results = await outcomes(engine.stream("poison", [first, [[5]], [[6], [7, "twice"]]]));
  expect(results).toEqual([
    [
      [1, 2],
      [3, "crash: Crash"],
      ["block: TimeoutError", 4],
    ],
    [[5]],
    expect.stringMatching(/"outer\[1\]\/inner\[1\]" failed.*crashed its process 3 times.*code 8/),
  ]);
});

test("a limit and a retry hold inside a block, and few elements begin while others queue for the limit", async () => {
  const user = project(`let underWay = 0, mostUnderWay = 0, saving = 0, mostSaving = 0;
  export default workflow("limited", (flow, input) => {
    const rows = flow.each("rows", input, (flow, row) => {
      const read = flow.task("read", { row }, ({ row }, ctx) => {
        if (row === 5 && ctx.attempt === 1) throw new Error("once");
        mostUnderWay = Math.max(mostUnderWay, ++underWay);
        return row;
      }, { retries: { count: 1, delay: 5 } });
      return flow.task("save", { read }, async ({ read }) => {
        mostSaving = Math.max(mostSaving, ++saving);
        await sleep(1);
        saving--, underWay--;
        return read;
      }, { limit: { name: "db", concurrency: 8 } });
    });
    return flow.task("report", { rows }, ({ rows }) => ({ rows, mostUnderWay, mostSaving }));
  });`);
  const engine = await user.open({ slots: 1 });
  const [{ rows, mostUnderWay, mostSaving }] = await outcomes(engine.stream("limited", [range(200)]));
  expect(rows).toEqual(range(200));
  expect(mostSaving).toBeLessThanOrEqual(8);
  expect(mostUnderWay).toBeLessThanOrEqual(64 + 8);
});

test("http tasks inside a block are admitted and retried", slow, async () => {
  const seen = new Set();
  const server = createServer(({ url }, response) => {
    response.writeHead(seen.has(url) ? 200 : 500, { "content-type": "application/json" }).end(JSON.stringify(url));
    seen.add(url);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const user = project(`export default workflow("calls", (flow, input) => flow.each("pages", input, (flow, page) =>
    flow.task("get", { page }, http(({ page }) => ({ url: "http://127.0.0.1:${server.address().port}/" + page })), {
      retries: { count: 1, delay: 5 },
    })));`);
  const engine = await user.open({ slots: 1 });
  expect(await outcomes(engine.stream("calls", [range(20)]))).toEqual([range(20).map((page) => `/${page}`)]);
});

test("results that feed only a map or an each may pass 64 MiB, and others fail as soon as they do", slow, async () => {
  const images = `const images = flow.map("images", input, {}, (bytes) => (note(name), Buffer.alloc(bytes, 1)));`;
  const user =
    project(`const define = (name, use) => workflow(name, (flow, input) => { ${images} return use(flow, images); });
    export const parts = define("parts", (flow, images) => {
      const copies = flow.each("copies", images, (flow, image) => flow.task("copy", { image }, ({ image }) => image));
      return flow.map("sizes", copies, {}, (batch) => batch.map((image) => image.length), { batch: 7 });
    });
    export const whole = define("whole", (flow, images) => flow.task("count", { images }, ({ images }) => images.length));
    export const batch = define("batch", (flow, images) => flow.map("all", images, {}, (all) => all, { batch: 450 }));`);
  const engine = await user.open({ slots: 1 });
  const sizes = range(450).map((image) => 200_000 + image);
  expect(await outcomes(engine.stream("parts", [sizes, new Array(30).fill(10_000_000)]))).toEqual([
    sizes,
    expect.stringContaining('the results of "images" are larger than 256 MiB'),
  ]);
  expect(await outcomes(engine.stream("whole", [sizes]))).toEqual([
    expect.stringContaining('the list of results of "images" is larger than 64 MiB'),
  ]);
  expect(user.journal("whole").length).toBeLessThan(340);
  expect(await outcomes(engine.stream("batch", [sizes]))).toEqual([
    expect.stringContaining('a batch of "all" is larger than 64 MiB'),
  ]);
});

test("the planner and the views see a block as one step, which costs what its steps do", slow, async () => {
  const user = project(`export default workflow("costs", (flow, input) => {
    const factor = flow.task("factor", {}, () => 2);
    return flow.each("rows", input, (flow, row) => {
      const work = flow.task("work", { row, factor }, ({ row, factor }) => (spin(10), row * factor));
      const first = flow.task("first", { work }, ({ work }) => sleep(30).then(() => work));
      return flow.task("second", { first }, ({ first }) => sleep(30).then(() => "x".repeat(1000 * first)));
    }, { key: (row) => row });
  });`);
  const engine = await user.open({ slots: 1 });
  const stream = engine.stream("costs", new Array(12).fill([1, 1, 1]), { id: "s", throughput: "5/s" });
  await collect(stream);
  const { tasks } = stream.status().planned.graph;
  expect(tasks.map(({ id }) => id)).toEqual(["(input)", "factor", "rows"]);
  expect(tasks[2].time).toBeGreaterThan(0.029);
  expect(tasks[2].wait).toBeGreaterThan(0.04);
  expect(stream.status().planned.graph.edges).toContainEqual(
    expect.objectContaining({ from: "factor", to: "rows", bytes: 1 }),
  );
  const planned = await user.cli(["plan", "flow.ts", "--throughput", "5/s"]);
  expect(planned).toMatchObject({ code: 0, stdout: expect.stringContaining("rows") });
  expect(planned.stdout + (await user.cli(["show", "s"])).stdout).not.toMatch(/\((key|body)\)/);
  const { graph } = await (await startUi(user)).read("/streams/s");
  expect(graph.steps).toMatchObject([{ verb: "input" }, { name: "factor" }, { name: "rows", sources: [1, 0] }]);
});

describeStores("a stream with blocks", (store) => {
  test("runs commands in elements, and resumes after the death of its worker and of its owner", slow, async () => {
    const source = `export default workflow("sums", (flow, input) => {
      const rows = flow.each("rows", input, (flow, n) => {
        const held = flow.task("held", { n }, async ({ n }, ctx) => {
          if (n === 11) note("held", process.pid, ctx.idempotencyKey), await gate("11");
          return n;
        });
        return flow.task("echo", { held }, command(({ held }) => ({ argv: ["echo", String(held)] })));
      });
      return flow.scan("sum", { rows }, 0, (sum, { rows }) => ({ state: sum + Number(rows[0]) + Number(rows[1]), output: sum }));
    });`;
    const user = project(source, { store: store() });
    user.write(
      "inputs.jsonl",
      range(8)
        .map((item) => JSON.stringify([2 * item, 2 * item + 1]))
        .join("\n"),
    );
    const args = ["stream", "flow.ts", "--inputs", "inputs.jsonl", "--id", "s", "--slots", "1"];
    const first = user.spawn(args);
    process.kill(Number((await user.noted("held"))[0].split(" ")[1]), "SIGKILL");
    await user.noted("held", 2);
    await until("the items before it", () => jsonLines(first.stdout).length === 5);
    await first.kill();
    user.release("11");
    const { code, stdout } = await user.cli(args);
    expect(jsonLines(stdout)).toEqual(range(8).map((item) => ({ item, output: Math.abs(item * (2 * item - 1)) })));
    expect(code).toBe(0);
    expect(new Set(user.journal("held").map((line) => line.split(" ")[2])).size).toBe(1);
  });
});
