import { FlowProducer, Queue, Worker } from "bullmq";
import Redis from "ioredis";
import { printResult, trial, latency, throughput, width } from "../race/rounds.mjs";

const connection = () => new Redis(trial.port, "127.0.0.1", { maxRetriesPerRequest: null });
const queueName = `q${process.pid}`;
const producer = new FlowProducer({ connection: connection() });
const waiting = new Map();

// A job that has children must ask Redis for their values.
const worker = new Worker(
  queueName,
  async (task) => {
    if (task.name === "leaf") return task.data.n + 1;
    const values = Object.values(await task.getChildrenValues());
    return task.name === "join" ? values.reduce((a, b) => a + b) : values[0] + 1;
  },
  { connection: connection(), concurrency: 200 },
);
// Hearing from the worker in this process is quicker than QueueEvents.
worker.on("completed", (task, result) => task.parent || waiting.get(task.data.run)(result));
await Promise.all([worker.waitUntilReady(), new Queue(queueName, { connection: connection() }).waitUntilReady()]);

function tree(n) {
  const leaf = { name: "leaf", queueName, data: { n } };
  if (trial.shape === "parallel")
    return { name: "join", queueName, data: { run: n }, children: Array(width).fill(leaf) };
  let node = leaf;
  for (let depth = trial.shape === "three" ? 3 : width; depth > 1; depth--)
    node = { name: "link", queueName, data: { run: n }, children: [node] };
  return node;
}

async function runAll(inputs) {
  const results = inputs.map((n) => new Promise((resolve) => waiting.set(n, resolve)));
  for (let from = 0; from < inputs.length; from += 100)
    await producer.addBulk(inputs.slice(from, from + 100).map(tree));
  return Promise.all(results);
}

// The parent that joins ten parallel jobs is a job too, and is counted as one.
printResult(
  await (trial.shape === "three"
    ? latency(async (n) => (await runAll([n]))[0])
    : throughput(runAll, trial.shape === "parallel" ? width + 1 : width)),
);
