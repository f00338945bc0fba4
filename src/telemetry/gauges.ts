// Computes the metrics whose values are read each time Prometheus asks for them (a scrape). The functions are pure, and
// metrics.ts calls them. An unknown value is left out, because a 0 or an old value would mislead.
import type { Attributes } from "@opentelemetry/api";
import type { Attention } from "../controller/attention.ts";
import type { NodeReport } from "../store/cluster.ts";
import type { PoolCounts } from "../store/history.ts";
import type { StreamRecord } from "../store/streams.ts";
import { queueLoadsOf } from "./sample.ts";
import type { HeartbeatView } from "./context.ts";

/** The figures that a heartbeat does not carry, and that must be read from the store. */
export interface StoreStats {
  /** The numbers of events, timers and jobs in the store. */
  sizes: PoolCounts;
  /** The runs that need a person. */
  attention: Attention | undefined;
  /** The streams that this node owns. */
  streams: StreamRecord[];
  /** All services, whichever node runs them, if any does. */
  services?: { id: string; isRunning: boolean; isPaused: boolean; problems: string[] }[];
}

type GaugeValues = [value: number | undefined, labels?: Attributes][];
/** For each metric's name, its help text and the function that reads its values. */
type GaugeTable<From extends unknown[]> = Record<string, [description: string, read: (...from: From) => GaugeValues]>;

export interface GaugeMetric {
  name: string;
  description: string;
  points: { value: number; labels: Attributes }[];
}

/** Makes one value for each key of `values`, with that key as the value of the Prometheus label. */
function labelled(label: string, values: Record<string, number | undefined>): GaugeValues {
  return Object.entries(values).map(([name, value]) => [value, { [label]: name }]);
}

/**
 * These come from the node's last heartbeat. `view.desired` has the controller's decisions, `peers` are the nodes of
 * the pool, and the `NodeReport` is the load that this node reported.
 */
const nodeGauges: GaugeTable<[HeartbeatView, NodeReport]> = {
  cluster_slots_wanted: [
    "The slots that the controller could use, for an autoscaler",
    ({ view }) => [[view.desired.wanted]],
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
    ({ view, self }, { navigator, dispatcher }) =>
      labelled("role", {
        // A node is a navigator if it holds any shard, which is a share of the pool's runs.
        navigator: Number(navigator.shards > 0),
        dispatcher: dispatcher.slots,
        processor: view.desired.nodes[self.id]?.processors ?? 0,
      }),
  ],
  node_busy_slots: ["The average number of busy slots on this node", (_, { dispatcher }) => [[dispatcher.busy]]],
  node_store_busy_ratio: [
    "The share of its time in which this node waits for the store",
    (_, { storeBusy }) => [[storeBusy]],
  ],
  tasks_running: ["The tasks that this node runs", (_, { dispatcher }) => [[dispatcher.running]]],
  tasks_in_flight: [
    "The tasks that this node runs, by task name",
    ({ self }) => queueLoadsOf([self]).map(({ workflow, task, inFlight }) => [inFlight, { workflow, task }]),
  ],
  tasks_in_flight_limit: [
    "The most tasks that this node would run now, by task name",
    ({ self }) => queueLoadsOf([self]).map(({ workflow, task, limit }) => [limit, { workflow, task }]),
  ],
};

