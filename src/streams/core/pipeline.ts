// Follows items through the processors: it starts each item, says where its values go, gathers its result, and restarts
// it if a processor is lost. item-admission.ts starts the items, and step.ts passes on the processors' messages. A
// layout is a plan on particular processors. A pass is one trip of an item through a layout, and its route is the
// item's processor in each cluster.
import { plural } from "../../values/units.ts";
import { decode, encode, UNDEFINED, type Encoded } from "../../values/codec.ts";
import { toFailure } from "../../values/failure.ts";
import { resolveRefs } from "../../workflow/graph.ts";
import { dependentsOf } from "../../workflow/keyed.ts";
import type { ProcessorLoss } from "../transport/host.ts";
import type { ItemMessage, ToProcessor } from "../transport/protocol.ts";
import { isValueMessage } from "../transport/value-messages.ts";
import { fillClosingOutputs } from "./closing-values.ts";
import { attributeCrash, historyOf } from "./crash-attribution.ts";
import { saltOf, heldBytesOf, type ItemEntry, type ItemResult } from "./entry.ts";
import type { Payload } from "./events.ts";
import { clearLayout, enterLayout, leaveLayout } from "./layouts.ts";
import { countBytes, freeValues, passOn, recordBrokenLink, sendRoutes } from "./routing.ts";
import { send, type ItemPass, type OwnerState, type ProcessorState } from "./state.ts";
import { recordFinishedItem } from "./throttle.ts";
import { moveTo } from "./transitions.ts";
import { beginTurns, cancelTurns, closedWindowsOf, missedWindowsOf, usualProcessorOf } from "./turns.ts";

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
  if (owner.inputSalt !== undefined) entry.salt ??= saltOf(entry, owner.inputSalt);
  // An item that is suspected of a crash is isolated: no other item may be in flight.
  pipeline.isIsolating = !!history?.isIsolated;
  const layout = owner.layouts.current!;
  const route = enterLayout(owner, layout, item, usualProcessorOf(owner, entry));
  const pass: ItemPass = { entry, layout, route, unfinished: route.length, outputs: [], bytes: 0, peakBytes: 0 };
  pipeline.passes.set(item, pass);
  sendRoutes(owner, pass);
  if (owner.keyed) beginTurns(owner, pass);
  // Whole numbers are quicker to encode. An item that restarts keeps its time, and so its priority.
  const admittedAt = Math.round(entry.admittedAt);
  const message: ToProcessor = ["admit", item, layout.id, admittedAt];
  if (history || entry.salt) message.push(history ? { restarts: history.restarts, crashes: history.crashes } : null);
  if (entry.salt) message.push(entry.salt);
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
  const { entry, route } = pass;
  if (message[0] === "done") return endOnProcessor(owner, pass, from);
  // The item will restart, so the results of this pass are ignored.
  if (entry.state === "discarding") return;
  if (message[0] === "forwarded") return passOn(owner, pass, from, message[2], { bytes: message[3], payload });
  if (isValueMessage(message)) return passOn(owner, pass, from, message, { bytes: payload.length, payload });
  const [kind, item, index] = message;
  countBytes(owner, pass, payload.length);
  if (kind === "output") pass.outputs[index] = copyIfSmall(payload);
  else if (kind === "state") (entry.scanStates ??= []).push([index, copyIfSmall(payload)]);
  else if (kind === "failed") {
    if (!pass.failure) for (const processor of route) send(owner, processor, ["halt", item]);
    // The failure of the earliest step and part is reported, so that the result depends less on timing.
    const [, , , failure, part = 0] = message;
    const known = pass.failure;
    if (!known || (index - known.step || part - known.part) < 0) pass.failure = { step: index, part, failure };
  } else if (kind === "freed") freeValues(owner, pass, from, index);
}

export function releaseCommitted({ pipeline }: OwnerState, entries: readonly ItemEntry[]): void {
  for (const entry of entries) pipeline.bytes -= entry.input.length + heldBytesOf(entry);
}

/**
 * Restarts the items of a lost processor from their inputs. A scan's state may already include those items, so in a
 * graph with scans all later items restart too, on a new layout that begins with the stored scan states.
 */
export function recoverFromLoss(owner: OwnerState, processor: ProcessorState, loss: ProcessorLoss): void {
  const passes = [...processor.items].map((item) => owner.pipeline.passes.get(item)!);
  const held = passes.map(({ entry }) => entry);
  attributeCrash(held, loss, owner.graph.steps);
  if (owner.layouts.current?.processors.includes(processor)) clearLayout(owner);
  queueRestarts(owner, held);
  for (const pass of passes) endOnProcessor(owner, pass, processor);
}

