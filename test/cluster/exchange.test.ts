import { expect, test } from "vitest";
import { Exchange } from "../../src/node/exchange.ts";
import { openSpace } from "../../src/space/space.ts";
import { project } from "../support/project.ts";

test("an outcome that no longer fits its run is a fault only under a lease that still stands", async () => {
  const space = await openSpace(project().store);
  const confused = { navigate: () => Promise.reject(new Error("an outcome with no job")) };
  await space.cluster.join(1, 0, {});
  const [standing, revoked] = [1, 2].map((lease) => new Exchange(0, lease, confused, undefined));
  expect(await space.commit(await revoked.prepare(0))).toBeNull();
  const batch = await standing.prepare(0);
  const reply = await space.commit(batch);
  expect(() => standing.committed(batch, reply)).toThrow("an outcome with no job");
  await space.close();
});
