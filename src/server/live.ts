import { setTimeout as sleep } from "node:timers/promises";
import { Bell } from "../node/bell.ts";
import { Pace } from "./pace.ts";

export interface Reading {
  status: number;
  /** JSON. */
  body: string;
}

type Listener = (reading: Reading) => void;

interface Topic {
  listeners: Set<Listener>;
  bell: Bell;
  last?: Reading;
}

const restMs = { least: 100, most: 10_000 };
/** Reading one topic takes at most one part in this many of the time, so that looking on does not slow the engine. */
const restFactor = 50;

/** Reads each watched path again and again, once for all who watch it, and tells them when the answer has changed. */
export class Live {
  readonly pace = new Pace();
  readonly #read: (path: string) => Promise<Reading>;
  readonly #topics = new Map<string, Topic>();

  /** `read` never rejects. */
  constructor(read: (path: string) => Promise<Reading>) {
    this.#read = read;
  }

  watch(path: string, listener: Listener): () => void {
    const known = this.#topics.get(path);
    const topic: Topic = known ?? { listeners: new Set(), bell: new Bell() };
    this.#topics.set(path, topic);
    topic.listeners.add(listener);
    if (topic.last) listener(topic.last);
    if (!known) void this.#follow(path, topic);
    return () => topic.listeners.delete(listener);
  }

  /** Someone has acted on what the paths with this start are about, and is looking for the effect. */
  hurry(prefix: string): void {
    for (const [path, { bell }] of this.#topics) if (path.startsWith(prefix)) bell.ring();
  }

  async #follow(path: string, topic: Topic): Promise<void> {
    let lastMs = 0;
    while (topic.listeners.size > 0) {
      const began = performance.now();
      const reading = await this.#read(path);
      // A first read is cold and machines stall, so a slow read counts only if the one before was slow too.
      const tookMs = Math.min(lastMs, (lastMs = reading.status < 500 ? performance.now() - began : 0));
      if (reading.body !== topic.last?.body) for (const listener of topic.listeners) listener(reading);
      topic.last = reading;
      await sleep(Math.min(restMs.most, Math.max(restMs.least, restFactor * tookMs)));
      // The run's navigator needs a moment to hear of what was done.
      if (await topic.bell.wait(this.pace.untilNextMs())) await sleep(restMs.least);
    }
    this.#topics.delete(path);
  }
}
