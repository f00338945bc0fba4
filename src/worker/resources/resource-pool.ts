// Runs the attempts that need a resource or a GPU, for all the runs and streams of a node. Workers relay such attempts
// here, and each waits in a queue until a holder has its copies and has room. Holders belong to no run, stream or plan, so
// a copy outlives those, and there is one place that counts copies and the shares of GPUs.
import type { ResourceReport } from "../../store/cluster.ts";
import type { Failure } from "../../values/failure.ts";
import { formatDuration, plural } from "../../values/units.ts";
import { emptyResult, type AttemptResult } from "../../workflow/attempt.ts";
import type { WorkerProcess } from "../parent/worker-process.ts";
import { CallQueue, type Call } from "./call-queue.ts";
import type { Holder } from "./holder.ts";
import { Holders, type HolderOptions } from "./holders.ts";
import type { FromRelay, Need, RelayedCall } from "./messages.ts";
import { fits, fitsEmptyNode, needsGpu } from "./placement.ts";
import { describeRetry, errorOf } from "./set-up-record.ts";

/** How often pauses, backlogs and idle copies are checked. A shorter time reacts sooner, but wakes the node more. */
const tickMs = 100;

/** What the queues with older tasks have claimed in one round, so that younger tasks cannot keep them waiting for ever. */
interface Claims {
  /** The holders for which older tasks wait, and those of them that must first finish the tasks that they have. */
  awaited: Set<Holder>;
  closed: Set<Holder>;
  gpus: boolean;
}

/** The attempts that one worker has relayed, by id. `onEmpty` is set once the worker has died. */
interface Origin {
  calls: Map<number, Call>;
  onEmpty?: () => void;
}

export class ResourcePool {
  readonly #holders: Holders;
  readonly #gpuCount: number;
  /** By signature. */
  readonly #queues = new Map<string, CallQueue>();
  readonly #origins = new WeakMap<WorkerProcess, Origin>();
  #timer: NodeJS.Timeout | undefined;
  #isClosed = false;

