import type { Budget } from "../admission/budget.ts";
import type { WorkerPool } from "../worker/parent/worker-pool.ts";
import type { Catalog } from "../worker/protocol.ts";
import { Streaming, type StreamingOptions } from "../streams/streaming.ts";
import { ownIdentity } from "../store/process-identity.ts";
import type { NodeOptions } from "./options.ts";
import type { LeaseSession } from "./lease-session.ts";

export type MakeStreaming = (node: {
  slots: number;
  budget: Budget;
  session: () => LeaseSession;
  workers: WorkerPool;
}) => Streaming;

/** Does what takes time, or can fail, before the node joins. */
export async function prepareStreaming(options: NodeOptions, graphs: Catalog["graphs"]): Promise<MakeStreaming> {
  const { store, pool, firstWorker, streams, nats, tuning, labels = [], notice, print = () => {} } = options;
  const { codeDigests } = await firstWorker.ready;
  const bus =
    nats === undefined ? undefined : await (await import("../streams/transport/nats/bus.ts")).openBus(nats, notice);
  return ({ slots, budget, session, workers }) => {
    const streamingOptions: StreamingOptions = {
      ...{ store, pool, labels, notice, print, bus, workers, budget, codeDigests },
      slots: Math.min(slots, tuning?.inFlightMax ?? Infinity),
      name: ownIdentity().name,
      graphs: new Map(graphs.map(({ hash, graph }) => [hash, graph])),
      lease: () => session().lease,
      wake: () => session().wake(),
      onDemandChange: () => session().reportNow(),
    };
    return new Streaming(streamingOptions, streams === "also");
  };
}
