// Records the effects that tasks have had, as an outside service would. An effect is open until an undo reverses it.
// The simulator and the tests that kill real processes check that each open effect is undone, or is shown as owed.
import assert from "node:assert/strict";
import type { Unsettled } from "../../src/index.ts";
import { stepNameOf } from "../../src/workflow/address.ts";

export interface EffectRecord {
  run: string;
  task: string;
  effectId: number;
  /** The idempotency key of the attempt that opened it. */
  key: string;
  /** The task is inside a loop whose finished iterations are never undone. */
  mayStay?: boolean;
}

const nameOf = ({ run, task, effectId }: Omit<EffectRecord, "key">): string => `${run} ${task} ${effectId}`;

export class EffectLog {
  readonly #open = new Map<string, EffectRecord>();
  readonly #known = new Set<string>();

  /** Like a real service, the log treats a second call with the same idempotency key as a repeat. */
  open(effect: EffectRecord): void {
    const name = nameOf(effect);
    assert.equal(
      // An effect that has stayed may be had again by a new child run.
      (!effect.mayStay && this.#open.get(name)?.key) || effect.key,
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

  /** The open effects of the run and of its children, without those that may stay. */
  listOpen(root: string): EffectRecord[] {
    return this.#effectsOf(root).filter(({ mayStay }) => !mayStay);
  }

  #effectsOf(root: string): EffectRecord[] {
    return [...this.#open.values()].filter(({ run }) => run === root || run.startsWith(`${root}~`));
  }

  /**
   * Called when the run has completed. `expected` are the effects of the sequential program. Any other effect, such as
   * that of a race's loser, must be undone unless `isOwed`.
   */
  checkCompleted(root: string, expected: readonly string[], isOwed: (effect: EffectRecord) => boolean): void {
    const missing = [...expected];
    // An old child run may owe the undo of the same effect that a new child has had, so the owed effects go last.
    for (const effect of this.#effectsOf(root).sort((a, b) => Number(isOwed(a)) - Number(isOwed(b)))) {
      const at = missing.indexOf(`${effect.task} ${effect.effectId}`);
      if (at >= 0) missing.splice(at, 1);
      else assert(effect.mayStay || isOwed(effect), `${nameOf(effect)} is not part of the output, and is not undone`);
    }
    assert.deepEqual(missing, [], "the output rests on effects that were undone");
  }

  /**
   * Called when the run has failed or was cancelled. A failed undo holds other undos back, so then there is nothing to
   * check.
   */
  check(root: string, unsettled: readonly Unsettled[]): void {
    if (unsettled.some(({ kind }) => kind === "failed-undo" || kind === "undo-in-doubt")) return;
    for (const effect of this.listOpen(root)) {
      const shown = unsettled.some(
        ({ run, task, kind }) => kind === "owed-undo" && run === effect.run && stepNameOf(task) === effect.task,
      );
      assert(shown, `${nameOf(effect)} is neither undone nor shown as owed`);
    }
  }
}
