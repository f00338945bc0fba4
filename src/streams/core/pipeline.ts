import type { TaskFailure } from "../../store/records.ts";
import { decode, encode, type Encoded } from "../../values/codec.ts";
import { toFailure } from "../../values/failure.ts";
import { resolveRefs, type WorkflowGraph } from "../../workflow/graph.ts";
import { attributeCrash, historyOf } from "./crash-attribution.ts";
import type { RunnablePlan } from "./assignments.ts";
import type { ProcessorHandle } from "../processor-pool.ts";
import { heldBytesOf, inputFailureIn, type ItemEntry, type ItemResult } from "./entry.ts";
import { PlanLayout } from "./layout.ts";
import type { ReorderBuffer } from "./reorder-buffer.ts";
import type { ToOwner } from "../transport/protocol.ts";
import type { ProcessorLoss } from "../transport/host.ts";
import { fromStoredInput } from "../stored-inputs.ts";

/** An item on its way through the processors. */
interface ActiveItem {
  entry: ItemEntry;
  layout: PlanLayout;
  /** By cluster. */
  route: ProcessorHandle[];
  /** The seats that are not done with it. */
  unfinished: number;
  outputs: Encoded[];
  failure?: { step: number; failure: TaskFailure };
  /** Of the values that have passed through the owner for it. */
  bytes: number;
  isRestarting: boolean;
}

export type ItemMessage = Extract<ToOwner, { 0: "value" | "state" | "no-value" | "output" | "failed" | "done" }>;

/** Carries items through the processors: routes their values, gathers their results, and takes them back after a loss. */
export class ItemPipeline {
  layout: PlanLayout | undefined;
  /** Items that must start again, in order. */
  readonly restartQueue: ItemEntry[] = [];
  /** Of all that it holds for items between their admission and their commit. */
  bytes = 0;
  /** Called as each item gets its result, with the bytes that it took. */
  onItemDone: (bytes: number) => void = () => {};
  /** Called when an item starts again, by which time its earlier pass has left every processor. */
  onRestart: (item: number, restart: number) => void = () => {};
  readonly #graph: WorkflowGraph;
  readonly #buffer: ReorderBuffer;
  readonly #hasScans: boolean;
  readonly #activeItems = new Map<number, ActiveItem>();
  readonly #layouts = new Set<PlanLayout>();
  #lastLayoutId = 0;

  constructor(graph: WorkflowGraph, buffer: ReorderBuffer) {
    this.#graph = graph;
    this.#buffer = buffer;
    this.#hasScans = graph.steps.some(({ verb }) => verb === "scan");
  }

  get inFlight(): number {
    return this.#activeItems.size;
  }

  /** The seats that are not done with the item. */
  processorsOf({ item }: ItemEntry): ProcessorHandle[] {
    return this.#activeItems.get(item)?.route.filter(({ items }) => items.has(item)) ?? [];
  }

  isInFlight({ item }: ItemEntry): boolean {
    return this.#activeItems.has(item);
  }

  setLayout(plan: RunnablePlan, processors: readonly ProcessorHandle[], isPaced: boolean): void {
    this.clearLayout();
    this.layout = new PlanLayout(++this.#lastLayoutId, this.#graph, plan, processors, isPaced);
    this.#layouts.add(this.layout);
  }

  clearLayout(): void {
    const layout = this.layout;
    this.layout = undefined;
    if (layout) this.#retireIfIdle(layout);
  }

  /** Sends the item off under the current layout. */
  startItem(entry: ItemEntry): void {
    const { item, input, history } = entry;
    // Whole numbers are quicker to write. One that starts again keeps its place.
    const admittedAt = Math.round(entry.admittedAt);
    if (history) this.onRestart(item, history.restarts);
    else this.bytes += input.length;
    const failure = history?.finalFailure ?? inputFailureIn(input);
    if (failure) return this.#setResult(entry, { item, failure }, 0);

    const layout = this.layout!;
    const route = layout.route(item);
    layout.inFlight++;
    layout.sendScanStates(this.#buffer.counts.committed, this.#buffer.states);
    this.#activeItems.set(item, {
      entry,
      layout,
      route,
      unfinished: route.length,
      outputs: [],
      bytes: 0,
      isRestarting: false,
    });
    const restartHistory = history && { restarts: history.restarts, crashes: history.crashes };
    route.forEach((processor, cluster) => {
      processor.items.add(item);
      const blob = layout.assignments[cluster]!.takesInput ? fromStoredInput(input) : undefined;
      processor.outbox.add(
        restartHistory
          ? ["admit", item, layout.id, admittedAt, restartHistory]
          : ["admit", item, layout.id, admittedAt],
        blob,
      );
    });
  }

