// The entry point of telemetry. A node loads this file only when an output (metrics, traces or logs) is turned on, and
// then reports each commit and heartbeat to it. Each output's own code is loaded only if that output is on.
import { setTimeout as sleep } from "node:timers/promises";
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from "@opentelemetry/resources";
import type { OutputLine } from "../worker/log.ts";
import type { Batch } from "../store/batch.ts";
import type { PoolView } from "../store/cluster.ts";
import { hideUrlSecrets } from "../values/urls.ts";
import { printLogEntry } from "./log-entry.ts";
import { ChangeFeed, type RunChange } from "./change-feed.ts";
import { LogOutput, type LogSink } from "./logs.ts";
import type { TelemetryOutput, TelemetryContext } from "./context.ts";
import type { TelemetrySettings } from "./settings.ts";

/** The longest time for which an unreachable collector can delay the exit of a node. */
const closeTimeoutMs = 3000;
const nodeNamesMax = 1000;

/** The functions with which a node prints its own notices and the output of its tasks. */
interface ConsoleHooks {
  notice: (message: string) => void;
  print?: (printed: OutputLine) => void;
}

/** The node calls these methods, and uses `hooks` in place of its own functions for printing. */
export interface Telemetry {
  hooks: ConsoleHooks;
  onCommit(batch: Batch): void;
  onHeartbeat: (view: PoolView, lease: number) => void;
  close(): Promise<void>;
}

async function openLogSink(context: TelemetryContext, target: URL | "json"): Promise<LogSink> {
  if (target === "json") return { write: printLogEntry, close: async () => {} };
  return (await import("./log-export.ts")).collectorSink(context, target);
}

/** With `logsOnly`, nothing but log records is printed, so that each line of stderr is JSON. */
function loggingHooks(original: ConsoleHooks, logs: LogOutput, logsOnly: boolean): ConsoleHooks {
  return {
    notice(message) {
      logs.write({ at: Date.now(), level: "warn", message, fields: { source: "node" } });
      if (!logsOnly) original.notice(message);
    },
    print(printed) {
      const { source, task, text, stored } = printed;
      const fields = { source, task };
      // A line that also goes into the store is logged later, when its batch has been committed.
      if (!stored) logs.write({ at: Date.now(), level: "info", message: hideUrlSecrets(text.trimEnd()), fields });
      if (!logsOnly) original.print?.(printed);
    },
  };
}

export async function startTelemetry(
  { metrics, traces, logs: logTarget }: TelemetrySettings,
  node: Pick<TelemetryContext, "store" | "pool" | "name"> & ConsoleHooks,
): Promise<Telemetry> {
  const { store, pool, name } = node;
  // The resource is OpenTelemetry's description of this process. Environment variables can override its attributes.
  const resource = defaultResource()
    .merge(resourceFromAttributes({ "service.name": "flyball", "service.instance.id": name }))
    .merge(detectResources({ detectors: [envDetector] }));
  const notice = (message: string): void => hooks.notice(message);
  const context: TelemetryContext = { store, pool, name, resource, nodeNames: new Map(), notice };
  const sink = logTarget && (await openLogSink(context, logTarget));
  const logs = sink && new LogOutput(context, sink);
  const hooks = logs ? loggingHooks(node, logs, logTarget === "json") : { notice: node.notice, print: node.print };
  const outputs: TelemetryOutput[] = [
    metrics && (await (await import("./metrics.ts")).serveMetrics(context, metrics)),
    traces && new (await import("./traces.ts")).TraceOutput(context, traces),
    logs,
  ].filter((output) => output !== undefined);
  const onChanges = (changes: RunChange[]): Promise<unknown> => Promise.all(outputs.map((to) => to.onChanges(changes)));
  // The feed turns each committed batch into task results, log lines and ends of runs, and passes them to the outputs.
  const feed = new ChangeFeed(store, onChanges, notice);

  return {
    hooks,
    onCommit: (batch) => feed.recordCommit(batch),
    onHeartbeat(view, lease) {
      // The view is the state of the cluster at this heartbeat, and its members are the nodes of all pools.
      const self = view.members.find(({ id }) => id === lease);
      if (!self) return;
      const peers = view.members.filter((member) => member.pool === pool);
      context.heartbeat = { view, self, peers, at: performance.now() };
      if (context.nodeNames.size > nodeNamesMax + view.members.length) context.nodeNames.clear();
      for (const { id, info } of view.members) context.nodeNames.set(id, info.name);
      // The node already reports store errors, so they are ignored here.
      logs?.logDecisions().catch(() => {});
    },
    async close() {
      const timeout = sleep(closeTimeoutMs, "late", { ref: false });
      await Promise.race([feed.flush(), timeout]);
      const outcome = await Promise.race([Promise.all(outputs.map((output) => output.close())), timeout]);
      // The exporter is still retrying, so without this warning a short run would never report the problem.
      if (outcome === "late")
        hooks.notice(
          `some telemetry is dropped: it could not be sent in ${closeTimeoutMs / 1000} s; is the collector up?`,
        );
    },
  };
}
