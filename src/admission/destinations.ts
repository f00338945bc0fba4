// Keeps an adaptive limit for each destination of one `http` task, so that a slow or full host holds back only the
// calls that go to it. The destination is known only once the task has begun in its worker. The task then waits there
// until the destination's limit has room for it. The task's `TaskLimiter` calls this file.
//
// A function's request cannot be held. If a function calls several destinations, its requests are only counted, and no
// further task starts while a destination is full.
import type { Step } from "../workflow/graph.ts";
import { AdaptiveLimit, type Call, type LimitCut } from "./adaptive-limit.ts";
import type { AdmissionClock } from "./clock.ts";
import { modestLimit, type LimitSettings } from "./limit-settings.ts";

/** The request that an `http` task is about to send. */
export interface CallRequest {
  /** The origin of the URL. */
  destination: string;
  /** Whether the request may be sent again if its outcome is unknown. */
  mayRepeat: boolean;
}

/** A request at a destination. It has a `call` once it may be sent. */
export interface AdmittedRequest extends CallRequest {
  readonly at: Destination;
  call: Call | undefined;
  onAllowed: () => void;
}

/** The calls of all of a node's `http` tasks to one origin. */
export class Origin {
  inFlight = 0;
  /** The tasks' destinations that have calls in flight or waiting. */
  readonly active = new Set<Destination>();

  /** The most calls that the origin is known to hold, which only calls that are safe to repeat can have shown. */
  get cleanLoad(): number {
    let load = 0;
    for (const { limit } of this.active) load = Math.max(load, Math.min(limit.cleanLoad, limit.steadyLimit));
    return load;
  }
}

/** `origins` are those that have calls in flight or waiting, by name. All limiters of a node share them. */
type NodeContext = AdmissionClock & { readonly origins: Map<string, Origin> };

/**
 * The most tasks that wait in workers when there are several destinations. More keep a slow host from holding up the
 * others for longer, but keep work from other nodes.
 */
const waitingMax = 1024;
/** With one destination, only the calls of this much time wait in workers. That covers the commit of the next claim. */
const lookaheadMs = 25;
/** The most destinations that are remembered. The one that was used longest ago is forgotten first. */
const destinationsMax = 4096;

export class Destinations {
  /** How many tasks wait for their destination. */
  waiting = 0;
  readonly #step: Step;
  readonly #node: NodeContext;
  readonly #settings: () => LimitSettings;
  readonly #otherCalls: () => number;
  /** By name, in the order of their last use. */
  readonly #byName = new Map<string, Destination>();
  /** The destinations that have calls in flight or waiting. */
  readonly #active = new Set<Destination>();
  #latest: Destination | undefined;
  /** How many requests in a row went to `#latest`. */
  #streak = 0;
  #requests = 0;
  /**
   * The destinations at which calls last failed. Each maps to the value of `#requests` by which its retries should have
   * arrived.
   */
  readonly #failing = new Map<Destination, number>();

  constructor(step: Step, node: NodeContext, settings: () => LimitSettings, otherCalls: () => number) {
    this.#step = step;
    this.#node = node;
    this.#settings = settings;
    this.#otherCalls = otherCalls;
  }

  get areSeveral(): boolean {
    return this.#byName.size > 1;
  }

  /** The sum of the limits of the destinations in use. */
  get steadyLimit(): number {
    if (!this.#latest || !this.#step.via) return Infinity;
    return this.#inUse.reduce((sum, destination) => sum + destination.steadyLimit, 0);
  }

  /** Why the destination at which the most tasks wait takes no more. */
  get lastCut(): LimitCut | undefined {
    const fullest = this.#inUse.reduce<Destination | undefined>(
      (a, b) => (a && a.waiting.size >= b.waiting.size ? a : b),
      undefined,
    );
    const cut = fullest?.lastCut;
    return cut && this.areSeveral ? { ...cut, destination: fullest.name } : cut;
  }

  get isQueueing(): boolean {
    return !!this.#latest?.limit.isQueueing;
  }

