import { Outbox } from "./transport/outbox.ts";
import type { ToProcessor, ToOwner } from "./transport/protocol.ts";
import { externalLoss, type ProcessorChannel, type ProcessorLoss, type ProcessorHost } from "./transport/host.ts";

export interface ProcessorPoolListener {
  onMessages(processor: ProcessorHandle, messages: ToOwner[], blobs: Buffer[]): void;
  onLoss(processor: ProcessorHandle, loss: ProcessorLoss): void;
  /** A seat has become ready, or is gone. */
  onChange(): void;
}

/** One processor, as its stream's owner sees it. */
export class ProcessorHandle {
  readonly host: ProcessorHost;
  readonly outbox: Outbox<ToProcessor>;
  readonly channel: ProcessorChannel;
  /** The items that it is not done with. */
  readonly items = new Set<number>();
  state: "starting" | "ready" | "retiring" | "gone" = "starting";
  /** How many layouts it has a part in, and the last of them. */
  layoutCount = 0;
  lastLayoutId = 0;
  /** The steps that it was last given. Their code is warm in it. */
  steps: readonly number[] = [];
  /** When it was last given an item, as a count of admissions. */
  lastAdmission = 0;
  /** The last horizon that it was told. */
  pauseAfter: number | null = null;
  readonly #echoWaiters: (() => void)[] = [];

  constructor(host: ProcessorHost, listener: Omit<ProcessorPoolListener, "onChange"> & { onReady(): void }) {
    this.host = host;
    this.channel = host.open({
      onReady: () => {
        this.state = "ready";
        listener.onReady();
      },
      onMessages: (messages, blobs) => listener.onMessages(this, messages, blobs),
      onLoss: (loss) => listener.onLoss(this, loss),
    });
    this.outbox = new Outbox((messages, blobs) => this.state === "gone" || this.channel.send(messages, blobs));
  }

  /** Resolves when the blob is back, and with it all that was asked for before. It never does if the seat goes first. */
  echo(blob?: Buffer): Promise<void> {
    this.outbox.add(["echo"], blob);
    this.outbox.flush();
    return new Promise((resolve) => this.#echoWaiters.push(resolve));
  }

  onEcho(): void {
    this.#echoWaiters.shift()?.();
  }
}

const restartPauseMs = 1000;

/** A stream's processors: it opens those that are wanted, and lets go of the others once no plan has a use for them. */
export class ProcessorPool {
  processors: ProcessorHandle[] = [];
  /** Why the last processor did not start, until one does. */
  startProblem: string | undefined;
  readonly #listener: ProcessorPoolListener;
  readonly #notice: (message: string) => void;
  readonly #pausedUntil = new WeakMap<ProcessorHost, number>();

  constructor(listener: ProcessorPoolListener, notice: (message: string) => void) {
    this.#listener = listener;
    this.#notice = notice;
  }

  /** Moves towards so many seats on each site, and gives those of them that are ready, in the order of the sites. */
  resize(targets: ReadonlyMap<ProcessorHost, number>): ProcessorHandle[] {
    const kept = [...targets].flatMap(([host, target]) => {
      const onHost = this.processors
        .filter((processor) => processor.host === host && processor.state !== "retiring")
        .sort((a, b) => b.lastLayoutId - a.lastLayoutId || Number(b.state === "ready") - Number(a.state === "ready"));
      if (performance.now() > (this.#pausedUntil.get(host) ?? 0))
        while (onHost.length < target) onHost.push(this.#open(host));
      return onHost.slice(0, target);
    });
    for (const processor of this.processors)
      if (processor.layoutCount === 0 && !kept.includes(processor))
        this.#close(processor, processor.state !== "retiring");
    return kept.filter(({ state }) => state === "ready");
  }

  flush(): void {
    for (const { outbox } of this.processors) outbox.flush();
  }

  /** The site is gone, with all that was on it. */
  loseHost(host: ProcessorHost, cause: string): void {
    for (const processor of this.processors) if (processor.host === host) this.#lose(processor, externalLoss(cause));
    this.#listener.onChange();
  }

  /** Kills a processor in which a stopped task still runs. `timedOut` is as in `Loss`. */
  kill(processor: ProcessorHandle, timedOut: number[]): void {
    this.#lose(processor, { ...externalLoss("had a task that did not stop"), timedOut });
    this.#listener.onChange();
  }

  /** Those that still hold items are killed. */
  closeAll(): void {
    this.flush();
    for (const processor of this.processors)
      this.#close(processor, processor.items.size === 0 && processor.state !== "retiring");
  }

  #open(host: ProcessorHost): ProcessorHandle {
    const processor = new ProcessorHandle(host, {
      onMessages: (from, messages, blobs) => this.#listener.onMessages(from, messages, blobs),
      onReady: () => {
        this.startProblem = undefined;
        this.#listener.onChange();
      },
      onLoss: (from, loss) => {
        if (from.state === "starting") this.#onStartFailure(host, loss);
        this.#lose(from, loss);
        this.#listener.onChange();
      },
    });
    this.processors = [...this.processors, processor];
    return processor;
  }

  #onStartFailure(host: ProcessorHost, { cause }: ProcessorLoss): void {
    const problem = `a processor on ${host.name} ${cause}`;
    if (problem !== this.startProblem) this.#notice(`${problem}; it is tried again`);
    this.startProblem = problem;
    this.#pausedUntil.set(host, performance.now() + restartPauseMs);
  }

  #lose(processor: ProcessorHandle, loss: ProcessorLoss): void {
    this.#close(processor, false);
    this.#listener.onLoss(processor, loss);
  }

  #close(processor: ProcessorHandle, isReusable: boolean): void {
    processor.state = "gone";
    processor.channel.close(isReusable);
    this.processors = this.processors.filter((other) => other !== processor);
  }
}
