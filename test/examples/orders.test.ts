// Runs examples/orders as its README says, on a real PostgreSQL.
import { expect, inject, test } from "vitest";
import { describeWith, postgres, slow } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { sql } from "../support/servers.ts";
import { until } from "../support/until.ts";
import { example, get, serve } from "./support.ts";

describeWith(postgres, "the orders example", () => {
  test(
    "orders are stored with their runs, charged once through a kill, and repaired after an outage",
    slow,
    async () => {
      await sql(inject("postgres"), "CREATE DATABASE shops");
      const store = Object.assign(new URL(inject("postgres")), { pathname: "/shops" }).href;
      const p = project(undefined, { store });
      const [services, app] = await Promise.all([
        serve("orders/services.ts", p.dir),
        serve("orders/app.ts", p.dir, { FLYBALL_STORE: store }),
      ]);
      const node = () => p.node([example("orders/order.ts")], { env: { SERVICES_URL: services } });
      const actions = async () => (await get(services)).map(({ action }) => action);
      const place = (path, cents = 4900) => get(`${app}/${path}`, "PUT", { sku: "lamp", cents });
      const decide = (path, approved) => get(`${app}/${path}/approval`, "POST", { approved, by: "sales" });
      const ended = (path) =>
        until("the end", () => get(`${app}/${path}`).then((order) => /completed|failed/.test(order.state) && order));

      const first = await node();
      expect((await place("acme/orders/1", -1)).error).toContain("cents");
      expect(await sql(store, "SELECT id FROM orders")).toEqual([]);
      await Promise.all([1, 2].map(() => place("acme/orders/1")));
      await until("the charge", async () => (await actions()).includes("charge"));
      await first.kill();
      await decide("acme/orders/1", true);
      await node();
      expect((await ended("acme/orders/1")).result).toEqual({
        charge: "charge-1",
        shipment: "ship-2",
        approver: "sales",
      });

      await place("acme/orders/2");
      await decide("acme/orders/2", false);
      expect(await ended("acme/orders/2")).toEqual({ state: "failed", error: "sales declined the order" });
      expect(await actions()).toEqual(["reserve", "charge", "ship", "reserve", "charge", "refund", "release"]);

      await get(`${services}/down`, "PUT", ["charge"]);
      const paths = ["acme/orders/3", "globex/orders/1", "globex/orders/2", "initech/orders/1"];
      await Promise.all(paths.map((path) => place(path).then(() => decide(path, true))));
      for (const path of paths) expect((await ended(path)).state).toBe("failed");
      await get(`${services}/down`, "PUT", []);
      expect(await p.json(["retry", "--workflow", "order", "--error", "charge"])).toMatchObject({ retried: 4 });
      for (const path of paths) expect((await ended(path)).state).toBe("completed");
      expect((await actions()).slice(7).filter((action) => action === "charge")).toHaveLength(4);
      expect(await p.json(["show", "globex-2"])).toMatchObject({ tenant: "globex" });
      expect((await ended("acme/orders/2")).state).toBe("failed");
    },
  );
});