  constructor(options: HolderOptions) {
    this.#gpuCount = options.gpus.length;
    this.#holders = new Holders(options, {
      onEnd: (call, result, madeSets) => this.#onEnd(call, result, madeSets),
      onUsage: (usages) => usages.forEach((usage) => this.#queues.get(usage.signature)?.recordUsage(usage)),
      onChange: () => this.#dispatch(),
    });
  }

  /** The memory of the holders, with their copies and their running tasks. */
  get bytes(): number {
    return this.#holders.all.reduce((sum, { bytes }) => sum + bytes, 0);
  }

  /** Takes the attempts that the worker relays. */
  serve(worker: WorkerProcess): void {
    const origin: Origin = { calls: new Map() };
    this.#origins.set(worker, origin);
    worker.onRelay = (message, [body]) => this.#receive(worker, message, body!);
    // The node gives a dead worker's tasks and permits to others, so their code must first have stopped in the holders.
    worker.beforeExit = () =>
      new Promise((resolve) => {
        origin.onEmpty = resolve;
        if (origin.calls.size === 0) resolve();
        for (const call of origin.calls.values()) this.#stop(call, "its worker has ended");
      });
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    clearInterval(this.#timer);
    const holders = this.#holders.all;
    for (const holder of holders) holder.end("its node has stopped");
    await Promise.all(holders.map(({ handle }) => handle.process.exited));
  }

  /** The resources that the node holds or that tasks wait for. It is undefined if there are none. */
  get report(): ResourceReport[] | undefined {
    const queues = [...this.#queues.values()];
    const { all, setUps } = this.#holders;
    const used = new Map(queues.flatMap(({ need }) => need.uses.map((settings) => [settings.name, settings] as const)));
    const reports = [...used].flatMap(([name, settings]) => {
      const copies = all.filter((holder) => holder.copies.get(name)?.setUpMs !== undefined).length;
      const own = queues.filter(({ need }) => need.uses.some((use) => use.name === name));
      const waiting = own.reduce((sum, queue) => sum + queue.waiting.size, 0);
      const costs = { setUpMs: Math.round(setUps.msOf(settings)), bytes: setUps.bytesOf(settings) };
      return copies + waiting > 0 ? { name, copies, waiting, ...costs } : [];
    });
    return reports.length > 0 ? reports : undefined;
  }

  /** By signature, for the queues that have tasks waiting: what they wait for, in words that follow "waits for". */
  get waits(): Record<string, string> | undefined {
    const waiting = [...this.#queues].filter(([, queue]) => queue.waiting.size > 0);
    if (waiting.length === 0) return undefined;
    return Object.fromEntries(waiting.map(([signature, { need }]) => [signature, this.#describeWait(need)]));
  }

  /** Like an entry of `waits`, but only while the tasks have no holder that is ready. */
  setUpWaitOf(signature: string): string | undefined {
    const queue = this.#queues.get(signature);
    return queue?.oldest && queue.servedSince === undefined ? this.#describeWait(queue.need) : undefined;
  }

  #describeWait(need: Need): string {
    const now = performance.now();
    const names = need.uses.map(({ name }) => `"${name}"`).join(" and ");
    const what = names ? `the resource${need.uses.length > 1 ? "s" : ""} ${names}` : "a share of a GPU";
    const covering = this.#holders.covering(need);
    const failure = this.#holders.setUps.failureOf(need);
    if (covering.some(({ isReady }) => isReady)) return `${what}, which other tasks are using`;
    if (failure) return `${what}, because ${describeRetry(failure, now)}`;
    if (covering[0]) return `${what}, whose set-up began ${formatDuration(now - covering[0].since)} ago`;
    return `${what}, for which other copies or tasks must first make room`;
  }

  #receive(worker: WorkerProcess, message: FromRelay, body: Buffer): void {
    if (message.kind === "call") return this.#enqueue(worker, message, body);
    const call = this.#origins.get(worker)!.calls.get(message.id);
    if (call) this.#stop(call, message.reason, message.undoWaitMs);
  }

  #enqueue(origin: WorkerProcess, message: RelayedCall, body: Buffer): void {
    const { id, signature, part, timeoutMs, hasResultToUndo, exclusive } = message;
    if (!this.#queues.has(signature)) this.#queues.set(signature, new CallQueue(message));
    const [queue, arrivedAt] = [this.#queues.get(signature)!, performance.now()];
    const call = { id, signature, part, timeoutMs, hasResultToUndo, exclusive, body, origin, queue, arrivedAt };
    this.#origins.get(origin)!.calls.set(id, call);
    queue.waiting.add(call);
    if (!this.#isClosed) this.#timer ??= setInterval(() => this.#tick(), tickMs).unref();
    this.#dispatch();
  }

  #stop(call: Call, reason: string | undefined, undoWaitMs?: number): void {
    call.isRecalled = true;
    if (call.queue.waiting.delete(call)) return this.#answer(call, emptyResult({ kind: "returned" }));
    for (const { handle } of this.#holders.all) handle.recall((other) => other === call, { reason, undoWaitMs });
  }

  #onEnd(call: Call, result: AttemptResult, madeSets: string[] | undefined): void {
    const { outcome } = result;
    // The call's holder has gone before the attempt began.
    if (outcome.kind === "returned" && !outcome.unknown && !call.isRecalled)
      return void (call.queue.waiting = new Set([call, ...call.queue.waiting]));
    // The wait for a busy copy counts, as it would at a service, so that admission sees when more tasks would not help.
    this.#answer(call, { ...result, ms: performance.now() - call.startedAt! }, madeSets);
  }

  #answer({ id, origin: worker }: Call, { value, ...result }: AttemptResult, madeSets?: string[]): void {
    const origin = this.#origins.get(worker)!;
    origin.calls.delete(id);
    if (!origin.onEmpty) worker.send({ type: "relayed", message: { kind: "end", id, ...result, madeSets } }, [value]);
    else if (origin.calls.size === 0) origin.onEmpty();
  }

  #tick(): void {
    this.#dispatch();
    for (const holder of this.#holders.all) holder.closeIdle(performance.now());
    const isIdle = this.#holders.all.length === 0 && ![...this.#queues.values()].some(({ oldest }) => oldest);
    if (isIdle) this.#timer = void clearInterval(this.#timer);
  }

  /** Starts all the calls that can start, oldest first. */
  #dispatch(): void {
    const queues = [...this.#queues.values()].filter(({ oldest }) => oldest);
    if (queues.length === 0 || this.#isClosed) return;
    const now = performance.now();
    const claims: Claims = { awaited: new Set(), closed: new Set(), gpus: false };
    while (queues.length > 0) {
      const queue = queues.reduce((a, b) => (b.oldest!.arrivedAt < a.oldest!.arrivedAt ? b : a));
      if (!this.#startOldest(queue, claims, now) || !queue.oldest) queues.splice(queues.indexOf(queue), 1);
    }
  }

  /** Returns whether the queue's oldest call has started. If not, it does what will let the call start later. */
  #startOldest(queue: CallQueue, claims: Claims, now: number): boolean {
    const [call, { need }] = [queue.oldest!, queue];
    const covering = this.#holders.covering(need);
    const ready = covering.filter(({ isReady }) => isReady);
    queue.servedSince = ready.length > 0 ? (queue.servedSince ?? now) : undefined;
    const free = need.gpu > 0 && !claims.gpus ? this.#holders.freeShares(true) : [];
    const withShare = need.gpu > 0 ? ready.filter(({ device }) => fits(need.gpu, free[device!])) : ready;
    // Tasks that wait stay together in the oldest holder, so that the others become idle and can be closed.
    const [holder] = withShare
      .filter((one) => !claims.closed.has(one) && one.mayShareWith(call) && one.load < queue.loadMax)
      .sort((a, b) => Math.floor(a.load) - Math.floor(b.load));
    if (holder) {
      queue.take(call, now);
      holder.start(call);
      return true;
    }
    this.#findRoom(queue, covering, claims, now);
    for (const one of covering) {
      one.touch(queue, now);
      claims.awaited.add(one);
    }
    if (ready.length > 0 && withShare.length === 0) claims.gpus = true;
    if (ready.length > 0 && !ready.some((one) => one.mayShareWith(call))) claims.closed.add(ready.at(-1)!);
    return false;
  }

  #findRoom(queue: CallQueue, covering: readonly Holder[], claims: Claims, now: number): void {
    const { need } = queue;
    const failure = this.#holders.setUps.failureOf(need);
    if (failure && failure.retryAt > now) {
      if (failure.isFinal && covering.length === 0) this.#failAll(queue, errorOf(failure));
      return;
    }
    if (claims.gpus && needsGpu(need)) return;
    if (covering.length > 0) return this.#holders.grow(queue, covering, now);
    if (!fitsEmptyNode(need, this.#gpuCount)) {
      const message = `the task and its resources ask for more than fits on this node's ${plural(this.#gpuCount, "GPU")}. A task's own share and those of its resources, apart from Python's, must fit on one`;
      return this.#failAll(queue, { name: "ResourceError", message });
    }
    if (!this.#holders.provide(queue, claims.awaited, now)) claims.gpus ||= needsGpu(need);
  }

  #failAll({ waiting }: CallQueue, error: Failure): void {
    for (const call of waiting) this.#answer(call, emptyResult({ kind: "failed", error, final: true }));
    waiting.clear();
  }
}
