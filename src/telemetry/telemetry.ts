import { setTimeout as sleep } from "node:timers/promises";
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from "@opentelemetry/resources";
import type { Printed } from "../runs/dispatcher/dispatcher.ts";
import type { Batch } from "../store/batch.ts";
import type { PoolView } from "../store/cluster.ts";
import { hideUrlSecrets } from "../values/urls.ts";
import { printEntry } from "./entry.ts";
import { Feed } from "./feed.ts";
import { Logs, type Sink } from "./logs.ts";
import type { Outlet, Scene } from "./scene.ts";
import type { TelemetrySettings } from "./settings.ts";

/** A collector that is away keeps a node from leaving no longer than this. */
const closeMs = 3000;
const namesMax = 1000;

interface Voice {
  notice: (message: string) => void;
  print?: (printed: Printed) => void;
}

/** What a node calls. Its voice takes the place of the node's own. */
export interface Telemetry {
  voice: Voice;
  committed(batch: Batch): void;
  seen: (view: PoolView, lease: number) => void;
  close(): Promise<void>;
}

const stderrSink: Sink = { write: printEntry, close: async () => {} };

/** With `alone`, the records are all that is written, so that each line of stderr is one. */
function voiceOf(own: Voice, logs: Logs, alone: boolean): Voice {
  return {
    notice(message) {
      logs.write({ at: Date.now(), level: "warn", message, fields: { source: "node" } });
      if (!alone) own.notice(message);
    },
    print(printed) {
      const { source, task, text, stored } = printed;
      if (!stored)
        logs.write({
          at: Date.now(),
          level: "info",
          message: hideUrlSecrets(text.trimEnd()),
          fields: { source, task },
        });
      if (!alone) own.print?.(printed);
    },
  };
}

/** Loads and starts only what the settings ask for. */
export async function startTelemetry(
  { metrics, traces, logs: logsTo }: TelemetrySettings,
  node: Pick<Scene, "store" | "pool" | "name"> & Voice,
): Promise<Telemetry> {
  const { store, pool, name } = node;
  const resource = defaultResource()
    .merge(resourceFromAttributes({ "service.name": "flyball", "service.instance.id": name }))
    .merge(detectResources({ detectors: [envDetector] }));
  const scene: Scene = { store, pool, name, resource, names: new Map(), notice: (message) => voice.notice(message) };
  const sink =
    logsTo === "json" ? stderrSink : logsTo && (await import("./log-export.ts")).collectorSink(scene, logsTo);
  const logs = sink && new Logs(scene, sink);
  const voice: Voice = logs ? voiceOf(node, logs, logsTo === "json") : { notice: node.notice, print: node.print };
  const outlets: Outlet[] = [
    metrics && (await (await import("./metrics.ts")).serveMetrics(scene, metrics)),
    traces && new (await import("./traces.ts")).Traces(scene, traces),
    logs,
  ].filter((outlet) => outlet !== undefined);
  const feed = new Feed(
    store,
    async (news) => void (await Promise.all(outlets.map((one) => one.hear(news)))),
    scene.notice,
  );

  return {
    voice,
    committed: (batch) => feed.committed(batch),
    seen(view, lease) {
      const self = view.members.find(({ id }) => id === lease);
      if (!self) return;
      scene.sight = { view, self, peers: view.members.filter((member) => member.pool === pool), at: performance.now() };
      if (scene.names.size > namesMax + view.members.length) scene.names.clear();
      for (const { id, info } of view.members) scene.names.set(id, info.name);
      // The node itself hears of a store that fails.
      logs?.tellDecisions().catch(() => {});
    },
    async close() {
      const late = sleep(closeMs, "late", { ref: false });
      await Promise.race([feed.settled(), late]);
      const outcome = await Promise.race([Promise.all(outlets.map((outlet) => outlet.close())), late]);
      // The exporter is still retrying, so a short run would otherwise never hear that its collector is away.
      if (outcome === "late")
        voice.notice(`some telemetry is dropped: it could not be sent in ${closeMs / 1000} s; is the collector up?`);
    },
  };
}
