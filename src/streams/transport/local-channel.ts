// The connection (channel) to one processor of a stream, in a worker of this node. `LocalHosts` opens a channel for
// each. The channel acquires a worker, loads the processor into it, carries the messages, and reports the processor's
// loss if the worker dies.
import { messageOf } from "../../values/errors.ts";
import { Watchdog } from "../../worker/parent/watchdog.ts";
import type { WorkerPool } from "../../worker/parent/worker-pool.ts";
import type { WorkerProcess } from "../../worker/parent/worker-process.ts";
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
}

export class LocalChannel implements ProcessorChannel {
  /** Undefined until the pool has a worker for this channel. */
  worker: WorkerProcess | undefined;
  readonly #context: ChannelContext;
  readonly #listener: ChannelListener;
  readonly #cancelRequest: () => void;
  #isReady = false;
  #isKilled = false;
  #watchdog: Watchdog | undefined;
  #killReason: ProcessorLoss | undefined;

  constructor(context: ChannelContext, listener: ChannelListener) {
    this.#context = context;
    this.#listener = listener;
    this.#cancelRequest = context.workers.request((worker) => void this.#startProcessor(worker));
    context.channels.add(this);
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
    this.#isKilled = !isReusable || !!this.#killReason;
    if (this.#isKilled) this.worker?.kill();
    else if (this.#isReady) this.#release(this.worker!);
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
    worker.onExit = ({ cause, status: { activeId, lastStartedId } }) => {
      if (this.#isReady) this.#reportLoss(this.#killReason ?? { kind: "crash", cause, activeId, lastStartedId });
      else this.#reportFailedStart(new Error(`the process ${cause}`));
    };
    await probe.measure((blob) => {
      worker.send({ type: "plugin", messages: [["echo"] satisfies ToProcessor] }, [blob]);
      return new Promise((resolve) => (worker.onPluginMessages = resolve));
    });
    if (this.#isKilled) return;
    if (!this.#isOpen) return this.#release(worker);
    worker.onPluginMessages = (messages, blobs) =>
      this.#isOpen && this.#listener.onMessages(messages as ToOwner[], blobs);
    // The watchdog notices a task that blocks the worker past its timeout.
    this.#watchdog = new Watchdog(worker, {
      onOverrun: (_, { activeId, lastStartedId }) =>
        this.kill({ kind: "timeout", cause: "was blocked by a task past its timeout", activeId, lastStartedId }),
    });
    if (hasTimeouts) this.#watchdog.start();
    this.#isReady = true;
    this.#listener.onReady();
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
