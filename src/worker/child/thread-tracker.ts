import { createHook, executionAsyncResource } from "node:async_hooks";
import type { MemoryTracker, TaskMemory } from "./memory-tracker.ts";
import { canBeShared, OriginDetector, type CallbackOrigin } from "./callback-origin.ts";
import type { ThreadStatus } from "../thread-status.ts";

/** A task, as far as the thread is concerned. */
export interface TrackedTask extends TaskMemory {
  id: number;
  /** It is expected to end soon and to take little, so it is not followed across its awaits. */
  brief: boolean;
  threadMs: number;
  /** Its part of `Tracker.stalledMs`. */
  stalledMs: number;
  /** Other tasks were running when it began. */
  hadCompany?: boolean;
  /** It has opened a connection. */
  calls?: true;
  /** Node's handles of the processes that it started. */
  processes?: { pid?: number; kill(signal: number): void }[];
}

/** Holding the thread for longer than this keeps others waiting noticeably. */
const stallMs = 20;

/** Nobody fills much memory in less. */
const fillMs = 2;
/** Resources that only wait. Any other, such as zlib's or an addon's, may stand for work on another thread. */
const waiting =
  /^(Timeout|Immediate|TickObject|Microtask|TCP|TLS|PIPE|UDP|HTTP|UNDICI|WRITEWRAP|SHUTDOWNWRAP|GETADDR|GETNAME|QUERY|DNS|FS|FILEHANDLE|DIRHANDLE|SIGNAL|RANDOMBYTES)/;

const connecting = /^(TCPWRAP|PIPECONNECTWRAP|UDPWRAP|HTTPCLIENTREQUEST|HTTP2STREAM)$/;

const owner = Symbol("task");
/** Set on a resource that is a channel, or that was made in a callback of one. */
const via = Symbol("channel");

type Tagged<T> = { [owner]?: T; [via]?: CallbackOrigin };

/**
 * Knows which task has the thread, across awaits and callbacks. That says whose a printed line or an uncaught error
 * is, who blocks or crashed the slot, and whether a task computes or waits, which wall time cannot.
 */
export class ThreadTracker<T extends TrackedTask> {
  current: T | undefined;
  /** The channel through which the running callback came. */
  #channel: CallbackOrigin | undefined;
  #lastBegun: T | undefined;
  readonly #channels = new OriginDetector();
  #stalledMs = 0;
  #since = 0;
  #following = false;
  #releasing = false;
  readonly #trace: ThreadStatus = { holder: 0, begun: 0, turn: 0 };
  readonly #publish: (trace: ThreadStatus) => void;
  readonly #footprint: MemoryTracker;

  readonly #hook = createHook({
    init: (_id, type, _trigger, resource) => {
      if (!this.current) return;
      const tagged = resource as Tagged<T>;
      tagged[owner] = this.current;
      if (this.#channel) tagged[via] = this.#channel;
      if (type === "PROMISE") return;
      const channel = this.#channels.of(type, resource);
      // Node reuses some resources, so an earlier tag must go.
      if (channel ?? tagged[via]) tagged[via] = channel ?? this.#channel;
      if (type === "PROCESSWRAP")
        (this.current.processes ??= []).push(resource as NonNullable<TrackedTask["processes"]>[number]);
      else if (connecting.test(type)) this.current.calls = true;
      else if (!waiting.test(type)) this.current.pooled = true;
    },
    // There is no `after`: a chain of awaits within one task then costs no switch.
    before: () => {
      const resource = executionAsyncResource() as Tagged<T>;
      this.switchTo(resource[owner]);
      this.#channel = resource[via];
    },
  });

  constructor(publish: (trace: ThreadStatus) => void, footprint: MemoryTracker) {
    this.#footprint = footprint;
    this.#publish = publish;
  }

  /** The time so far in long stretches, whoever had the thread. */
  get stalledMs(): number {
    return this.#stalledMs;
  }

  /** Whose an uncaught error is. A rejection is reported some time after it happened, in the context of its promise. */
  get culprit(): T | undefined {
    return (executionAsyncResource() as Tagged<T>)[owner] ?? this.current;
  }

  /**
   * Whether the running code came through a channel that the task opened and that other tasks may use. Its time is still
   * booked to the opener, since some task's timeout must end a callback that blocks.
   */
  get isUncertain(): boolean {
    const { [owner]: task, [via]: channel } = executionAsyncResource() as Tagged<T>;
    return !!task && !!channel && canBeShared(channel) && (!!task.hadCompany || task !== this.#lastBegun);
  }

  /** Following costs most of a microsecond for each await, so it is off while only brief tasks run. */
  follow(on: boolean): void {
    if (on === this.#following) return;
    this.#following = on;
    if (on) this.#hook.enable();
    else this.#hook.disable();
  }

  /** Gives the time. */
  begin(task: T): number {
    this.#trace.begun = task.id;
    this.#lastBegun = task;
    this.switchTo(task);
    return this.#since;
  }

  switchTo(next: T | undefined): void {
    this.#channel = undefined;
    if (next === this.current) return;
    this.charge();
    this.current = undefined;
    if (next && !this.#releasing) {
      this.#releasing = true;
      setImmediate(() => {
        this.#releasing = false;
        this.switchTo(undefined);
      });
    }
    this.current = next;
    this.#trace.holder = next?.id ?? 0;
    this.#trace.turn++;
    this.#publish(this.#trace);
  }

  /** Books the time since the last switch to the task that has the thread, and gives the time. */
  charge(): number {
    const now = performance.now();
    const ms = now - this.#since;
    this.#since = now;
    if (!this.current) return now;
    this.current.threadMs += ms;
    if (ms >= (this.current.brief ? stallMs : fillMs)) this.#footprint.charge(this.current);
    if (ms < stallMs) return now;
    this.current.stalledMs += ms;
    this.#stalledMs += ms;
    return now;
  }
}
