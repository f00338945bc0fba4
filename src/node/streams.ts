// Connects a node to the code for streams, and to NATS if it has a URL. `prepareNode` imports this file only for a node
// that may run streams, so that `flyball run` starts sooner.
import { ownIdentity } from "../store/process-identity.ts";
import { Streaming, type StreamingOptions } from "../streams/streaming.ts";
import type { Catalog } from "../worker/protocol.ts";
import type { NodeOptions } from "./options.ts";

/** Creates the node's `Streaming`, from the parts of the node that do not exist until its components are built. */
export type MakeStreaming = (
  parts: Pick<StreamingOptions, "slots" | "budget" | "workers" | "lease" | "wake" | "onDemandChange">,
) => Streaming;

export async function prepareStreaming(options: NodeOptions, catalog: Catalog): Promise<MakeStreaming> {
  const { store, pool, streams, nats, tuning, labels, notice, print } = options;
  // A stream that is opened by name chooses among the node's graphs in the same order as a run does.
  const graphs = new Map((await store.deployOrder.sort(catalog.graphs)).map(({ hash, graph }) => [hash, graph]));
  const bus =
    nats === undefined ? undefined : await (await import("../streams/transport/nats/bus.ts")).openBus(nats, notice);
  const node = { store, pool, labels, notice, print, bus, graphs, codeDigests: catalog.codeDigests };
  return (parts) => {
    const slots = Math.min(parts.slots, tuning.inFlightMax ?? Infinity);
    return new Streaming({ ...node, ...parts, slots, name: ownIdentity().name }, streams === "also");
  };
}
