// The thread in which curve.ts searches for a stream's trade-off curve: the plans with the least latency at each
// throughput. It posts the plans once and ends.
import { setPriority, getPriority } from "node:os";
import { parentPort, workerData } from "node:worker_threads";
import { tradeOff, type Graph } from "../planner/index.ts";

// The stream itself may need this core, so the thread lowers its priority to a nice value of at least 10. Only Linux
// keeps a priority for each thread.
if (process.platform === "linux") setPriority(Math.max(getPriority(), 10));

const { graph, processors } = workerData as { graph: Graph; processors: number };
const plans = tradeOff(graph, { processors }, { effort: "low" });
parentPort!.postMessage(plans.map(({ throughput, latency, processors }) => ({ throughput, latency, processors })));