/** A stream's `report` has the measurements and the plan that its owner stored last. */
const streamGauges: GaugeTable<[StreamRecord]> = {
  stream_items_total: [
    "The items whose results are stored, since the stream was first started",
    // A closing item that fails is counted as failed, although it is not among the committed inputs.
    ({ committed, failed, dropped, skipped }) =>
      labelled("state", { done: Math.max(0, committed - failed - dropped - skipped), failed, dropped, skipped }),
  ],
  stream_late_items_total: ["The items that came after their window had closed", ({ late }) => [[late]]],
  stream_replans_total: ["The changes of plan", ({ report }) => [[report?.replans]]],
  stream_items_in_flight: ["The items that are admitted and not yet stored", ({ report }) => [[report?.inFlight]]],
  stream_processors: ["The processors that the stream has", ({ report }) => [[report?.processors]]],
  stream_items_per_second: [
    "The throughput that is asked for, predicted and measured, and the rate at which items arrive",
    ({ objective, report }) =>
      labelled("figure", {
        objective: objective.throughput,
        predicted: report?.planned?.plan.throughput,
        measured: report?.measured.throughput,
        arrivals: report?.measured.arrivals,
      }),
  ],
  stream_latency_seconds: [
    "The time from admission to commit that is asked for, predicted and measured",
    ({ objective, report }) =>
      labelled("figure", {
        objective: objective.latency,
        predicted: report?.planned?.plan.latency,
        ...report?.measured.latency,
      }),
  ],
  stream_queueing_seconds: [
    "The 95th percentile of the wait to be admitted",
    ({ report }) => [[report?.measured.queueing]],
  ],
  stream_source_gaps_total: [
    "The gaps that the stream's source has reported",
    ({ kind, gaps }) => [[kind === "iterable" ? undefined : (gaps?.count ?? 0)]],
  ],
  stream_source_restarts_total: [
    "How often this owner has called the source again after a failure",
    ({ report }) => [[report?.source?.restarts]],
  ],
  stream_objective_unmet: [
    "1 while the stream says that it misses its objective",
    ({ report }) => [[Number(!!report?.unmet)]],
  ],
};

const serviceGauges: GaugeTable<[NonNullable<StoreStats["services"]>[number]]> = {
  service_running: ["1 while a node runs the service", ({ isRunning }) => [[Number(isRunning)]]],
  service_paused: ["1 while the service is paused", ({ isPaused }) => [[Number(isPaused)]]],
  service_needs_attention: ["1 while the service needs a person", ({ problems }) => [[Number(problems.length > 0)]]],
};

function gauge(name: string, description: string, values: GaugeValues): GaugeMetric {
  const points = values.flatMap(([value, labels = {}]) => (value === undefined ? [] : [{ value, labels }]));
  return { name: `flyball_${name}`, description, points };
}

/** `heartbeat` is undefined while the node cannot reach the store. */
export function gaugesOf(heartbeat: HeartbeatView | undefined, stats: StoreStats | undefined): GaugeMetric[] {
  const report = heartbeat?.self.report;
  const perStream = (read: (stream: StreamRecord) => GaugeValues): GaugeValues =>
    (stats?.streams ?? []).flatMap((stream) =>
      read(stream).map(([value, labels]) => [value, { workflow: stream.workflow, stream: stream.id, ...labels }]),
    ) as GaugeValues;
  const isHealthy = !!heartbeat && !report?.unhealthy;
  // A "space" is a place in the store where events or tasks wait, such as `timers`.
  const sizes = labelled("space", { ...stats?.sizes });
  const { stranded, inDoubt, owesUndo, onFailureFailed } = stats?.attention ?? {};
  const attention = {
    stranded: stranded?.count,
    in_doubt: inDoubt?.count,
    owes_undo: owesUndo?.count,
    on_failure_failed: onFailureFailed?.count,
  };
  return [
    gauge("node_healthy", "1 while this node renews its lease and can start workers", [[Number(isHealthy)]]),
    gauge("space_size", "The events and tasks in the store, by where they wait", sizes),
    gauge("runs_needing_attention", "The runs that need a person, by reason", labelled("reason", attention)),
    ...Object.entries(nodeGauges).map(([name, [description, read]]) =>
      gauge(name, description, report ? read(heartbeat, report) : []),
    ),
    ...Object.entries(streamGauges).map(([name, [description, read]]) => gauge(name, description, perStream(read))),
    ...Object.entries(serviceGauges).map(([name, [description, read]]) =>
      gauge(
        name,
        description,
        (stats?.services ?? []).map((service) => [read(service)[0]![0], { stream: service.id }]),
      ),
    ),
  ].filter(({ points }) => points.length > 0);
}
