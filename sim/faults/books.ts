// The outside world's own record of the effects that tasks have had and that no undo has reversed. The simulator and the
// tests that kill real processes hold promise 8 against it: each such effect is undone, or is shown as owed.
import assert from "node:assert/strict";
import type { Unsettled } from "../../src/index.ts";

export interface Entry {
  run: string;
  task: string;
  entry: number;
  /** The idempotency key of the attempt that opened it. */
  key: string;
}

const nameOf = ({ run, task, entry }: Omit<Entry, "key">): string => `${run} ${task} ${entry}`;

export class Books {
  readonly #open = new Map<string, Entry>();
  readonly #known = new Set<string>();

  /** As a service would, it takes a second call with the same key for a repeat. */
  open(entry: Entry): void {
    const name = nameOf(entry);
    assert.equal(this.#open.get(name)?.key ?? entry.key, entry.key, `${name} ran under a new key with no undo between`);
    this.#open.set(name, entry);
    this.#known.add(name);
  }

  close(entry: Omit<Entry, "key">): void {
    assert(this.#known.has(nameOf(entry)), `${nameOf(entry)} was undone, but never done`);
    this.#open.delete(nameOf(entry));
  }

  has(entry: Omit<Entry, "key">): boolean {
    return this.#open.has(nameOf(entry));
  }

  /** Those of the run and of its children. */
  of(root: string): Entry[] {
    return [...this.#open.values()].filter(({ run }) => run === root || run.startsWith(`${root}~`));
  }

  /** The run has failed or was cancelled. An undo that has failed holds others back, so then nothing can be said. */
  check(root: string, unsettled: readonly Unsettled[]): void {
    if (unsettled.some(({ kind }) => kind === "failed-undo" || kind === "undo-in-doubt")) return;
    for (const entry of this.of(root)) {
      const shown = unsettled.some(
        ({ run, task, kind }) => kind === "owed-undo" && run === entry.run && task.split("[")[0] === entry.task,
      );
      assert(shown, `${nameOf(entry)} is neither undone nor shown as owed`);
    }
  }
}
