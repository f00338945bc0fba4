import { createHook, executionAsyncResource } from "node:async_hooks";
import type { MemoryTracker, TaskMemory } from "./memory-tracker.ts";
import { canBeShared, OriginDetector, type CallbackOrigin } from "./callback-origin.ts";
import { initialStatus, type ThreadStatus } from "../thread-status.ts";

/** A task, as far as the thread is concerned. */
export interface TrackedTask extends TaskMemory {
  id: number;
  attempt: { timeLeftMs: number };
  /** It is expected to end soon and to take little, so it is not followed across its awaits. */
  isBrief: boolean;
  threadMs: number;
  /** Its part of `Tracker.stalledMs`. */
  stalledMs: number;
  /** Other tasks were running when it began. */
  startedWithOthers?: boolean;
  /** It has opened a connection. */
  opensConnections?: true;
  /** Node's handles of the processes that it started. */
  processes?: { pid?: number; kill(signal: number): void }[];
}

/** Holding the thread for longer than this keeps others waiting noticeably. */
const stallMs = 20;

/** Nobody fills much memory in less. */
const memoryCheckMs = 2;
/** Resources that only wait. Any other, such as zlib's or an addon's, may stand for work on another thread. */
const waitingTypes =
  /^(Timeout|Immediate|TickObject|Microtask|TCP|TLS|PIPE|UDP|HTTP|UNDICI|WRITEWRAP|SHUTDOWNWRAP|GETADDR|GETNAME|QUERY|DNS|FS|FILEHANDLE|DIRHANDLE|SIGNAL|RANDOMBYTES)/;

const connectingTypes = /^(TCPWRAP|PIPECONNECTWRAP|UDPWRAP|HTTPCLIENTREQUEST|HTTP2STREAM)$/;

const ownerKey = Symbol("task");
/** Set on a resource that is a channel, or that was made in a callback of one. */
const originKey = Symbol("origin");

type Tagged<T> = { [ownerKey]?: T; [originKey]?: CallbackOrigin };

/**
 * Knows which task has the thread, across awaits and callbacks. That says whose a printed line or an uncaught error
 * is, who blocks or crashed the slot, and whether a task computes or waits, which wall time cannot.
 */
export class ThreadTracker<T extends TrackedTask> {
  current: T | undefined;
  /** The channel through which the running callback came. */
  #origin: CallbackOrigin | undefined;
  #lastStarted: T | undefined;
  readonly #originDetector = new OriginDetector();
  #stalledMs = 0;
  #chargedAt = 0;
  #isTracking = false;
  #isReleaseDue = false;
  readonly #status = { ...initialStatus };
  readonly #onStatus: (status: ThreadStatus) => void;
  readonly #memory: MemoryTracker;

  readonly #hook = createHook({
    init: (_id, type, _trigger, resource) => {
      if (!this.current) return;
      const tagged = resource as Tagged<T>;
      tagged[ownerKey] = this.current;
      if (this.#origin) tagged[originKey] = this.#origin;
      if (type === "PROMISE") return;
      const origin = this.#originDetector.detect(type, resource);
      // Node reuses some resources, so an earlier tag must go.
      if (origin ?? tagged[originKey]) tagged[originKey] = origin ?? this.#origin;
      if (type === "PROCESSWRAP")
        (this.current.processes ??= []).push(resource as NonNullable<TrackedTask["processes"]>[number]);
      else if (connectingTypes.test(type)) this.current.opensConnections = true;
      else if (!waitingTypes.test(type)) this.current.usesThreadPool = true;
    },
    // There is no `after`: a chain of awaits within one task then costs no switch.
    before: () => {
      const resource = executionAsyncResource() as Tagged<T>;
      this.switchTo(resource[ownerKey]);
      this.#origin = resource[originKey];
    },
  });

  constructor(onStatus: (status: ThreadStatus) => void, memory: MemoryTracker) {
    this.#memory = memory;
    this.#onStatus = onStatus;
  }

  /** The time so far in long stretches, whoever had the thread. */
  get stalledMs(): number {
    return this.#stalledMs;
  }

  /** Whose an uncaught error is. A rejection is reported some time after it happened, in the context of its promise. */
  get errorOwner(): T | undefined {
    return (executionAsyncResource() as Tagged<T>)[ownerKey] ?? this.current;
  }

  /**
   * Whether the running code came through a channel that the task opened and that other tasks may use. Its time is still
   * booked to the opener, since some task's timeout must end a callback that blocks.
   */
  get isOwnerUncertain(): boolean {
    const { [ownerKey]: task, [originKey]: origin } = executionAsyncResource() as Tagged<T>;
    return !!task && !!origin && canBeShared(origin) && (!!task.startedWithOthers || task !== this.#lastStarted);
  }

  /** Following costs most of a microsecond for each await, so it is off while only brief tasks run. */
  setTracking(isOn: boolean): void {
    if (isOn === this.#isTracking) return;
    this.#isTracking = isOn;
    if (isOn) this.#hook.enable();
    else this.#hook.disable();
  }

  /** Gives the time. */
  start(task: T): number {
    this.#status.lastStartedId = task.id;
    this.#lastStarted = task;
    this.switchTo(task);
    return this.#chargedAt;
  }

  switchTo(next: T | undefined): void {
    this.#origin = undefined;
    if (next === this.current) return;
    this.chargeTime();
    this.current = undefined;
    if (next && !this.#isReleaseDue) {
      this.#isReleaseDue = true;
      setImmediate(() => {
        this.#isReleaseDue = false;
        this.switchTo(undefined);
      });
    }
    this.current = next;
    this.#status.activeId = next?.id ?? 0;
    this.#status.timeLeftMs = next?.attempt.timeLeftMs ?? Infinity;
    this.#status.switchCount++;
    this.#onStatus(this.#status);
  }

  /** Books the time since the last switch to the task that has the thread, and gives the time. */
  chargeTime(): number {
    const now = performance.now();
    const ms = now - this.#chargedAt;
    this.#chargedAt = now;
    if (!this.current) return now;
    this.current.threadMs += ms;
    if (ms >= (this.current.isBrief ? stallMs : memoryCheckMs)) this.#memory.chargeGrowth(this.current);
    if (ms < stallMs) return now;
    this.current.stalledMs += ms;
    this.#stalledMs += ms;
    return now;
  }
}
