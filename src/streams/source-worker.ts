// Runs a service's source in a worker of its own, so that a source which blocks or crashes cannot harm the node. The
// worker is replaced when it dies or stays blocked, and is never reused, because a source may leave connections open.
import { UNDEFINED, type Encoded } from "../values/codec.ts";
import type { JsonSchema } from "../values/description/json-schema.ts";
import { messageOf } from "../values/errors.ts";
import { formatDuration } from "../values/units.ts";
import type { WorkerPool } from "../worker/parent/worker-pool.ts";
import type { WorkerProcess } from "../worker/parent/worker-process.ts";
import type { FromSource, SourceSetup, ToSource } from "./source-plugin.ts";
import type { SourceCall, SourceListener, SourceMessage, SourceRunner } from "./source-pump.ts";

const pluginUrl = new URL("./source-plugin.js", import.meta.url);
const pingMs = 1000;
/** A worker that is blocked for this long is killed. The time doubles with each kill, in case the source is only slow. */
const firstBlockedMsMax = 30_000;
/** How long a source may take to clean up after its signal has aborted. */
const closeGraceMs = 1000;

export class SourceWorker implements SourceRunner {
  busyMs = 0;
  readonly #workers: WorkerPool;
  readonly #setup: SourceSetup;
  readonly #timer = setInterval(() => this.#checkBlocked(), pingMs).unref();
  /** The worker, once its plugin is loaded. */
  #worker: WorkerProcess | undefined;
  /** Set from the request for a worker until that worker is gone. */
  #cancelRequest: (() => void) | undefined;
  /** The present call. `start` is set until the worker has been told of it. */
  #call: { listener: SourceListener; start?: [ToSource, Buffer] } | undefined;
  #callsSent = 0;
  /** How many pings in a row found the worker silent. Pings are counted, and not time, since the node may itself pause. */
  #silentPings = 0;
  #blockedMsMax = firstBlockedMsMax;
  #isClosed = false;

  /** The worker is requested at once, to save time at the first call. */
  constructor(workers: WorkerPool, setup: SourceSetup) {
    this.#workers = workers;
    this.#setup = setup;
    this.#requestWorker();
  }

  get blockedMs(): number {
    return Math.max(0, this.#silentPings - 1) * pingMs;
  }

  call(after: Encoded | undefined, schema: JsonSchema | undefined, listener: SourceListener): SourceCall {
    const call = (this.#call = { listener, start: [["call", !!after, schema ?? null], after ?? UNDEFINED] });
    this.#requestWorker();
    this.#startCall();
    return {
      release: (items, bytes) => void (this.#call === call && this.#send(["release", items, bytes])),
      close: () => {
        if (this.#call !== call) return;
        this.#call = undefined;
        this.#send(["close"]);
      },
    };
  }

  close(): void {
    this.#isClosed = true;
    clearInterval(this.#timer);
    this.#cancelRequest?.();
    const worker = this.#worker;
    if (!worker) return;
    const timer = setTimeout(() => worker.kill(), closeGraceMs).unref();
    this.#send(["ping", true]);
    worker.onPluginMessages = (messages) => {
      if (!(messages as FromSource[]).some(([, [kind]]) => kind === "pong")) return;
      clearTimeout(timer);
      worker.shutDown();
    };
  }

  #requestWorker(): void {
    // The worker is essential, since the stream can do nothing without it.
    this.#cancelRequest ??= this.#workers.request(
      (worker) => void this.#load(worker),
      () => true,
    );
  }

  async #load(worker: WorkerProcess): Promise<void> {
    try {
      await worker.loadPlugin(pluginUrl, this.#setup);
    } catch (error) {
      return this.#lose(worker, `its process could not start: ${messageOf(error)}`);
    }
    if (this.#isClosed) return worker.shutDown();
    this.#worker = worker;
    this.#callsSent = 0;
    worker.onExit = ({ cause }) => void (this.#worker === worker && this.#lose(worker, `its process ${cause}`));
    worker.onPluginMessages = (messages, blobs) => this.#receive(worker, messages as FromSource[], blobs);
    this.#startCall();
  }

  #startCall(): void {
    const call = this.#call;
    if (!this.#worker || !call?.start) return;
    this.#callsSent++;
    this.#send(...call.start);
    call.start = undefined;
  }

  #send(message: ToSource, blob: Buffer = UNDEFINED): void {
    this.#worker?.send({ type: "plugin", messages: [message] }, [blob]);
  }

  #receive(worker: WorkerProcess, messages: FromSource[], blobs: Buffer[]): void {
    for (let index = 0; index < messages.length && this.#worker === worker; index++) {
      const [call, message] = messages[index]!;
      this.#silentPings = 0;
      if (message[0] === "broken") this.#lose(worker, "its process had an error that nothing caught");
      else if (message[0] === "busy") this.busyMs = message[1];
      else if (message[0] !== "pong" && call === this.#callsSent)
        this.#call?.listener(message as SourceMessage, blobs[index]);
    }
  }

  #checkBlocked(): void {
    if (!this.#worker) return;
    if (this.#silentPings++ === 0) this.#send(["ping", false]);
    if (this.blockedMs < this.#blockedMsMax) return;
    this.#lose(this.#worker, `it blocked its process for ${formatDuration(this.#blockedMsMax)}`);
    this.#blockedMsMax *= 2;
  }

  #lose(worker: WorkerProcess, message: string): void {
    worker.kill();
    this.#worker = this.#cancelRequest = undefined;
    this.#silentPings = 0;
    this.#call?.listener(["failed", { name: "Crash", message }]);
  }
}
