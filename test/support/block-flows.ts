// Workflows whose runs stop in the middle of their blocks, for the tests of the command line, the API and the dashboard.
export const blockFlows = `
const pages = [["acme"], ["acme"], ["acme", "slow", "bad", "a]/b", "77"]];
export const sync = workflow("sync", (flow) => flow.loop("pages", 0, (flow, n) => {
  const page = flow.task("fetch", { n }, ({ n }, ctx) => (ctx.log("page", n), pages[n].map((id) => ({ id, asks: /[b7]$/.test(id) }))));
  const rows = flow.each("rows", page, (flow, row) => {
    const kind = flow.branch("kind", row.get("asks"), {
      true: (flow) => flow.receive("approve", { key: row.get("id"), timeout: "1h" }),
      false: () => "plain",
    });
    return flow.task("save", { row, kind }, async ({ row: { id } }, ctx) => {
      ctx.log("saving", id);
      if (id === "bad") throw new Error("no such row");
      if (id === "slow") ctx.progress(0.5), await sleep(300), note("saving slow");
      while (id === "slow" && !released("slow") && !ctx.signal.aborted) await sleep(20);
      return id;
    });
  }, { key: (row) => row.id, fallback: () => null });
  return flow.task("next", { n, rows }, ({ n }) => n + 1);
}, { until: (n) => n === 3 }));

export const many = workflow("many", (flow, input) =>
  flow.each("items", flow.task("list", { input }, ({ input }) => [...Array(input).keys()]), (flow, n) =>
    flow.task("use", { ok: flow.receive("go", { key: n }) }, ({ ok }) => {
      if (!ok) throw new Error("refused");
    })));

export const poll = workflow("poll", (flow, input) =>
  flow.loop("tries", input, (flow, n) => flow.task("count", { n }, ({ n }) => n + 1), {
    every: "1h",
    until: async (n) => {
      if (n < 0) throw new Error("negative");
      return false;
    },
  }));

export const race = workflow("race", (flow) => flow.race("first", {
  slow: (flow) => flow.sleep("nap", "1h", { after: [flow.task("hold", {}, () => 1, { undo: () => (note("releasing"), gate("hold")) })] }),
  heard: (flow) => flow.receive("stop"),
}));

const once = { effect: "at-most-once", timeout: "300ms" };
const letter = workflow("letter", (flow, name) => flow.task("post", { name }, ({ name }) => (name === "ann" ? gate("never") : "sent"), once));
export const pay = workflow("pay", (flow, input) => flow.each("people", input, (flow, name) => {
  const charge = flow.task("charge", { name }, ({ name }) => (name === "bob" ? gate("never") : name), once);
  return flow.call("mail", letter, charge);
}, { key: (name) => name }));`;
