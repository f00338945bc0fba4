// Polls the API's paths that callers of /api/events watch, and tells them when a response has changed. Each path is
// read once for all its watchers. events.ts calls it.
import { setTimeout as sleep } from "node:timers/promises";
import { Notifier } from "../runtime/notifier.ts";
import { RefreshRate, pauseAfterMs } from "./refresh-rate.ts";

export interface PathResponse {
  status: number;
  /** JSON. */
  body: string;
}

type PathListener = (response: PathResponse) => void;

interface WatchedPath {
  /** Each listener with the body that it last received. */
  listeners: Map<PathListener, string | undefined>;
  /** Wakes the loop that polls this path before its pause is over. */
  notifier: Notifier;
  /** The last response, and the time from which it is too old for a new listener. */
  last?: { response: PathResponse; staleAt: number };
  /** This timer runs while the path has no listener, and then removes the path. */
  expiry?: NodeJS.Timeout;
}

/**
 * A page reconnects whenever its list of paths changes, so a path is kept this long after its last listener has left.
 */
const lingerMs = 1000;
/**
 * A new listener gets the last response only if its age is less than this multiple of the time that it took to read.
 * The listener may have just changed something, so a cheap path is read again.
 */
const freshFactor = 4;
/** After an action on a run, its navigator needs about this long to store the effect. */
const refreshDelayMs = 100;

function notifyListeners({ listeners }: WatchedPath, response: PathResponse): void {
  for (const [listener, lastBody] of listeners) {
    listeners.set(listener, response.body);
    if (lastBody !== response.body) listener(response);
  }
}

export class PathWatcher {
  readonly refreshRate = new RefreshRate();
  readonly #read: (path: string) => Promise<PathResponse>;
  readonly #watched = new Map<string, WatchedPath>();

  /** `read` never rejects. */
  constructor(read: (path: string) => Promise<PathResponse>) {
    this.#read = read;
  }

  /** Returns the function that stops the watching. */
  watch(path: string, listener: PathListener): () => void {
    const existing = this.#watched.get(path);
    const watched: WatchedPath = existing ?? { listeners: new Map(), notifier: new Notifier() };
    this.#watched.set(path, watched);
    clearTimeout(watched.expiry);
    watched.listeners.set(listener, undefined);
    if (watched.last && performance.now() < watched.last.staleAt) notifyListeners(watched, watched.last.response);
    else if (watched.last) watched.notifier.notify();
    if (!existing) void this.#poll(path, watched);
    return () => {
      watched.listeners.delete(listener);
      if (watched.listeners.size > 0) return;
      watched.expiry = setTimeout(() => {
        this.#watched.delete(path);
        watched.notifier.notify();
      }, lingerMs);
    };
  }

  /** Reads the paths with this prefix again soon, because a user has acted and is waiting to see the effect. */
  refreshSoon(prefix: string): void {
    for (const [path, { notifier }] of this.#watched) if (path.startsWith(prefix)) notifier.notify();
  }

  async #poll(path: string, watched: WatchedPath): Promise<void> {
    for (let lastMs = 0; this.#watched.get(path) === watched;) {
      const startedAt = performance.now();
      const response = await this.#read(path);
      const tookMs = response.status < 500 ? performance.now() - startedAt : 0;
      // A slower read earns a longer pause. One slow read may be due to a cold cache or a stalled machine, so the
      // faster of the last two reads counts.
      const pauseMs = pauseAfterMs(Math.min(lastMs, tookMs), this.#watched.size);
      lastMs = tookMs;
      watched.last = { response, staleAt: performance.now() + freshFactor * tookMs };
      notifyListeners(watched, response);
      // The pause is rounded up, so that all paths are read at the same moments. `wait` is true if it was woken early.
      if (await watched.notifier.wait(this.refreshRate.untilTickMs(pauseMs))) await sleep(refreshDelayMs);
    }
  }
}
