import { setTimeout as sleep } from "node:timers/promises";
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from "@opentelemetry/resources";
import type { OutputLine } from "../runs/dispatcher/dispatcher.ts";
import type { Batch } from "../store/batch.ts";
import type { PoolView } from "../store/cluster.ts";
import { hideUrlSecrets } from "../values/urls.ts";
import { printLogEntry } from "./log-entry.ts";
import { ChangeFeed } from "./change-feed.ts";
import { LogOutput, type LogSink } from "./logs.ts";
import type { TelemetryOutput, TelemetryContext } from "./context.ts";
import type { TelemetrySettings } from "./settings.ts";

/** A collector that is away keeps a node from leaving no longer than this. */
const closeTimeoutMs = 3000;
const nodeNamesMax = 1000;

interface ConsoleHooks {
  notice: (message: string) => void;
  print?: (printed: OutputLine) => void;
}

/** What a node calls. Its voice takes the place of the node's own. */
export interface Telemetry {
  hooks: ConsoleHooks;
  onCommit(batch: Batch): void;
  onHeartbeat: (view: PoolView, lease: number) => void;
  close(): Promise<void>;
}

const stderrSink: LogSink = { write: printLogEntry, close: async () => {} };

/** With `alone`, the records are all that is written, so that each line of stderr is one. */
function loggingHooks(original: ConsoleHooks, logs: LogOutput, logsOnly: boolean): ConsoleHooks {
  return {
    notice(message) {
      logs.write({ at: Date.now(), level: "warn", message, fields: { source: "node" } });
      if (!logsOnly) original.notice(message);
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
      if (!logsOnly) original.print?.(printed);
    },
  };
}

/** Loads and starts only what the settings ask for. */
export async function startTelemetry(
  { metrics, traces, logs: logTarget }: TelemetrySettings,
  node: Pick<TelemetryContext, "store" | "pool" | "name"> & ConsoleHooks,
): Promise<Telemetry> {
  const { store, pool, name } = node;
  const resource = defaultResource()
    .merge(resourceFromAttributes({ "service.name": "flyball", "service.instance.id": name }))
    .merge(detectResources({ detectors: [envDetector] }));
  const context: TelemetryContext = {
    store,
    pool,
    name,
    resource,
    nodeNames: new Map(),
    notice: (message) => hooks.notice(message),
  };
  const sink =
    logTarget === "json"
      ? stderrSink
      : logTarget && (await import("./log-export.ts")).collectorSink(context, logTarget);
  const logs = sink && new LogOutput(context, sink);
  const hooks: ConsoleHooks = logs
    ? loggingHooks(node, logs, logTarget === "json")
    : { notice: node.notice, print: node.print };
  const outputs: TelemetryOutput[] = [
    metrics && (await (await import("./metrics.ts")).serveMetrics(context, metrics)),
    traces && new (await import("./traces.ts")).TraceOutput(context, traces),
    logs,
  ].filter((output) => output !== undefined);
  const feed = new ChangeFeed(
    store,
    async (changes) => void (await Promise.all(outputs.map((one) => one.onChanges(changes)))),
    context.notice,
  );

  return {
    hooks,
    onCommit: (batch) => feed.recordCommit(batch),
    onHeartbeat(view, lease) {
      const self = view.members.find(({ id }) => id === lease);
      if (!self) return;
      context.heartbeat = {
        view,
        self,
        peers: view.members.filter((member) => member.pool === pool),
        at: performance.now(),
      };
      if (context.nodeNames.size > nodeNamesMax + view.members.length) context.nodeNames.clear();
      for (const { id, info } of view.members) context.nodeNames.set(id, info.name);
      // The node itself hears of a store that fails.
      logs?.logDecisions().catch(() => {});
    },
    async close() {
      const timeout = sleep(closeTimeoutMs, "late", { ref: false });
      await Promise.race([feed.flush(), timeout]);
      const outcome = await Promise.race([Promise.all(outputs.map((output) => output.close())), timeout]);
      // The exporter is still retrying, so a short run would otherwise never hear that its collector is away.
      if (outcome === "late")
        hooks.notice(
          `some telemetry is dropped: it could not be sent in ${closeTimeoutMs / 1000} s; is the collector up?`,
        );
    },
  };
}
