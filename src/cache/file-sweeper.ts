// Deletes the temporary files that no run holds any more. A node wakes it after each commit that releases some. What a
// crash leaves undone is done by the next sweep of any node.
import { setTimeout as sleep } from "node:timers/promises";
import type { FileStore } from "../files/file-store.ts";
import { filesAtOnce } from "../files/values.ts";
import { forEachLimited } from "../runtime/for-each-limited.ts";
import type { TemporaryFileQueries } from "../store/temporary-files.ts";
import { messageOf } from "../values/errors.ts";

const holdsPerSweep = 2000;
/** Each sweep is a commit. A longer pause between them saves commits, but frees the disk later. */
const pauseMs = 25;

export class FileSweeper {
  readonly #holds: TemporaryFileQueries;
  readonly #files: FileStore;
  readonly #notice: (message: string) => void;
  /** The sets that streams no longer need. They have no rows. */
  #fromStreams: string[] = [];
  #isDue = false;
  #running: Promise<void> | undefined;

  constructor(holds: TemporaryFileQueries, files: FileStore, notice: (message: string) => void) {
    this.#holds = holds;
    this.#files = files;
    this.#notice = notice;
  }

  wake(streamSets: readonly string[] = []): void {
    this.#fromStreams = this.#fromStreams.concat(streamSets);
    this.#isDue = true;
    this.#running ??= this.#run();
  }

  async flush(): Promise<void> {
    await this.#running;
  }

  async #run(): Promise<void> {
    try {
      for (; this.#isDue; await sleep(pauseMs)) {
        this.#isDue = false;
        await this.#sweep();
      }
    } catch (error) {
      if ((error as { code?: string }).code !== "CLOSED")
        this.#notice(`cannot delete temporary files: ${messageOf(error)}`);
    }
    this.#running = undefined;
  }

  async #sweep(): Promise<void> {
    const released = await this.#holds.released(holdsPerSweep);
    if (released.length === holdsPerSweep) this.#isDue = true;
    const sets = [...new Set([...released.map(({ set }) => set), ...this.#fromStreams.splice(0)])];
    if (sets.length === 0) return;
    const inUse = await this.#holds.setsInUse(sets);
    await forEachLimited(sets, filesAtOnce, async (set) => inUse.has(set) || this.#files.delete(set));
    if (released.length > 0) await this.#holds.markSwept(released);
  }
}
