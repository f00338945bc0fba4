import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import type { Attributes, Meter } from "@opentelemetry/api";
import { PrometheusExporter } from "@opentelemetry/exporter-prometheus";
import { MeterProvider } from "@opentelemetry/sdk-metrics";
import { leaseMs } from "../controller/liveness.ts";
import type { NodeReport } from "../space/cluster.ts";
import type { News } from "./feed.ts";
import { bracketed, listen } from "./listen.ts";
import { lanesOf } from "./sample.ts";
import type { Outlet, Scene, Sight } from "./scene.ts";

const sizesPatienceMs = 2000;
const seconds = [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60, 300, 1800, 7200, 86_400];

type Readings = [value: number, labels?: Attributes][];

/** Each gauge with its meaning, and how it follows from the node's last beat. */
const gauges: Record<string, [string, (sight: Sight, report: NodeReport) => Readings]> = {
  cluster_slots_wanted: [
    "The slots that the controller could use, for an autoscaler",
    ({ view }) => [[view.desired.wanted ?? 0]],
  ],
  cluster_slots: ["The slots of all nodes", ({ peers }) => [[peers.reduce((sum, { info }) => sum + info.slots, 0)]]],
  cluster_nodes: ["The nodes that hold a lease", ({ peers }) => [[peers.length]]],
  node_controller: [
    "1 on the node that is the controller",
    ({ view, self }) => [[Number(view.controller === self.id)]],
  ],
  node_slots: ["The slots of this node", ({ self }) => [[self.info.slots]]],
  node_roles: [
    "The slots of this node in each role",
    ({ view, self }, { navigator, dispatcher }) => [
      [Number(navigator.shards > 0), { role: "navigator" }],
      [dispatcher.slots, { role: "dispatcher" }],
      [view.desired.nodes[self.id]?.processors ?? 0, { role: "processor" }],
    ],
  ],
  node_busy_slots: [
    "The slots' worth of work that this node has in flight",
    (_, { dispatcher }) => [[dispatcher.busy]],
  ],
  node_store_busy_ratio: [
    "The share of its time in which this node waits for the store",
    (_, { storeBusy }) => [[storeBusy]],
  ],
  tasks_running: ["The tasks that this node runs", (_, { dispatcher }) => [[dispatcher.running]]],
  tasks_in_flight: [
    "The tasks of one name that this node runs",
    ({ self }) => lanesOf([self]).map(({ workflow, task, inFlight }) => [inFlight, { workflow, task }]),
  ],
  tasks_in_flight_limit: [
    "The most tasks of one name that this node would run now",
    ({ self }) => lanesOf([self]).map(({ workflow, task, limit }) => [limit, { workflow, task }]),
  ],
};

/** The last beat, unless it is so old that the lease may be gone. */
function fresh({ sight }: Scene): Sight | undefined {
  return sight && performance.now() - sight.at < leaseMs ? sight : undefined;
}

function observe(meter: Meter, scene: Scene): void {
  for (const [name, [description, read]] of Object.entries(gauges)) {
    meter.createObservableGauge(`flyball_${name}`, { description }).addCallback((result) => {
      const { sight } = scene;
      for (const [value, labels] of sight?.self.report ? read(sight, sight.self.report) : [])
        result.observe(value, labels);
    });
  }
  meter
    .createObservableGauge("flyball_node_healthy", { description: "1 while this node renews its lease" })
    .addCallback((result) => result.observe(Number(!!fresh(scene))));
  meter
    .createObservableGauge("flyball_space_size", {
      description: "The events and tasks in the store, by where they wait",
    })
    .addCallback(async (result) => {
      if (!fresh(scene)) return;
      const sizes = await Promise.race([
        scene.space.history.sizes(scene.pool),
        sleep(sizesPatienceMs, {}, { ref: false }),
      ]);
      for (const [space, size] of Object.entries(sizes)) result.observe(size, { space });
    });
}

function counter(meter: Meter): (news: News) => void {
  const count = (name: string, description: string): ReturnType<Meter["createCounter"]> =>
    meter.createCounter(`flyball_${name}_total`, { description });
  const time = (name: string, description: string): ReturnType<Meter["createHistogram"]> =>
    meter.createHistogram(`flyball_${name}_duration_seconds`, {
      description,
      advice: { explicitBucketBoundaries: seconds },
    });
  const runs = count("runs", "The runs that this node has seen to their end");
  const tasks = count("tasks", "The tasks whose outcome this node has stored");
  const setbacks = count("failed_attempts", "The attempts that failed, were refused or were cut short");
  const runTimes = time("run", "From the start of a run to its end");
  const taskTimes = time("task", "The time of the last attempt of a task");
  return (news) => {
    const { workflow, createdAt, endedAt } = news.record;
    const nameOf = (step: number): string => `${step < 0 ? "undo " : ""}${news.graph.steps[Math.abs(step)]!.name}`;
    if ("ended" in news) {
      runs.add(1, { workflow, state: news.ended.state });
      runTimes.record(Math.max(0, (endedAt ?? news.at) - createdAt) / 1000, { workflow });
    } else if ("task" in news) {
      const task = nameOf(news.task.step);
      tasks.add(1, { workflow, task, state: news.task.state });
      taskTimes.record((news.task.ms ?? 0) / 1000, { workflow, task });
    } else if (news.line.source === "engine") {
      setbacks.add(1, { workflow, task: nameOf(news.line.step) });
    }
  };
}

function health(scene: Scene): { status: string; [figure: string]: unknown } {
  const sight = fresh(scene);
  // A node that drains is still well, and a supervisor must not kill it for that.
  const status = !sight ? "out-of-touch" : sight.self.report?.draining ? "draining" : "ok";
  return { status, node: scene.name, slots: sight?.self.info.slots, slotsWanted: sight?.view.desired.wanted };
}

/** Serves `/metrics` in Prometheus's format, and `/healthz`. */
export async function serveMetrics(scene: Scene, { host, port }: { host: string; port: number }): Promise<Outlet> {
  const exporter = new PrometheusExporter({ preventServerStart: true, withoutScopeInfo: true });
  const provider = new MeterProvider({ resource: scene.resource, readers: [exporter] });
  const meter = provider.getMeter("flyball");
  observe(meter, scene);
  const count = counter(meter);
  const server = createServer((request, response) => {
    const [path] = request.url!.split("?");
    if (path === "/metrics") return exporter.getMetricsRequestHandler(request, response);
    const body = path === "/healthz" ? health(scene) : undefined;
    response.writeHead(!body ? 404 : body.status === "out-of-touch" ? 503 : 200, {
      "content-type": "application/json",
    });
    response.end(JSON.stringify(body ?? { error: { message: "this port has /metrics and /healthz" } }));
  });
  const bound = await listen(server, host, port, "--metrics");
  // Nobody could find a port that the system chose.
  if (port === 0) scene.notice(`metrics are at http://${bracketed(host)}:${bound}/metrics`);
  return {
    hear: async (news) => news.forEach(count),
    close: async () => server.close().closeAllConnections(),
  };
}
