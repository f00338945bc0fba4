import type { Admission } from "../admission/admission.ts";
import type { MachineMonitor } from "../admission/machine.ts";
import type { WorkerHealth } from "../runs/dispatcher/worker-health.ts";
import type { Catalog } from "../worker/protocol.ts";
import { StreamWorkerPool, type WorkersOfRuns } from "../streams/transport/worker-pool.ts";
import { Streaming, type StreamingOptions } from "../streams/streaming.ts";
import { identity } from "../store/identity.ts";
import type { NodeOptions } from "./options.ts";
import type { Tenure } from "./tenure.ts";

export type MakeStreaming = (node: {
  slots: number;
  admission: Admission;
  machine: MachineMonitor;
  tenure: () => Tenure;
  health: WorkerHealth;
  workersOfRuns: WorkersOfRuns;
}) => Streaming;

/** Does what takes time, or can fail, before the node joins. */
export async function prepareStreaming(options: NodeOptions, graphs: Catalog["graphs"]): Promise<MakeStreaming> {
  const { store, pool, code, streams, nats, tuning, labels = [], notice, print = () => {} } = options;
  const { codeDigests } = await code!.ready;
  const bus = nats === undefined ? undefined : await (await import("../streams/transport/nats/bus.ts")).openBus(nats, notice);
  return ({ slots, admission, machine, tenure, health, workersOfRuns }) => {
    const workers = new StreamWorkerPool(health, workersOfRuns);
    if (streams === "only") workers.release(code!);
    const host: StreamingOptions = {
      ...{ store, pool, labels, notice, print, bus, workers, admission, codeDigests },
      slots: Math.min(slots, tuning?.inFlightMax ?? Infinity),
      bounds: { memoryBytes: tuning?.memoryBytes, inFlightMax: tuning?.inFlightMax, memory: () => machine.memory() },
      name: identity().name,
      graphs: new Map(graphs.map(({ hash, graph }) => [hash, graph])),
      lease: () => tenure().lease,
      wake: () => tenure().wake(),
      onDemandChange: () => tenure().urge(),
    };
    return new Streaming(host, streams === "too");
  };
}
