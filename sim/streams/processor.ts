// A simulated processor with its pipe to its node. The real task tracker decides what is ready and what to send, and
// each task takes a random time on the virtual clock. The pipe delays messages but keeps their order.
import { passToTracker } from "../../src/streams/processor/item-messages.ts";
import { TaskTracker } from "../../src/streams/processor/task-tracker.ts";
import type { ProcessorTask } from "../../src/streams/processor/state.ts";
import type { ProcessorLoss } from "../../src/streams/transport/host.ts";
import type { ToOwner, ToProcessor } from "../../src/streams/transport/protocol.ts";
import { decode, encode, encodeList, UNDEFINED, type Encoded } from "../../src/values/codec.ts";
import { OrderedLine } from "./network.ts";
import type { StreamWorld } from "./world.ts";
import { ValueError } from "../../src/values/storable.ts";
import { callWindow } from "../../src/worker/child/invoke-stream.ts";
import type { CallResult } from "../../src/worker/child/task-call.ts";

export interface ProcessorListener {
  onMessages(messages: ToOwner[], blobs: Encoded[]): void;
  onLoss(loss: ProcessorLoss): void;
}

export class SimulatedProcessor {
  readonly host: string;
  /** While this is false, the processor does nothing and its link carries nothing. */
  isAlive = true;
  isReady = false;
  readonly #world: StreamWorld;
  readonly #listener: ProcessorListener;
  readonly #tracker: TaskTracker;
  readonly #lines: Record<"processor" | "owner", OrderedLine>;
  #outbox: [ToOwner, Encoded][] = [];
  #ready: ProcessorTask[] = [];
  #pauseAfter = Infinity;

  constructor(world: StreamWorld, host: string, listener: ProcessorListener) {
    this.#world = world;
    this.host = host;
    this.#lines = { processor: new OrderedLine(world), owner: new OrderedLine(world) };
    this.#listener = listener;
    this.#tracker = new TaskTracker(world.recipe.definition, {
      send: (message, blob) => this.sendToOwner(message, blob),
      onReady: (task) => this.#ready.push(task),
      onDrop: (task) => void (task.state === "running" || this.#tracker.finishTask(task, null)),
      onResult() {},
      // The durations decide whether a keyed task may move to another processor.
      durationMs: () => world.random.pick([0, 0.1, 5, 5]),
    });
  }

  receive(message: ToProcessor, blob: Encoded): void {
    const copy = structuredClone(message);
    this.#carry("processor", () => {
      this.#handle(copy, blob);
      this.#startTasks();
    });
  }

  sendToOwner(message: ToOwner, blob = UNDEFINED): void {
    if (this.#outbox.push([message, blob]) > 1) return;
    this.#carry("owner", () => {
      const batch = this.#outbox;
      this.#outbox = [];
      this.#listener.onMessages(
        batch.map(([sent]) => sent),
        batch.map(([, bytes]) => bytes),
      );
    });
  }

  /** The process dies with no sign of which task caused it. The owner hears of it a little later. */
  crash(): void {
    if (!this.isAlive) return;
    this.isAlive = false;
    const loss = { kind: "crash", cause: "crashed", activeId: 0, lastStartedId: 0 } as const;
    this.#world.after(this.#world.delayMs(), () => this.#listener.onLoss(loss));
  }

  #carry(to: "processor" | "owner", deliver: () => void): void {
    this.#lines[to].carry(() => void (this.isAlive && deliver()));
  }

  #handle(message: ToProcessor, blob: Encoded): void {
    if (message[0] === "admit" && message[1] === this.#world.recipe.poisonItem && blob.length > 0) return this.crash();
    if (message[0] !== "pause-after") return passToTracker(this.#tracker, message, blob);
    if (message[1] !== null) this.#world.count("memory pause");
    this.#pauseAfter = message[1] ?? Infinity;
  }

  #startTasks(): void {
    for (const task of this.#ready) {
      if (task.state !== "ready" || task.group.item.number > this.#pauseAfter) continue;
      task.state = "running";
      this.#tracker.markWaiting(task);
      this.#world.after(2 * this.#world.delayMs(), () => void (this.isAlive && this.#finishTask(task)));
    }
    this.#ready = this.#ready.filter(({ state }) => state === "ready");
  }

  /** The real rules of windows, around the recipe's arithmetic. Undefined if the task fails. */
  #callWindow({ group, args }: ProcessorTask): Encoded | undefined {
    const { recipe } = this.#world;
    const [step, code] = [
      recipe.definition.graph.steps[group.planned.step]!,
      recipe.definition.code[group.planned.step]!,
    ];
    const fold = (value: unknown, values: unknown): unknown => {
      const folded = recipe.compute(step.name, [...Object.values(values as object), value]);
      if (folded === undefined) throw new ValueError("the fold has failed");
      return folded;
    };
    try {
      return (callWindow({ step, code, args } as never, undefined as never, fold) as CallResult).value;
    } catch (error) {
      if (error instanceof ValueError) return undefined;
      throw error;
    }
  }

  #finishTask(task: ProcessorTask): void {
    const { recipe } = this.#world;
    const { group, args } = task;
    const { name, verb, role } = recipe.definition.graph.steps[group.planned.step]!;
    if (group.item.program.isGuest) this.#world.count("guest");
    const value =
      verb === "window" ? this.#callWindow(task) : role === "key" ? "key" : recipe.compute(name, args.map(decode));
    if (group.scope.order.length > 2) this.#world.count("task in nested blocks");
    if (verb === "each") this.#world.count("fallback of an element");
    const tracker = this.#tracker;
    if (value === undefined) tracker.finishTask(task, null, { task: name, attempt: 1, name: "Error", message: "" });
    else
      tracker.finishTask(
        task,
        verb === "window"
          ? tracker.takeScanState(group, value as Encoded)
          : verb === "scan"
            ? tracker.takeScanState(group, encodeList([encode(value), encode(value)]))
            : encode(value),
      );
    if (tracker.items.size === 0 && tracker.bytes !== 0)
      throw new Error(`an idle processor holds ${tracker.bytes} bytes`);
    this.#startTasks();
  }
}
