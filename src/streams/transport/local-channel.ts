// The connection (channel) to one processor of a stream, in a worker of this node. `LocalHosts` opens a channel for
// each. The channel acquires a worker, loads the processor into it, carries the messages, and reports the processor's
// loss if the worker dies.
//
// A processor asks to retire when a task has not stopped. Its items may take long, so replacing it each time would pile up
// workers. The channel therefore decides when the owner learns of that request.
import { messageOf } from "../../values/errors.ts";
import { Watchdog } from "../../worker/parent/watchdog.ts";
import type { WorkerPool } from "../../worker/parent/worker-pool.ts";
import type { WorkerProcess } from "../../worker/parent/worker-process.ts";
import type { Leftover } from "../../worker/protocol.ts";
import { externalLoss, type ProcessorChannel, type ChannelListener, type ProcessorLoss } from "./host.ts";
import type { LinkProbe } from "./link-probe.ts";
import type { ToProcessor, ProcessorSetup, ToOwner } from "./protocol.ts";

const processorUrl = new URL("../processor/processor.js", import.meta.url);

/** The objects that the channels of one stream share. */
export interface ChannelContext {
  workers: WorkerPool;
  /** Measures the speed of the pipes to the workers, for the planner. */
  probe: LinkProbe;
  setup: ProcessorSetup;
  hasTimeouts: boolean;
  /** The channels that are open. Each adds and removes itself. */
  channels: Set<LocalChannel>;
  /** A worker that is kept for the processor which replaces a retiring one. */
  replacement?: WorkerProcess;
}

export class LocalChannel implements ProcessorChannel {
  /** Undefined until the pool has a worker for this channel. */
  worker: WorkerProcess | undefined;
  readonly #context: ChannelContext;
  readonly #listener: ChannelListener;
  #cancelRequest = (): void => {};
  /** A processor is "due" to retire until the channel asks the pool for its replacement. */
  #retirement: "due" | "awaiting replacement" | "retiring" | undefined;
  /** The memory that the running tasks hold, as last reported. */
  #heldBytes = 0;
  #isReady = false;
  #isKilled = false;
  #watchdog: Watchdog | undefined;
  #killReason: ProcessorLoss | undefined;

  constructor(context: ChannelContext, listener: ChannelListener) {
    this.#context = context;
    this.#listener = listener;
    const { workers, channels, replacement } = context;
    channels.add(this);
    context.replacement = undefined;
    if (replacement && !replacement.hasExited) {
      void this.#startProcessor(replacement);
      return;
    }
    // The stream's first processor on this node is essential. Channels come in the order in which they were opened.
    const isEssential = (): boolean => [...channels][0] === this && ![...channels].some(({ worker }) => worker);
    this.#cancelRequest = workers.request((worker) => void this.#startProcessor(worker), isEssential);
  }

  /** The id of the task whose code is executing. */
  get activeId(): number | undefined {
    return this.worker?.status.activeId;
  }

