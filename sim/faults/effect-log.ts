// Records the effects that tasks have had, as an outside service would. An effect is open until an undo reverses it.
// The simulator and the tests that kill real processes check that each open effect is undone, or is shown as owed.
import assert from "node:assert/strict";
import type { Unsettled } from "../../src/index.ts";

export interface EffectRecord {
  run: string;
  task: string;
  effectId: number;
  /** The idempotency key of the attempt that opened it. */
  key: string;
}

const nameOf = ({ run, task, effectId }: Omit<EffectRecord, "key">): string => `${run} ${task} ${effectId}`;

export class EffectLog {
  readonly #open = new Map<string, EffectRecord>();
  readonly #known = new Set<string>();

  /** Like a real service, the log treats a second call with the same idempotency key as a repeat. */
  open(effect: EffectRecord): void {
    const name = nameOf(effect);
    assert.equal(
      this.#open.get(name)?.key ?? effect.key,
      effect.key,
      `${name} ran under a new key with no undo between`,
    );
    this.#open.set(name, effect);
    this.#known.add(name);
  }

  close(effect: Omit<EffectRecord, "key">): void {
    assert(this.#known.has(nameOf(effect)), `${nameOf(effect)} was undone, but never done`);
    this.#open.delete(nameOf(effect));
  }

  has(effect: Omit<EffectRecord, "key">): boolean {
    return this.#open.has(nameOf(effect));
  }

  /** The open effects of the run and of its children. */
  listOpen(root: string): EffectRecord[] {
    return [...this.#open.values()].filter(({ run }) => run === root || run.startsWith(`${root}~`));
  }

  /**
   * Called when the run has failed or was cancelled. A failed undo holds other undos back, so then there is nothing to
   * check.
   */
  check(root: string, unsettled: readonly Unsettled[]): void {
    if (unsettled.some(({ kind }) => kind === "failed-undo" || kind === "undo-in-doubt")) return;
    for (const effect of this.listOpen(root)) {
      const shown = unsettled.some(
        ({ run, task, kind }) => kind === "owed-undo" && run === effect.run && task.split("[")[0] === effect.task,
      );
      assert(shown, `${nameOf(effect)} is neither undone nor shown as owed`);
    }
  }
}