  /** How many tasks may be in flight, counting those that wait for their destination or have not named it yet. */
  limitAt(now: number): number {
    const latest = this.#latest;
    if (!latest) return Infinity;
    if (!this.#step.via) return this.#functionLimitAt(now);
    // A task that waits would hold a permit of the user's limit, or be in doubt after a crash.
    const mayWait = !this.#step.limit && this.#step.effect !== "at-most-once";
    let sent = 0;
    for (const destination of this.#active) {
      if (destination.waiting.size > 0) destination.admit();
      sent += destination.inFlight;
    }
    if (this.areSeveral && this.#streak < waitingMax) return sent + (mayWait ? waitingMax : modestLimit);
    const { limit, safeLimit } = latest;
    const allowed = Math.min(limit.limitAt(now, latest.inFlight), safeLimit);
    const perMs = Math.min(limit.cleanLoad, latest.steadyLimit) / limit.baselineMs;
    const ahead = Math.min(waitingMax, modestLimit / 2 + Math.ceil(perMs * lookaheadMs));
    return sent - latest.inFlight + allowed + (mayWait ? ahead : 0);
  }

  /** Calls `onAllowed` once the request may be sent, which may be before this returns. */
  enter({ destination: name, mayRepeat }: CallRequest, onAllowed: () => void): AdmittedRequest {
    const at = this.#latest?.name === name ? this.#latest : this.#switchTo(name);
    const request: AdmittedRequest = {
      destination: name,
      mayRepeat,
      at,
      call: undefined,
      onAllowed: () => {
        this.waiting--;
        onAllowed();
      },
    };
    this.#streak++;
    this.waiting++;
    this.#active.add(at);
    at.requests++;
    this.#requests++;
    at.enter(request, !this.#step.via);
    return request;
  }

  /** Ends a request, whether or not it was sent. The destination's limit must already know how it ended. */
  leave(request: AdmittedRequest): void {
    if (!request.call) this.waiting--;
    request.at.leave(request);
    if (request.at.isIdle) this.#active.delete(request.at);
  }

  /** Records that a request's task will probably run again. Retries go first, and to the same destination as before. */
  expectRetry({ at }: AdmittedRequest): void {
    const failing = this.#failing;
    const dueBy = Math.max(this.#requests, failing.get(at) ?? 0) + 2;
    failing.delete(at);
    failing.set(at, dueBy);
    if (failing.size > modestLimit) failing.delete(failing.keys().next().value!);
  }

  /**
   * A function's destination is unknown until it runs, so each destination is expected to get its usual share of the
   * new functions. The limit is reached when that share would fill one of the destinations.
   */
  #functionLimitAt(now: number): number {
    let [sent, allowed] = [0, Infinity];
    for (const destination of new Set([...this.#active, ...this.#failing.keys(), this.#latest!])) {
      const { limit, inFlight: own, requests } = destination;
      const room = limit.limitAt(now, own) - own;
      sent += own;
      // A host that does not answer at all must not hold up the calls to the others.
      if (limit.isDown || (room > 0 && limit.hasRoom)) continue;
      // Twice the share leaves a margin for chance.
      const share = this.#failing.get(destination)! > this.#requests ? 1 : Math.min(1, (2 * requests) / this.#requests);
      allowed = Math.min(allowed, Math.floor(room / share));
    }
    return sent + allowed;
  }

  get #inUse(): Destination[] {
    return this.#active.size > 0 || !this.#latest ? [...this.#active] : [this.#latest];
  }

  #switchTo(name: string): Destination {
    const byName = this.#byName;
    // What an earlier run learned is about the task as a whole, so it can apply only to a single destination.
    const destination =
      byName.get(name) ??
      new Destination(name, this.#node, this.#settings, !this.#latest && !!this.#step.via, this.#otherCalls);
    byName.delete(name);
    byName.set(name, destination);
    // Two tries for each new destination make up for those that find a busy one.
    for (let tries = 2; tries > 0 && byName.size > destinationsMax; tries--) {
      const [oldestName, oldest] = byName.entries().next().value!;
      byName.delete(oldestName);
      if (!oldest.isIdle) byName.set(oldestName, oldest);
    }
    this.#streak = 0;
    return (this.#latest = destination);
  }
}

/** The calls of one task to one origin. */
class Destination {
  readonly name: string;
  readonly limit: AdaptiveLimit;
  readonly waiting = new Set<AdmittedRequest>();
  inFlight = 0;
  requests = 0;
  /** Whether calls wait because they are not safe to repeat, and nothing shows that the origin has room for more. */
  isHeldForSafety = false;
  readonly #node: NodeContext;
  readonly #settings: LimitSettings;
  readonly #taskSettings: () => LimitSettings;
  /** Whether the latest request may be sent again if its outcome is unknown. */
  #mayRepeat = true;
  #origin: Origin | undefined;
  #wakeAt = Infinity;

  constructor(
    name: string,
    node: NodeContext,
    taskSettings: () => LimitSettings,
    isFirst: boolean,
    otherCalls: () => number,
  ) {
    const settings = taskSettings();
    this.#taskSettings = taskSettings;
    this.name = name;
    this.#node = node;
    this.#settings = { ...settings, isTimed: true, ...(!isFirst && { first: settings.initial, learned: undefined }) };
    this.limit = new AdaptiveLimit({
      settings: () => this.#settings,
      hasTimer: true,
      otherCalls: () => Math.max(otherCalls(), (this.#origin?.inFlight ?? 0) - this.inFlight),
    });
  }

  /** The most calls that may be in flight to the origin, as far as the safety of this task's calls goes. */
  get safeLimit(): number {
    return this.#mayRepeat ? Infinity : Math.max(this.#settings.safeLimit, this.#origin?.cleanLoad ?? 0);
  }

  get steadyLimit(): number {
    return Math.min(this.limit.steadyLimit, this.safeLimit);
  }

  get lastCut(): LimitCut | undefined {
    return this.isHeldForSafety || this.safeLimit <= this.limit.steadyLimit ? { cause: "safety" } : this.limit.lastCut;
  }

  get isIdle(): boolean {
    return !this.#origin;
  }

  enter(request: AdmittedRequest, isSent: boolean): void {
    const { origins } = this.#node;
    if (!this.#origin) origins.set(this.name, (this.#origin = origins.get(this.name) ?? new Origin()));
    this.#origin.active.add(this);
    this.#mayRepeat = request.mayRepeat;
    // The safe limit changes with the number of nodes.
    this.#settings.safeLimit = this.#taskSettings().safeLimit;
    this.#settings.mayTimeOut = request.mayRepeat || this.#settings.safeLimit === Infinity;
    if (isSent) return this.#send(request, this.#node.now());
    this.waiting.add(request);
    this.admit();
  }

  leave(request: AdmittedRequest): void {
    const origin = this.#origin!;
    if (!this.waiting.delete(request)) {
      this.inFlight--;
      origin.inFlight--;
    }
    // The place goes first to calls that are held for safety, since the others would always take it.
    if (origin.active.size > 1) for (const other of origin.active) if (other.isHeldForSafety) other.admit();
    for (const destination of origin.active) destination.admit();
    if (this.inFlight + this.waiting.size > 0) return;
    origin.active.delete(this);
    if (origin.active.size === 0) this.#node.origins.delete(this.name);
    this.#origin = undefined;
  }

  /** Lets through the waiting requests that the limit allows, oldest first. */
  admit(): void {
    this.isHeldForSafety = false;
    for (const request of this.waiting) {
      const now = this.#node.now();
      if (this.inFlight >= this.limit.limitAt(now, this.inFlight)) return this.#wakeLater(now);
      if (!this.#isSafeToSend(request)) return;
      this.waiting.delete(request);
      this.#send(request, now);
    }
  }

  #send(request: AdmittedRequest, now: number): void {
    this.#origin!.inFlight++;
    request.call = this.limit.begin(now, ++this.inFlight);
    request.onAllowed();
  }

  /**
   * A call that is not safe to repeat is sent only at a load that the origin is expected to bear, counting the calls
   * of all tasks. Other tasks' calls stand back until it has half of that load, so that it gets its turn.
   */
  #isSafeToSend({ mayRepeat }: CallRequest): boolean {
    const origin = this.#origin!;
    if (mayRepeat) {
      if (origin.active.size === 1) return true;
      return ![...origin.active].some(
        (other) => other.isHeldForSafety && other.inFlight < origin.inFlight / 2 && other.inFlight < modestLimit,
      );
    }
    this.isHeldForSafety = origin.inFlight >= Math.max(this.#settings.safeLimit, origin.cleanLoad);
    return !this.isHeldForSafety;
  }

  /** The end of a call lets the next one through, but a pause or a rate needs a timer. */
  #wakeLater(now: number): void {
    const { nextAt } = this.limit;
    if (nextAt <= now || nextAt >= this.#wakeAt) return;
    this.#wakeAt = nextAt;
    this.#node.after(nextAt - now, () => {
      if (this.#wakeAt === nextAt) this.#wakeAt = Infinity;
      this.admit();
    });
  }
}
