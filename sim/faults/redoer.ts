// Redoes random tasks of a run that has ended, for user.ts, and checks afterwards that the right tasks ran again. The
// effect log checks that each effect was undone before its task ran again.
import assert from "node:assert/strict";
import { retryRun } from "../../src/client/retry.ts";
import { compileGraph } from "../../src/runs/navigator/compiled-graph.ts";
import { stepsChangedByRedo } from "../../src/runs/navigator/outdated.ts";
import type { RunRecord } from "../../src/store/records.ts";
import { ConflictError } from "../../src/values/errors.ts";
import { addressLabel, withPart, type TaskAddress } from "../../src/workflow/address.ts";
import { enclosingBlocks, hasFinalIterations } from "../../src/workflow/nesting.ts";
import type { World } from "./world.ts";

interface Redo {
  /** The task that must get a new result. */
  named: TaskAddress;
  /** The finished tasks that must keep their results, unless the run is interrupted. */
  kept: TaskAddress[];
  rounds: Map<TaskAddress, number>;
}

export class Redoer {
  readonly #world: World;
  /** By the run's id: the redo that it has not completed yet. */
  readonly #pending = new Map<string, Redo>();

  /** Without a bound, a seed with a long run could use up the simulation's steps. */
  #redosLeft = 3;

  constructor(world: World) {
    this.#world = world;
  }

  /** Returns whether a redo was stored. */
  async redo(record: RunRecord): Promise<boolean> {
    const { store, random } = this.#world;
    const run = this.#world.storedRun(record.key);
    const { steps } = run.graph;
    const finished = run.tasksIn("done", "fallback").filter(({ kind, step, part }) => {
      const { verb, role, list } = steps[step]!;
      return kind === "work" && !role && ["task", "map", "call"].includes(verb) && (!list || part !== undefined);
    });
    if (finished.length === 0 || this.#redosLeft-- <= 0) return false;
    const named = random.pick(finished);
    const { name, batch = 1 } = steps[named.step]!;
    const label = batch > 1 ? name : addressLabel(run.graph, named);
    // The user often names the at-most-once tasks too, without which the engine would refuse.
    const others = random.chance(0.5) ? finished.filter(({ step }) => steps[step]!.effect === "at-most-once") : [];
    const redo = [random.chance(0.6) ? label : name, ...new Set(others.map(({ step }) => steps[step]!.name))];
    const targets = [named, ...others].map(({ step }) => ({ step, within: [] }));
    const changed = stepsChangedByRedo(compileGraph(run.graph, record.pool), targets);
    // A race that runs again may get another winner, and an element that runs again may fail and be undone.
    const mayStop = (block: number): boolean =>
      changed.has(block) && (steps[block]!.verb === "race" || !!steps[block]!.fallback);
    // The tasks of a race's loser, and of an element that got its fallback, were undone long before.
    const hasStopped = (task: TaskAddress): boolean =>
      task.blocks.some(({ step, index }) => {
        const { state } = run.rowOf(withPart(run.stepSeenFrom(task, step), index)) ?? {};
        return state === "skipped" || state === "fallback";
      });
    const kept = finished.filter(
      (task) => !changed.has(task.step) && !hasStopped(task) && !enclosingBlocks(steps, task.step).some(mayStop),
    );
    const rounds = new Map([named, ...kept].map((task) => [task, run.rowOf(task)!.round]));
    try {
      await retryRun(store, record, { redo });
    } catch (error) {
      if (!(error instanceof ConflictError)) throw error;
      this.#world.count("redo refused");
      return false;
    }
    // A request that is sent again, with the run as it was first read, must not count twice.
    if (random.chance(0.3)) await assert.rejects(retryRun(store, record, { redo }), ConflictError);
    this.#world.count(record.state === "completed" ? "redo of a completed run" : "redo");
    this.#pending.set(record.id, { named, kept: record.state === "completed" ? kept : [], rounds });
    return true;
  }

  /** Called when the run has failed or was cancelled, which undoes tasks that the redo did not name. */
  onInterrupted({ id }: RunRecord): void {
    this.#pending.get(id)?.kept.splice(0);
  }

  checkCompleted({ id, key }: RunRecord): void {
    const redo = this.#pending.get(id);
    if (!redo) return;
    this.#pending.delete(id);
    const run = this.#world.storedRun(key);
    const isKept = (task: TaskAddress): boolean => run.rowOf(task)?.round === redo.rounds.get(task);
    // The named task may be in an iteration that has become final.
    const compiled = compileGraph(run.graph, 0);
    const mayBeFinal = redo.named.blocks.some(({ step }) => hasFinalIterations(compiled, step));
    assert(mayBeFinal || !isKept(redo.named), `${addressLabel(run.graph, redo.named)} was not redone`);
    for (const task of redo.kept) assert(isKept(task), `${addressLabel(run.graph, task)} was redone for no reason`);
  }
}
