import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { ValueType, type HrTime } from "@opentelemetry/api";
import { PrometheusExporter } from "@opentelemetry/exporter-prometheus";
import { AggregationTemporality, DataPointType, MeterProvider } from "@opentelemetry/sdk-metrics";
import type { MetricData, MetricProducer } from "@opentelemetry/sdk-metrics";
import { readAttention, type Attention } from "../controller/attention.ts";
import { leaseMs } from "../controller/liveness.ts";
import { Pacer } from "../controller/pacer.ts";
import { counters } from "./counters.ts";
import { gaugesOf, type Gauge, type Stored } from "./gauges.ts";
import { bracketed, listen } from "./listen.ts";
import type { Outlet, Scene, Sight } from "./scene.ts";

/** However often it is scraped, the store is asked this seldom: counting long queues takes the engine's own time. */
const askEveryMs = 1000;
const patienceMs = 2000;

/** The last beat, unless it is so old that the lease may be gone. */
function fresh({ sight }: Scene): Sight | undefined {
  return sight && performance.now() - sight.at < leaseMs ? sight : undefined;
}

function storeReader({ store, pool }: Scene): (sight: Sight) => Promise<Stored | undefined> {
  let last: Promise<Stored | undefined>;
  let staleAt = 0;
  // Looking for stranded runs takes longer the more runs are unfinished.
  const pacer = new Pacer(0, 50);
  let attention: Attention | undefined;
  const read = async ({ self, peers }: Sight): Promise<Stored> => ({
    attention: pacer.due ? (attention = await pacer.run(() => readAttention(store, peers, 0, pool))) : attention,
    sizes: await store.history.sizes(pool),
    streams: (await store.streams.running()).filter(({ owner }) => owner === self.id),
  });
  return (sight) => {
    if (performance.now() >= staleAt) {
      staleAt = Infinity;
      // The node itself hears of a store that fails.
      last = read(sight)
        .catch(() => undefined)
        .finally(() => (staleAt = performance.now() + askEveryMs));
    }
    return Promise.race([last, sleep(patienceMs, undefined, { ref: false })]);
  };
}

function metricOf({ name, meaning, points }: Gauge): MetricData {
  const now: HrTime = [Math.floor(Date.now() / 1000), 0];
  const metric = {
    descriptor: { name, description: meaning, unit: "", valueType: ValueType.DOUBLE },
    aggregationTemporality: AggregationTemporality.CUMULATIVE,
    dataPoints: points.map(({ value, labels }) => ({ value, attributes: labels, startTime: now, endTime: now })),
  };
  return name.endsWith("_total")
    ? { ...metric, dataPointType: DataPointType.SUM, isMonotonic: true }
    : { ...metric, dataPointType: DataPointType.GAUGE };
}

/** The SDK's own gauges would repeat the last figure of a task or a stream for ever, once it is gone. */
function gaugeProducer(scene: Scene): MetricProducer {
  const readStore = storeReader(scene);
  return {
    async collect() {
      const sight = fresh(scene);
      const metrics = gaugesOf(sight, sight && (await readStore(sight))).map(metricOf);
      const scopeMetrics = [{ scope: { name: "flyball" }, metrics }];
      return { resourceMetrics: { resource: scene.resource, scopeMetrics }, errors: [] };
    },
  };
}

function health(scene: Scene): { status: string; [figure: string]: unknown } {
  const sight = fresh(scene);
  const { draining, unhealthy } = sight?.self.report ?? {};
  const status = !sight ? "out-of-touch" : draining ? "draining" : unhealthy ? "unhealthy" : "ok";
  const [slots, slotsWanted] = [sight?.self.info.slots, sight?.view.desired.wanted];
  return { status, problem: unhealthy?.cause, node: scene.name, slots, slotsWanted };
}

/** Serves `/metrics` in Prometheus's format, and `/healthz`. */
export async function serveMetrics(scene: Scene, { host, port }: { host: string; port: number }): Promise<Outlet> {
  const exporter = new PrometheusExporter({
    preventServerStart: true,
    withoutScopeInfo: true,
    metricProducers: [gaugeProducer(scene)],
  });
  const provider = new MeterProvider({ resource: scene.resource, readers: [exporter] });
  const count = counters(provider.getMeter("flyball"));
  const server = createServer((request, response) => {
    const [path] = request.url!.split("?");
    if (path === "/metrics") return exporter.getMetricsRequestHandler(request, response);
    const body = path === "/healthz" ? health(scene) : undefined;
    // A node that drains is still well, and a supervisor must not kill it for that.
    response.writeHead(!body ? 404 : ["ok", "draining"].includes(body.status) ? 200 : 503, {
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
