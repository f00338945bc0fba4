import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { fillLabels, fillRuns } from "../../bench/ui/fill.ts";
import { sampleRanges } from "../../src/store/samples.ts";
import { openStore } from "../../src/store/store.ts";
import { Sampler } from "../../src/telemetry/sample.ts";
import { describeStores, slow } from "../support/needs.ts";
import { project } from "../support/project.ts";

async function emptyStore(given: string | undefined) {
  const { store: location } = project(undefined, { store: given });
  const store = await openStore(location);
  onTestFinished(() => store.close());
  return { location, store };
}

describeStores("the dashboard's reads", (newStore) => {
  test(
    "paging through any filter gives exactly the matching runs, also when every request runs out of time",
    slow,
    async () => {
      const { location, store } = await emptyStore(newStore());
      await fillRuns(location, 60_000, 4);
      await fillLabels(location, 60_000, 4);
      const all = await store.history.runs({}, 60_000);
      const time = fc.integer({ min: 0, max: all.length - 1 }).map((index) => all[index].createdAt);
      const queries = fc.record(
        {
          states: fc.subarray(["completed", "failed", "cancelled", "running"], { minLength: 1 }),
          workflow: fc.constantFrom("audit", "import", "order", "invoice"),
          idPrefix: fc.constantFrom("import/", "import/12", "order-", "order-57000~"),
          text: fc.constantFrom("777", "DECLINED", "%", "t/_1", "\\", "42", "message"),
          error: fc.constantFrom("777", "declined", "import", "client.ts"),
          tenant: fc.constantFrom("big", "t5", "nobody"),
          tags: fc.constantFrom(
            ...[{ account: "a77" }, { region: "eu" }, { source: "legacy" }, { region: "EU" }],
            ...[
              { region: "eu", plan: "pro" },
              { region: "us", plan: "pro" },
              { source: "legacy", region: "us" },
            ],
          ),
          endedSince: time,
          endedUntil: time,
          roots: fc.constant(true),
          since: time,
          until: time,
        },
        { requiredKeys: [] },
      );
      const matches = ({ states, workflow, idPrefix = "", text = "", roots, since = 0, until = Infinity }, run) =>
        (states?.includes(run.state) ?? true) &&
        run.workflow === (workflow ?? run.workflow) &&
        run.id.startsWith(idPrefix) &&
        `${run.id} ${run.stopReason.error?.message ?? ""}`.toLowerCase().includes(text.toLowerCase()) &&
        !(roots && run.parent) &&
        run.createdAt >= since &&
        run.createdAt < until;
      const matchesLabels = ({ error = "", tenant, tags = {}, endedSince = 0, endedUntil = Infinity }, run) =>
        (run.stopReason.error?.message ?? "").toLowerCase().includes(error) &&
        run.tenant === (tenant ?? run.tenant) &&
        Object.entries(tags).every(([name, value]) => run.tags[name] === value) &&
        run.endedAt >= endedSince &&
        run.endedAt < endedUntil;
      // Each filter is left out of most queries, or few would match anything.
      const sparse = fc.tuple(
        queries,
        fc.subarray(["states", "workflow", "idPrefix", "text", "roots", "since", "until"], { maxLength: 2 }),
        fc.subarray(["error", "tenant", "tags", "endedSince", "endedUntil"], { maxLength: 2 }),
      );
      let shortPages = 0;
      const property = fc.asyncProperty(sparse, async ([full, ...kept]) => {
        const query = Object.fromEntries(Object.entries(full).filter(([name]) => kept.flat().includes(name)));
        const found = [];
        for (let before; found.length < 100;) {
          const { runs, next } = await store.search.runs({ ...query, before }, 40, 0);
          found.push(...runs.map(({ id }) => id));
          if (!(before = next)) break;
          if (runs.length < 40) shortPages++;
        }
        const wanted = all.filter((run) => matches(query, run) && matchesLabels(query, run)).map(({ id }) => id);
        expect(found.slice(0, 100)).toEqual(wanted.slice(0, 100));
        expect((await store.search.runs(query, 40, Infinity)).runs.map(({ id }) => id)).toEqual(wanted.slice(0, 40));
        if (wanted.length > 4000) return;
        const paged = [];
        for await (const { runs } of store.search.pages(query)) paged.push(...runs.map(({ id }) => id));
        expect(paged).toEqual(wanted);
      });
      await fc.assert(property, { seed: 8, numRuns: 60 });
      expect(shortPages).toBeGreaterThan(0);
      expect(await store.search.workflows()).toEqual(["audit", "import", "invoice", "mail", "order"]);
      expect((await store.search.counts()).failed).toBe(all.filter(({ state }) => state === "failed").length);
    },
  );

  test("the history keeps a mean for each interval of each range, in a bounded number of rows", async () => {
    const { store } = await emptyStore(newStore());
    const sampler = new Sampler(store, 0);
    const seconds = sampleRanges["5m"].count + 20;
    const began = 1_800_000_000_000;
    for (let second = -1; second < seconds; second++)
      await sampler.tick({
        now: began + 1000 * second,
        desired: { nodes: {} },
        members: [{ pool: 0, info: { slots: second } }],
      });
    const slots = async (range) => (await store.samples.list(range, 0)).map(({ sample }) => sample.slots);
    expect(await slots("5m")).toEqual(Array.from({ length: 300 }, (_, index) => 20 + index));
    expect((await slots("1h")).slice(0, 2)).toEqual([4.5, 14.5]);
    expect(await slots("24h")).toEqual([149.5, 309.5]);
    expect(await store.samples.list("5m", began + 1000 * (seconds + 300))).toEqual([]);
  });
});
