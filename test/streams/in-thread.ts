// The real processors, pipeline and ledger in one thread, with the plans and the losses that a test chooses.
import { setImmediate as turn } from "node:timers/promises";
import { ProcessorHandle } from "../../dist/streams/processor-pool.js";
import { TaskGrants } from "../../dist/streams/task-grants.js";
import { ReorderBuffer } from "../../dist/streams/core/reorder-buffer.js";
import { ItemPipeline } from "../../dist/streams/core/pipeline.js";
import { createPlugin } from "../../dist/streams/processor/processor.js";
import { externalLoss } from "../../dist/streams/transport/host.js";
import { decode, encode } from "../../dist/values/codec.js";
import { definitionOf } from "../../dist/workflow/definition.js";
import { createBudget } from "../tuning/budget.ts";

/** `plan` gives an arrangement. `upset` is asked at each turn, and may answer "replan" or "lose". */
export async function streamInThread(flow, inputs, { plan, nextFault, pick }) {
  const definition = definitionOf(flow);
  const { graph, hash } = definition;
  const buffer = new ReorderBuffer(
    { stored: 0, committed: 0, failed: 0, dropped: 0, live: false },
    graph.steps,
    new Map(),
  );
  const pipeline = new ItemPipeline(graph, buffer);
  const grants = new TaskGrants(graph, { budget: createBudget() }, () => []);
  const plugins = [];

  const host = {
    open({ onMessages }) {
      let open = true;
      const carry = (deliver) => (messages, blobs) => {
        const copy = JSON.parse(JSON.stringify(messages));
        setImmediate(() => open && deliver(copy, blobs));
      };
      const setup = { streamId: "test", graph: hash, filesDir: "", round: 0 };
      const plugin = createPlugin(setup, { definitions: [definition], send: carry(onMessages), writeStatus() {} });
      plugins.push(plugin);
      return { send: carry((messages, blobs) => plugin.onMessages(messages, blobs)), close: () => (open = false) };
    },
  };
  const onMessages = (processor, messages, blobs) =>
    messages.forEach((message, index) => {
      if (["request", "waiting", "release"].includes(message[0])) grants.receive(processor, message);
      else if (!["costs", "log"].includes(message[0])) pipeline.receive(processor, message, blobs[index]);
    });
  let processors = [];
  const install = () => {
    const nextPlan = plan();
    const size = nextPlan.clusters.reduce((sum, { replicas }) => sum + replicas, 0);
    while (processors.length < size) processors.push(new ProcessorHandle(host, { onMessages }));
    pipeline.setLayout(nextPlan, processors, pick([true, false]));
  };

  for (let next = 0, deadline = Date.now() + 30_000; buffer.undelivered.length < inputs.length; await turn()) {
    if (Date.now() > deadline) throw new Error(`it stands still at item ${buffer.undelivered.length}`);
    const fault = nextFault();
    if (fault === "lose" && processors.length > 0) {
      const processor = pick(processors);
      processors = processors.filter((other) => other !== processor);
      processor.channel.close();
      grants.releaseAll(processor);
      pipeline.recoverFromLoss(processor, externalLoss("was lost"));
    }
    if (fault === "replan" || !pipeline.layout) install();
    while (pipeline.restartQueue[0] && !pipeline.isInFlight(pipeline.restartQueue[0]))
      pipeline.startItem(pipeline.restartQueue.shift());
    if (pipeline.restartQueue.length === 0 && next < inputs.length) {
      const entry = { item: next, input: encode(inputs[next++]), arrivedAt: 0, admittedAt: performance.now() };
      buffer.uncommitted.push(entry);
      pipeline.startItem(entry);
    }
    if (pick([true, false])) {
      const pending = buffer.prepareCommit();
      buffer.applyCommit(pending);
      pipeline.recordCommit(pending.entries);
    }
  }
  for (const plugin of plugins) plugin.close();
  const results = buffer.undelivered.map(({ item, value, failure }) =>
    failure ? { item, failed: failure.task } : { item, output: decode(value) },
  );
  return { results, heldBytes: pipeline.bytes };
}
