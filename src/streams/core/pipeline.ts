// Follows items through the processors: it starts each item, says where its values go, gathers its result, and restarts
// it if a processor is lost. item-admission.ts starts the items, and step.ts passes on the processors' messages. A
// layout is a plan on particular processors. A pass is one trip of an item through a layout, and its route is the
// item's processor in each cluster.
import { decode, encode, type Encoded } from "../../values/codec.ts";
import { toFailure } from "../../values/failure.ts";
import { resolveRefs } from "../../workflow/graph.ts";
import type { ProcessorLoss } from "../transport/host.ts";
import type { ItemMessage, ToProcessor } from "../transport/protocol.ts";
import { attributeCrash, historyOf } from "./crash-attribution.ts";
import { heldBytesOf, type ItemEntry, type ItemResult } from "./entry.ts";
import type { Payload } from "./events.ts";
import { clearLayout, enterLayout, leaveLayout } from "./layouts.ts";
import { send, type ItemPass, type OwnerState, type ProcessorState } from "./state.ts";
import { recordFinishedItem } from "./throttle.ts";
import { moveTo } from "./transitions.ts";

/** Sends a new item, or the first of the restart queue, through the current layout. */
export function startItem(owner: OwnerState, entry: ItemEntry): void {
  const { pipeline } = owner;
  const { item, input, history } = entry;
  // Only an item that restarts has a history.
  if (history) {
    pipeline.restartQueue.shift();
    owner.commands.push({ type: "remove-files", item, pass: history.restarts - 1 });
  } else pipeline.bytes += input.length;
  const failure = history?.finalFailure ?? entry.inputFailure;
  if (failure) return finishItem(owner, entry, { item, failure }, 0);

  moveTo("item", entry, "active");
  // An item that is suspected of a crash is isolated: no other item may be in flight.
  pipeline.isIsolating = !!history?.isIsolated;
  const layout = owner.layouts.current!;
  const route = enterLayout(owner, layout, item);
  pipeline.passes.set(item, { entry, layout, route, unfinished: route.length, outputs: [], bytes: 0 });
  // Whole numbers are quicker to encode. An item that restarts keeps its time, and so its priority.
  const admittedAt = Math.round(entry.admittedAt);
  const message: ToProcessor = ["admit", item, layout.id, admittedAt];
  if (history) message.push({ restarts: history.restarts, crashes: history.crashes });
  route.forEach((processor, cluster) => {
    processor.items.add(item);
    send(owner, processor, message, layout.clusters[cluster]!.takesInput ? input : undefined);
  });
}

/**
 * A message is `[kind, item, index]`. The index is a step, except in "output", where it numbers a value of the output.
 */
export function onItemMessage(owner: OwnerState, from: ProcessorState, message: ItemMessage, payload: Payload): void {
  const pass = owner.pipeline.passes.get(message[1])!;
  const { entry, layout, route } = pass;
  if (message[0] === "done") return endOnProcessor(owner, pass, from);
  // The item will restart, so the results of this pass are ignored.
  if (entry.state === "discarding") return;
  const [kind, item, index] = message;
  pass.bytes += payload.length;
  owner.pipeline.bytes += payload.length;
  if (kind === "output") pass.outputs[index] = copyIfSmall(payload);
  else if (kind === "state") (entry.scanStates ??= []).push([index, copyIfSmall(payload)]);
  else if (kind === "failed") {
    if (!pass.failure) for (const processor of route) send(owner, processor, ["halt", item]);
    // The earliest step's failure is reported, so that the result depends less on timing.
    if (index < (pass.failure?.step ?? Infinity)) pass.failure = { step: index, failure: message[3] };
  } else {
    // A step has ended, so tell the other clusters that depend on it.
    for (const { cluster, needsValue } of layout.clusters[route.indexOf(from)]!.recipients.get(index)!)
      send(owner, route[cluster]!, [kind, item, index], needsValue ? payload : undefined);
  }
}

export function releaseCommitted({ pipeline }: OwnerState, entries: readonly ItemEntry[]): void {
  for (const entry of entries) pipeline.bytes -= entry.input.length + heldBytesOf(entry);
}

/**
 * Restarts the items of a lost processor from their inputs. A scan's state may already include those items, so in a
 * graph with scans all later items restart too, on a new layout that begins with the stored scan states.
 */
export function recoverFromLoss(owner: OwnerState, processor: ProcessorState, loss: ProcessorLoss): void {
  const { pipeline, buffer, hasScans } = owner;
  const passes = [...processor.items].map((item) => pipeline.passes.get(item)!);
  const held = passes.map(({ entry }) => entry);
  attributeCrash(held, loss, owner.graph.steps);
  if (owner.layouts.current?.processors.includes(processor) || (hasScans && held.length > 0)) clearLayout(owner);
  const first = Math.min(...processor.items);
  for (const entry of hasScans ? buffer.uncommitted.filter(({ item }) => item >= first) : held)
    if (entry.state === "active" || entry.state === "finished") queueRestart(owner, entry);
  pipeline.restartQueue.sort((a, b) => a.item - b.item);
  for (const pass of passes) endOnProcessor(owner, pass, processor);
}

function queueRestart(owner: OwnerState, entry: ItemEntry): void {
  const { pipeline } = owner;
  const { item } = entry;
  const pass = pipeline.passes.get(item);
  moveTo("item", entry, pass ? "discarding" : "restarting");
  if (!pass) pipeline.bytes -= heldBytesOf(entry);
  entry.result = entry.scanStates = undefined;
  historyOf(entry).restarts++;
  pipeline.restartQueue.push(entry);
  for (const processor of pass?.route ?? []) if (processor.items.has(item)) send(owner, processor, ["discard", item]);
}

/** The processor has finished with the item, or is lost. The pass ends when this was its last processor. */
function endOnProcessor(owner: OwnerState, pass: ItemPass, processor: ProcessorState): void {
  const { entry, bytes } = pass;
  processor.items.delete(entry.item);
  if (--pass.unfinished > 0) return;
  owner.pipeline.passes.delete(entry.item);
  owner.pipeline.bytes -= bytes;
  owner.pipeline.isIsolating = false;
  leaveLayout(owner, pass.layout);
  if (entry.state === "discarding") moveTo("item", entry, "restarting");
  else finishItem(owner, entry, resultOf(owner, pass), bytes);
}

function finishItem(owner: OwnerState, entry: ItemEntry, result: ItemResult, passBytes: number): void {
  moveTo("item", entry, "finished");
  entry.result = result;
  owner.pipeline.bytes += heldBytesOf(entry);
  recordFinishedItem(owner, entry.input.length + passBytes);
}

function resultOf({ graph }: OwnerState, { entry: { item }, failure, outputs }: ItemPass): ItemResult {
  if (failure) return { item, failure: failure.failure };
  // The workflow's output is either one reference to a step's value, or a tree of lists and objects with references.
  if ("ref" in graph.output) return { item, value: outputs[0]! };
  try {
    // `resolveRefs` visits the references in the order in which `outputs` is numbered.
    const output = resolveRefs(graph.output, () => decode(outputs.shift()!));
    return { item, value: encode(output, "the output") };
  } catch (error) {
    return { item, failure: { task: "(output)", attempt: 0, ...toFailure(error) } };
  }
}

/** A payload shares the buffer of all the messages that came with it. A copy lets that large buffer be freed. */
function copyIfSmall(payload: Payload): Encoded {
  const bytes = payload as Encoded;
  return bytes.buffer.byteLength > Math.max(Buffer.poolSize, 2 * bytes.length) ? Buffer.from(bytes) : bytes;
}
