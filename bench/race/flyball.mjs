// Runs one trial on Flyball and prints the result. `runTrial` starts this program, or a peer's program in bench/peers.
import { open } from "flyball";
import * as flows from "./flows.mjs";
import { printResult, trial, latency, throughput, width } from "./rounds.mjs";

const options = trial.without && (await import("./ablations.mjs")).ablations[trial.without]();
const engine = await open({ workflows: [new URL("flows.mjs", import.meta.url)], store: trial.store, ...options });
const flow = flows[trial.shape];

async function runAll(inputs) {
  const runs = await engine.startMany(
    flow,
    trial.shape === "loop" ? inputs.map((n) => ({ n, end: n + width })) : inputs,
  );
  const outputs = await Promise.all(runs.map((run) => run.result()));
  return outputs.map((output) => (Array.isArray(output) ? output.reduce((a, b) => a + b) : output));
}

const result = await (trial.shape === "three"
  ? latency(async (input) => (await engine.start(flow, input)).result())
  : throughput(runAll));
await engine.close();
printResult(result);
