import { parentPort, workerData } from "node:worker_threads";
import { tradeOff, type Graph } from "../planner/index.ts";

const { graph, processors } = workerData as { graph: Graph; processors: number };
const plans = tradeOff(graph, { processors }, { effort: "low" });
parentPort!.postMessage(plans.map(({ throughput, latency, processors }) => ({ throughput, latency, processors })));
