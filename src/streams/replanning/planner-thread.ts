// The program of the thread in which plans are made. planner-client.ts starts it, sends it requests, and sets the shared
// flag that abandons a search.
import { parentPort, workerData } from "node:worker_threads";
import { proposePlan, type PlanningRequest } from "./propose.ts";

const abandoned = workerData as Int32Array;
const abandonedError = new Error("abandoned");

/** The search calls this between its stages, and ends if it throws. */
function checkpoint(): void {
  if (Atomics.load(abandoned, 0)) throw abandonedError;
}

// `target` is the throughput and latency to plan for. `oneNode` and `allNodes` have the costs and the processors for a
// plan on a single node, and for a plan that spans nodes.
parentPort!.on("message", ({ target, oneNode, allNodes }: PlanningRequest) => {
  try {
    const environments = { oneNode: { ...oneNode, checkpoint }, allNodes: allNodes && { ...allNodes, checkpoint } };
    parentPort!.postMessage(proposePlan({ target, ...environments }));
  } catch (error) {
    if (error !== abandonedError) throw error;
    parentPort!.postMessage(undefined);
  }
});