  receive(processor: ProcessorHandle, message: ItemMessage, blob: Buffer): void {
    const active = this.#activeItems.get(message[1])!;
    if (message[0] === "done") return this.#finishOn(active, processor);
    if (active.isRestarting) return;
    active.bytes += blob.length;
    this.bytes += blob.length;
    const { entry, layout, route } = active;
    if (message[0] === "output") active.outputs[message[2]] = copyIfSmallView(blob);
    else if (message[0] === "state") (entry.states ??= []).push([message[2], copyIfSmallView(blob)]);
    else if (message[0] === "failed") this.#recordFailure(active, message[2], message[3]);
    else {
      for (const { cluster, needsValue } of layout.assignments[route.indexOf(processor)]!.recipients.get(message[2])!)
        route[cluster]!.outbox.add([message[0], message[1], message[2]], needsValue ? blob : undefined);
    }
  }

  /** The entries are stored. */
  recordCommit(entries: readonly ItemEntry[]): void {
    for (const entry of entries) this.bytes -= entry.input.length + heldBytesOf(entry);
    for (const layout of this.#layouts) layout.sendScanStates(this.#buffer.counts.committed, this.#buffer.states);
  }

  /** What the seat held starts again from its input. A scan may have counted it, so then all later items do too. */
  recoverFromLoss(processor: ProcessorHandle, loss: ProcessorLoss): void {
    const activeItems = [...processor.items].map((item) => this.#activeItems.get(item)!);
    const held = activeItems.map(({ entry }) => entry);
    attributeCrash(held, loss, this.#graph.steps);
    if (
      this.layout?.processors.some((processors) => processors.includes(processor)) ||
      (this.#hasScans && held.length > 0)
    )
      this.clearLayout();
    const first = held.reduce((min, { item }) => Math.min(min, item), Infinity);
    this.#queueRestarts(this.#hasScans ? this.#buffer.uncommitted.filter(({ item }) => item >= first) : held);
    for (const active of activeItems) this.#finishOn(active, processor);
  }

  #queueRestarts(entries: readonly ItemEntry[]): void {
    const queued = new Set(this.restartQueue);
    for (const entry of entries) {
      const { item, result } = entry;
      if (queued.has(entry) || (result && "dropped" in result)) continue;
      if (result) this.bytes -= heldBytesOf(entry);
      entry.result = entry.states = undefined;
      historyOf(entry).restarts++;
      this.restartQueue.push(entry);
      const active = this.#activeItems.get(item);
      if (!active) continue;
      active.isRestarting = true;
      for (const processor of active.route) if (processor.items.has(item)) processor.outbox.add(["discard", item]);
    }
    this.restartQueue.sort((a, b) => a.item - b.item);
  }

  #recordFailure(active: ActiveItem, step: number, failure: TaskFailure): void {
    const { item } = active.entry;
    if (!active.failure) for (const processor of active.route) processor.outbox.add(["halt", item]);
    if (step < (active.failure?.step ?? Infinity)) active.failure = { step, failure };
  }

  #finishOn(active: ActiveItem, processor: ProcessorHandle): void {
    const { entry, layout, failure, outputs, bytes } = active;
    const { item } = entry;
    processor.items.delete(item);
    if (--active.unfinished > 0) return;
    this.#activeItems.delete(item);
    this.bytes -= bytes;
    layout.inFlight--;
    this.#retireIfIdle(layout);
    if (!active.isRestarting)
      this.#setResult(entry, failure ? { item, failure: failure.failure } : this.#assembleOutput(item, outputs), bytes);
  }

  #assembleOutput(item: number, parts: readonly Encoded[]): ItemResult {
    const shape = this.#graph.output;
    if ("ref" in shape) return { item, value: parts[0]! };
    // It asks for them in the order of `refsOf`.
    let index = 0;
    try {
      return {
        item,
        value: encode(
          resolveRefs(shape, () => decode(parts[index++]!)),
          "the output",
        ),
      };
    } catch (error) {
      return { item, failure: { task: "(output)", attempt: 0, ...toFailure(error) } };
    }
  }

  #setResult(entry: ItemEntry, result: ItemResult, bytes: number): void {
    entry.result = result;
    this.bytes += heldBytesOf(entry);
    this.onItemDone(entry.input.length + bytes);
  }

  #retireIfIdle(layout: PlanLayout): void {
    if (layout !== this.layout && layout.inFlight === 0 && this.#layouts.delete(layout)) layout.unassign();
  }
}

/** A blob is a view of the message that brought it. One that is kept must not keep far larger values alive, uncounted. */
function copyIfSmallView(blob: Buffer): Buffer {
  return blob.buffer.byteLength > Math.max(Buffer.poolSize, 2 * blob.length) ? Buffer.from(blob) : blob;
}