  send(messages: ToProcessor[], blobs: Buffer[]): void {
    if (this.#isOpen) this.worker!.send({ type: "plugin", messages }, blobs);
  }

  /** The worker of a reusable processor goes back to the pool. Any other worker is killed. */
  close(isReusable: boolean): void {
    if (!this.#context.channels.delete(this)) return;
    this.#cancelRequest();
    this.#watchdog?.stop();
    this.#isKilled = !isReusable || !!this.#killReason || !!this.#retirement;
    if (this.#isKilled) this.worker?.kill();
    else if (this.#isReady) this.#release(this.worker!);
    if (this.#retirement !== "retiring") return;
    // The owner may not have wanted a replacement.
    const { workers, replacement } = this.#context;
    this.#context.replacement = undefined;
    if (replacement && !replacement.hasExited) workers.release(replacement);
  }

  /** The listener is told of the loss once the worker has exited. */
  kill(loss: ProcessorLoss): void {
    if (!this.worker) return;
    this.#killReason ??= loss;
    this.worker.kill();
  }

  get #isOpen(): boolean {
    return this.#context.channels.has(this);
  }

  async #startProcessor(worker: WorkerProcess): Promise<void> {
    const { probe, setup, hasTimeouts } = this.#context;
    this.worker = worker;
    try {
      await worker.loadPlugin(processorUrl, setup);
    } catch (error) {
      worker.kill();
      return this.#reportFailedStart(error);
    }
    worker.onExit = ({ cause, status: { activeId, lastStartedId, scopeId } }) => {
      if (this.#isReady)
        this.#reportLoss(this.#killReason ?? { kind: "crash", cause, activeId, lastStartedId, scopeId });
      else this.#reportFailedStart(new Error(`the process ${cause}`));
    };
    await probe.measure((blob) => {
      worker.send({ type: "plugin", messages: [["echo"] satisfies ToProcessor] }, [blob]);
      return new Promise((resolve) => (worker.onPluginMessages = resolve));
    });
    if (this.#isKilled) return;
    if (!this.#isOpen) return this.#release(worker);
    worker.onPluginMessages = (messages, blobs) => this.#isOpen && this.#receive(messages as ToOwner[], blobs);
    // The watchdog notices a task that blocks the worker past its timeout.
    this.#watchdog = new Watchdog(worker, {
      onOverrun: (_, { activeId, lastStartedId, scopeId }) =>
        this.kill({
          kind: "timeout",
          cause: "was blocked by a task past its timeout",
          activeId,
          lastStartedId,
          scopeId,
        }),
    });
    if (hasTimeouts) this.#watchdog.start();
    this.#isReady = true;
    this.#listener.onReady();
  }

  #receive(messages: ToOwner[], blobs: Buffer[]): void {
    for (let index = messages.length - 1; index >= 0; index--) {
      const message = messages[index]!;
      if (message[0] === "costs") this.#heldBytes = message[3];
      if (message[0] !== "retiring" || this.#retiresNow(message[1])) continue;
      messages.splice(index, 1);
      blobs.splice(index, 1);
    }
    if (this.#retirement === "due" && !this.worker!.isYoung && !this.#isAnotherRetiring) this.#requestReplacement();
    this.#listener.onMessages(messages, blobs);
  }

  get #isAnotherRetiring(): boolean {
    return [...this.#context.channels].some((other) => other !== this && (other.#retirement ?? "due") !== "due");
  }

  /**
   * Leftover code does little harm, so the processor goes on until a replacement is ready, and only one retires at a time.
   * An urgent leftover is put off only if there is no room for a replacement until another processor has retired.
   */
  #retiresNow(leftover: Leftover | undefined): boolean {
    this.worker!.measureOwnBytes(this.#heldBytes);
    this.#retirement ??= "due";
    const { workers } = this.#context;
    if (leftover !== "urgent" || (workers.idle + workers.room === 0 && this.#isAnotherRetiring)) return false;
    this.#cancelRequest();
    this.#retirement = "retiring";
    return true;
  }

  #requestReplacement(): void {
    this.#retirement = "awaiting replacement";
    this.#cancelRequest = this.#context.workers.request((worker) => {
      this.#context.replacement = worker;
      this.#retirement = "retiring";
      this.#listener.onMessages([["retiring"]], [Buffer.alloc(0)]);
    });
  }

  #release(worker: WorkerProcess): void {
    worker.send({ type: "unload-plugin" });
    this.#context.workers.release(worker);
  }

  /** The owner opens another processor at once, so the pool must learn of the failure and pause before its next start. */
  #reportFailedStart(error: unknown): void {
    if (this.#isOpen && !this.#killReason) this.#context.workers.health.recordFailure(error);
    // A loss is external if no task caused it.
    this.#reportLoss(this.#killReason ?? externalLoss(`could not start: ${messageOf(error)}`));
  }

  #reportLoss(loss: ProcessorLoss): void {
    if (!this.#isOpen) return;
    this.close(false);
    this.#listener.onLoss(loss);
  }
}
