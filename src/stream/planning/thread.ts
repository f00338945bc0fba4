// The program of the thread in which plans are made, so that no item waits for one.
import { parentPort } from "node:worker_threads";
import { advise, type Question } from "./advise.ts";

parentPort!.on("message", (question: Question) => parentPort!.postMessage(advise(question)));
