import type { WorkerExit, WorkerProcess } from "../worker/parent/worker-process.ts";
import { messageOf } from "../values/errors.ts";
import type { Step } from "../workflow/graph.ts";
import { fromTraceId, type Order, type ProcessorSetup, type Word } from "./letters.ts";
import { cut, type Channel, type ChannelListener, type Loss } from "./site.ts";
import type { SlotKeeper } from "./slot-keeper.ts";

const guest = new URL("./processor/processor.js", import.meta.url);
const watchMs = 50;

/** A spare process passes from channel to channel, and its death is to be told to the last alone. */
const deathListeners = new WeakMap<WorkerProcess, (death: WorkerExit) => void>();

/** A processor in a slot of this node. It ends a task that blocks the slot past its timeout, which the slot cannot. */
export class LocalChannel implements Channel {
  readonly #keeper: SlotKeeper;
  readonly #steps: readonly Step[];
  readonly #listener: ChannelListener;
  readonly #withdraw: () => void;
  readonly #gone: () => void;
  #process: WorkerProcess | undefined;
  #ready = false;
  #closed = false;
  #killed = false;
  #watchdog: NodeJS.Timeout | undefined;
  #still = { turn: -1, since: 0 };
  #verdict: Loss | undefined;

  /** `gone` is called once it is closed or lost. */
  constructor(
    keeper: SlotKeeper,
    setup: ProcessorSetup,
    steps: readonly Step[],
    listener: ChannelListener,
    gone: () => void,
  ) {
    this.#gone = gone;
    this.#keeper = keeper;
    this.#steps = steps;
    this.#listener = listener;
    this.#withdraw = keeper.request({
      receive: (process) => void this.#moveIn(process, setup),
      refuse: (error) => this.#failedToStart(error),
    });
  }

  /** Whether it has a process that has loaded the files. */
  get hasWorker(): boolean {
    return !!this.#process?.startMs;
  }

  get holder(): number | undefined {
    return this.#process?.status.activeId;
  }

  send(orders: Order[], blobs: Buffer[]): void {
    if (!this.#closed) this.#process!.send({ type: "plugin", messages: orders }, blobs);
  }

  close(clean: boolean): void {
    if (this.#closed) return;
    this.#closed = true;
    this.#withdraw();
    this.#gone();
    clearInterval(this.#watchdog);
    this.#killed = !clean || !!this.#verdict;
    if (this.#killed) this.#process?.kill();
    else if (this.#ready) this.#keeper.keep(this.#process!);
  }

  /** Its listener hears of it as a loss. */
  kill(loss: Loss): void {
    if (!this.#process) return;
    this.#verdict ??= loss;
    this.#process.kill();
  }

  async #moveIn(process: WorkerProcess, setup: ProcessorSetup): Promise<void> {
    this.#process = process;
    try {
      await process.ready;
      await process.loadPlugin(guest, setup);
    } catch (error) {
      process.kill();
      return this.#failedToStart(error);
    }
    if (!deathListeners.has(process)) void process.exited.then((death) => deathListeners.get(process)!(death));
    deathListeners.set(process, (death) => this.#died(death));
    await this.#keeper.probe.measure((blob) => {
      process.send({ type: "plugin", messages: [["echo"] satisfies Order] }, [blob]);
      return new Promise((resolve) => (process.onPluginMessages = resolve));
    });
    if (this.#killed) return;
    if (this.#closed) return this.#keeper.keep(process);
    process.onPluginMessages = (words, blobs) => this.#closed || this.#listener.heard(words as Word[], blobs);
    if (this.#steps.some(({ timeoutMs }) => timeoutMs)) this.#watchdog = setInterval(() => this.#inspect(), watchMs);
    this.#ready = true;
    this.#listener.ready();
  }

  #failedToStart(error: unknown): void {
    if (!this.#closed && !this.#verdict) this.#keeper.health.failed(error);
    this.#lose(cut(`could not start: ${messageOf(error)}`));
  }

  #inspect(): void {
    const { activeId: holder, lastStartedId: begun, switchCount: turn } = this.#process!.status;
    const now = performance.now();
    if (holder === 0 || turn !== this.#still.turn) return void (this.#still = { turn, since: now });
    const timeoutMs = this.#steps[fromTraceId(holder).step]?.timeoutMs ?? Infinity;
    if (now - this.#still.since > timeoutMs)
      this.kill({ kind: "timeout", cause: "was blocked by a task past its timeout", holder, begun });
  }

  #died({ cause, status: { activeId: holder, lastStartedId: begun } }: WorkerExit): void {
    this.#lose(this.#verdict ?? { kind: "crash", cause, holder, begun });
  }

  #lose(loss: Loss): void {
    if (this.#closed) return;
    this.close(false);
    this.#listener.lost(loss);
  }
}
