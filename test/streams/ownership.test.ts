import { expect, onTestFinished, test } from "vitest";
import { openStore } from "../../src/store/store.ts";
import { Ownership } from "../../src/streams/ownership.ts";
import { describeStores } from "../support/needs.ts";
import { project } from "../support/project.ts";

const graph = { name: "w", steps: [] };
const stream = { id: "s", workflow: "w", graph: "g", live: false, objective: {} };
const release = { stored: 0, committed: 0, failed: 0, dropped: 0, chunks: [], states: [], releaseAs: "completed" };

describeStores("an owner that loses its lease just before it releases the stream", (location) => {
  async function lapsed() {
    const store = await openStore(project(undefined, { store: location() }).store);
    onTestFinished(() => store.close());
    await store.runs.saveGraphs([{ hash: "g", graph }]);
    const take = async (lease) => {
      await store.cluster.join(lease, 0, { name: "n", slots: 1, labels: [], graphs: [] });
      return Ownership.acquire(
        { store, lease: () => lease, codeDigests: {}, notice() {} },
        stream,
        graph,
        new AbortController().signal,
      );
    };
    const ownership = await take(1);
    await store.cluster.revokeLease({ id: 1, pool: 0 }, null);
    const leave = async () => (await ownership.commit(release, AbortSignal.abort()), store.streams.get("s"));
    return { take, leave };
  }

  test("still leaves the stream finished", async () => {
    expect(await (await lapsed()).leave()).toMatchObject({ state: "completed", endedAt: expect.any(Number) });
  });

  test("changes nothing once another has taken over", async () => {
    const { take, leave } = await lapsed();
    await take(2);
    expect(await leave()).toMatchObject({ state: "running", owner: 2, endedAt: null });
  });
});
