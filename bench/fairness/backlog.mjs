// Starts a backlog of runs from a process of its own, for latency.ts. The argument is JSON.
import { connect } from "flyball";

const { store, workflow, input, options, count } = JSON.parse(process.argv[2]);
const engine = await connect({ store });
// The input of a map is one list of that length.
await engine.startMany(
  workflow,
  Array.isArray(input) ? [Array(count).fill(input[0])] : Array(count).fill(input),
  options,
);
await engine.close();
