// The program of the thread in which plans are made, so that no item waits for one.
import { parentPort, workerData } from "node:worker_threads";
import { proposePlan, type PlanningRequest } from "./propose.ts";

const abandoned = workerData as Int32Array;
const abandonedError = new Error("abandoned");

function checkpoint(): void {
  if (Atomics.load(abandoned, 0)) throw abandonedError;
}

parentPort!.on("message", ({ target, oneNode, allNodes }: PlanningRequest) => {
  try {
    parentPort!.postMessage(
      proposePlan({ target, oneNode: { ...oneNode, checkpoint }, allNodes: allNodes && { ...allNodes, checkpoint } }),
    );
  } catch (error) {
    if (error !== abandonedError) throw error;
    parentPort!.postMessage(undefined);
  }
});
