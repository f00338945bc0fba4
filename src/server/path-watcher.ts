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
  /** Each with the body that it was last given. */
  listeners: Map<PathListener, string | undefined>;
  notifier: Notifier;
  /** The last reading, and when it is too old for a newcomer. */
  last?: { response: PathResponse; staleAt: number };
  /** Runs while it has no listener. */
  expiry?: NodeJS.Timeout;
}

/** A page connects anew whenever it watches another path, and must not lose the rest meanwhile. */
const lingerMs = 1000;
/** A newcomer may have just acted, so it gets a new answer, unless the last is younger than this many reads take. */
const freshFactor = 4;
/** The run's navigator needs a moment to hear of what was done. */
const refreshDelayMs = 100;

function notifyListeners({ listeners }: WatchedPath, response: PathResponse): void {
  for (const [listener, lastBody] of listeners) {
    listeners.set(listener, response.body);
    if (lastBody !== response.body) listener(response);
  }
}

/** Reads each watched path again and again, once for all who watch it, and tells them when the answer has changed. */
export class PathWatcher {
  readonly refreshRate = new RefreshRate();
  readonly #read: (path: string) => Promise<PathResponse>;
  readonly #watched = new Map<string, WatchedPath>();

  /** `read` never rejects. */
  constructor(read: (path: string) => Promise<PathResponse>) {
    this.#read = read;
  }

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

  /** Someone has acted on what the paths with this start are about, and is looking for the effect. */
  refreshSoon(prefix: string): void {
    for (const [path, { notifier }] of this.#watched) if (path.startsWith(prefix)) notifier.notify();
  }

  async #poll(path: string, watched: WatchedPath): Promise<void> {
    for (let lastMs = 0; this.#watched.get(path) === watched;) {
      const startedAt = performance.now();
      const response = await this.#read(path);
      const tookMs = response.status < 500 ? performance.now() - startedAt : 0;
      // A first read is cold and machines stall, so a slow read counts only if the one before was slow too.
      const pauseMs = pauseAfterMs(Math.min(lastMs, tookMs), this.#watched.size);
      lastMs = tookMs;
      watched.last = { response, staleAt: performance.now() + freshFactor * tookMs };
      notifyListeners(watched, response);
      if (await watched.notifier.wait(this.refreshRate.untilTickMs(pauseMs))) await sleep(refreshDelayMs);
    }
  }
}