/** Restarts an item whose value may not have got from the processor's node to the node `host`. */
export function recoverFromLostValue(owner: OwnerState, from: ProcessorState, item: number, host: string): void {
  const { entry } = owner.pipeline.passes.get(item)!;
  const isFirstLoss = recordBrokenLink(owner, from.host, host);
  if (entry.state !== "active") return;
  queueRestarts(owner, [entry]);
  if (!isFirstLoss) return;
  const items = owner.pipeline.restartQueue.length;
  const link = `the link from ${from.host.name} to ${owner.pool.hosts.get(host)?.name ?? "another node"}`;
  const text = `restarts ${plural(items, "item")}, because ${link} broke. For a while, the owner relays that link's values`;
  owner.commands.push({ type: "decision", decision: { kind: "heal", text, figures: { items } } });
}

export function restartItem(owner: OwnerState, item: number): void {
  const { entry } = owner.pipeline.passes.get(item)!;
  if (entry.state === "active") queueRestarts(owner, [entry]);
}

function queueRestarts(owner: OwnerState, entries: readonly ItemEntry[]): void {
  const { pipeline, buffer, hasScans } = owner;
  if (hasScans && entries.length > 0) clearLayout(owner);
  const first = Math.min(...entries.map(({ item }) => item));
  for (const entry of hasScans ? buffer.uncommitted.filter(({ item }) => item >= first) : entries)
    if (entry.state === "active" || entry.state === "finished") queueRestart(owner, entry);
  pipeline.restartQueue.sort((a, b) => a.item - b.item);
}

function queueRestart(owner: OwnerState, entry: ItemEntry): void {
  const { pipeline } = owner;
  const { item } = entry;
  const pass = pipeline.passes.get(item);
  moveTo("item", entry, pass ? "discarding" : "restarting");
  if (!pass) pipeline.bytes -= heldBytesOf(entry);
  entry.result = entry.scanStates = entry.isVoid = undefined;
  cancelTurns(owner, entry);
  historyOf(entry).restarts++;
  pipeline.restartQueue.push(entry);
  for (const processor of new Set([...(pass?.route ?? []), ...(pass?.guests ?? [])]))
    if (processor.items.has(item)) send(owner, processor, ["discard", item]);
}

/** The processor has finished with the item, or is lost. The pass ends when this was its last processor. */
function endOnProcessor(owner: OwnerState, pass: ItemPass, processor: ProcessorState): void {
  const { entry } = pass;
  processor.items.delete(entry.item);
  freeValues(owner, pass, processor);
  if (--pass.unfinished > 0) return;
  owner.pipeline.passes.delete(entry.item);
  owner.pipeline.bytes -= pass.bytes;
  owner.pipeline.isIsolating = false;
  leaveLayout(owner, pass.layout);
  if (entry.state === "discarding") moveTo("item", entry, "restarting");
  else finishItem(owner, entry, resultOf(owner, pass), pass.peakBytes);
}

function finishItem(owner: OwnerState, entry: ItemEntry, result: ItemResult, passBytes: number): void {
  moveTo("item", entry, "finished");
  if ("failure" in result) {
    const closed = closedWindowsOf(entry);
    if (closed.length > 0) result.closedWindows = encode(closed);
  }
  const late = missedWindowsOf(entry);
  if (late) result.late = late;
  entry.result = entry.closing ? { ...result, item: entry.closing.position - 1, closing: entry.closing } : result;
  owner.pipeline.bytes += heldBytesOf(entry);
  recordFinishedItem(owner, entry.input.length + passBytes);
}

/** Whether a part of the output that is not skipped depends on a window that the item has closed. */
function yieldsClosedWindow({ graph, keyed, outputSteps }: OwnerState, { entry, outputs }: ItemPass): boolean {
  return closedWindowsOf(entry).some(({ window }) => {
    const dependents = dependentsOf(graph, keyed!.steps.find(({ name }) => name === window)!.index);
    return outputSteps.some((step, index) => dependents[step] && outputs[index]);
  });
}

function resultOf(owner: OwnerState, pass: ItemPass): ItemResult {
  const { graph, keyed, outputSteps } = owner;
  const { entry, failure, outputs } = pass;
  const { item, closing } = entry;
  if (failure) return { item, failure: failure.failure };
  if (closing) fillClosingOutputs(graph, keyed!, closing, outputs);
  // A closed window is yielded only once, so a skipped part of the output must not hide it.
  if (outputSteps.some((_, index) => !outputs[index]) && !yieldsClosedWindow(owner, pass))
    return { item, skipped: true };
  // The workflow's output is either one reference to a step's value, or a tree of lists and objects with references.
  if ("ref" in graph.output) return { item, value: outputs[0]! };
  try {
    // `resolveRefs` visits the references in the order in which `outputs` is numbered.
    const output = resolveRefs(graph.output, () => decode(outputs.shift() ?? UNDEFINED));
    return { item, value: encode(output, "the output") };
  } catch (error) {
    return { item, failure: { task: "(output)", attempt: 0, ...toFailure(error) } };
  }
}

/** A payload shares the buffer of all the messages that came with it. A copy lets that large buffer be freed. */
export function copyIfSmall(payload: Payload): Encoded {
  const bytes = payload as Encoded;
  return bytes.buffer.byteLength > Math.max(Buffer.poolSize, 2 * bytes.length) ? Buffer.from(bytes) : bytes;
}
