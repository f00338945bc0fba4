// The program of the thread in which plans are made, so that no item waits for one.
import { parentPort, workerData } from "node:worker_threads";
import { advise, type Question } from "./advise.ts";

const abandoned = workerData as Int32Array;
const leaving = new Error("abandoned");

function checkpoint(): void {
  if (Atomics.load(abandoned, 0)) throw leaving;
}

parentPort!.on("message", ({ aim, near, far }: Question) => {
  try {
    parentPort!.postMessage(advise({ aim, near: { ...near, checkpoint }, far: far && { ...far, checkpoint } }));
  } catch (error) {
    if (error !== leaving) throw error;
    parentPort!.postMessage(undefined);
  }
});
