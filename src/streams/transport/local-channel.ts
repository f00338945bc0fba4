import type { WorkerExit, WorkerProcess } from "../../worker/parent/worker-process.ts";
import { messageOf } from "../../values/errors.ts";
import type { Step } from "../../workflow/graph.ts";
import { fromTaskId, type ToProcessor, type ProcessorSetup, type ToOwner } from "./protocol.ts";
import { externalLoss, type ProcessorChannel, type ChannelListener, type ProcessorLoss } from "./host.ts";
import type { StreamWorkerPool } from "./worker-pool.ts";

const processorUrl = new URL("../processor/processor.js", import.meta.url);
const watchdogMs = 50;

/** A spare process passes from channel to channel, and its death is to be told to the last alone. */
const exitListeners = new WeakMap<WorkerProcess, (exit: WorkerExit) => void>();

/** A processor in a slot of this node. It ends a task that blocks the slot past its timeout, which the slot cannot. */
export class LocalChannel implements ProcessorChannel {
  readonly #workers: StreamWorkerPool;
  readonly #steps: readonly Step[];
  readonly #listener: ChannelListener;
  readonly #withdraw: () => void;
  readonly #onClose: () => void;
  #worker: WorkerProcess | undefined;
  #isReady = false;
  #isClosed = false;
  #isKilled = false;
  #watchdog: NodeJS.Timeout | undefined;
  #lastProgress = { switchCount: -1, since: 0 };
  #killReason: ProcessorLoss | undefined;

  /** `gone` is called once it is closed or lost. */
  constructor(
    workers: StreamWorkerPool,
    setup: ProcessorSetup,
    steps: readonly Step[],
    listener: ChannelListener,
    onClose: () => void,
  ) {
    this.#onClose = onClose;
    this.#workers = workers;
    this.#steps = steps;
    this.#listener = listener;
    this.#withdraw = workers.request({
      receive: (worker) => void this.#startProcessor(worker, setup),
      refuse: (error) => this.#onStartFailure(error),
    });
  }

  /** Whether it has a process that has loaded the files. */
  get hasWorker(): boolean {
    return !!this.#worker?.startMs;
  }

  get activeId(): number | undefined {
    return this.#worker?.status.activeId;
  }

  send(messages: ToProcessor[], blobs: Buffer[]): void {
    if (!this.#isClosed) this.#worker!.send({ type: "plugin", messages }, blobs);
  }

  close(isReusable: boolean): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#withdraw();
    this.#onClose();
    clearInterval(this.#watchdog);
    this.#isKilled = !isReusable || !!this.#killReason;
    if (this.#isKilled) this.#worker?.kill();
    else if (this.#isReady) this.#workers.release(this.#worker!);
  }

  /** Its listener hears of it as a loss. */
  kill(loss: ProcessorLoss): void {
    if (!this.#worker) return;
    this.#killReason ??= loss;
    this.#worker.kill();
  }

  async #startProcessor(worker: WorkerProcess, setup: ProcessorSetup): Promise<void> {
    this.#worker = worker;
    try {
      await worker.ready;
      await worker.loadPlugin(processorUrl, setup);
    } catch (error) {
      worker.kill();
      return this.#onStartFailure(error);
    }
    if (!exitListeners.has(worker)) void worker.exited.then((exit) => exitListeners.get(worker)!(exit));
    exitListeners.set(worker, (exit) => this.#onExit(exit));
    await this.#workers.probe.measure((blob) => {
      worker.send({ type: "plugin", messages: [["echo"] satisfies ToProcessor] }, [blob]);
      return new Promise((resolve) => (worker.onPluginMessages = resolve));
    });
    if (this.#isKilled) return;
    if (this.#isClosed) return this.#workers.release(worker);
    worker.onPluginMessages = (messages, blobs) =>
      this.#isClosed || this.#listener.onMessages(messages as ToOwner[], blobs);
    if (this.#steps.some(({ timeoutMs }) => timeoutMs))
      this.#watchdog = setInterval(() => this.#checkTimeout(), watchdogMs);
    this.#isReady = true;
    this.#listener.onReady();
  }

  #onStartFailure(error: unknown): void {
    if (!this.#isClosed && !this.#killReason) this.#workers.health.recordFailure(error);
    this.#reportLoss(externalLoss(`could not start: ${messageOf(error)}`));
  }

  #checkTimeout(): void {
    const { activeId, lastStartedId, switchCount } = this.#worker!.status;
    const now = performance.now();
    if (activeId === 0 || switchCount !== this.#lastProgress.switchCount)
      return void (this.#lastProgress = { switchCount, since: now });
    const timeoutMs = this.#steps[fromTaskId(activeId).step]?.timeoutMs ?? Infinity;
    if (now - this.#lastProgress.since > timeoutMs)
      this.kill({ kind: "timeout", cause: "was blocked by a task past its timeout", activeId, lastStartedId });
  }

  #onExit({ cause, status: { activeId, lastStartedId } }: WorkerExit): void {
    this.#reportLoss(this.#killReason ?? { kind: "crash", cause, activeId, lastStartedId });
  }

  #reportLoss(loss: ProcessorLoss): void {
    if (this.#isClosed) return;
    this.close(false);
    this.#listener.onLoss(loss);
  }
}
