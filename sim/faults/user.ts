// The simulated user of one seed, which simulator.ts runs. The user starts a few runs while faults happen, sends each
// signal once, answers receives, cancels, prunes and redoes some runs, and retries each run until it completes. For a task that is in doubt, the
// user finds out what really happened and tells the engine.
import assert from "node:assert/strict";
import { cancelRun } from "../../src/client/cancel.ts";
import { findRun } from "../../src/client/find-runs.ts";
import { retryRun, type RetryOptions } from "../../src/client/retry.ts";
import { sendSignal } from "../../src/client/signal.ts";
import { listUnsettled } from "../../src/client/unsettled.ts";
import { workflow, type Unsettled } from "../../src/index.ts";
import { deleteRuns } from "../../src/client/prune.ts";
import { LoopTrimmer } from "../../src/node/loop-trimmer.ts";
import { isFinished, newRun, SHARED_POOL, type Job, type RunRecord } from "../../src/store/records.ts";
import { decode, encode } from "../../src/values/codec.ts";
import { InputError } from "../../src/values/errors.ts";
import { addressLabel, isNamedBy, withKind, type TaskAddress } from "../../src/workflow/address.ts";
import { definitionOf, withDescendants, type WorkflowDefinition } from "../../src/workflow/definition.ts";
import { EffectLog, type EffectRecord } from "./effect-log.ts";
import { FailureCalls } from "./failure-calls.ts";
import { buildWorkflow } from "./build.ts";
import { randomRecipe } from "./generate.ts";
import { allSteps, hasStep, signalValue, type Recipe } from "./recipe.ts";
import { Redoer } from "./redoer.ts";
import { MessageSender } from "./sender.ts";
import { evaluate } from "./sequential.ts";
import { checkAllUndone, isStopping } from "./undo-rules.ts";
import type { World } from "./world.ts";

export const simulationStepsMax = 20_000;
/** No simulated task makes a folder, so a prune finds nothing here. */
export const filesDir = `${import.meta.dirname}/no-files`;

export class SimulatedUser {
  readonly #world: World;
  readonly #recipe: Recipe;
  readonly #definition: WorkflowDefinition;
  readonly #effects = new EffectLog();
  readonly #sender: MessageSender;
  readonly #trimmer: LoopTrimmer | undefined;
  /** Only the seeds with blocks redo tasks. Their graphs have all the other kinds of step too. */
  readonly #redoer: Redoer | undefined;
  readonly #failureCalls: FailureCalls | undefined;
  #isBroken = true;
  /** The runs that have failed, were cancelled or were redone at some time. */
  readonly #interrupted = new Set<string>();
  /** The inputs of the runs that have yet to complete, by id. No two runs have the same input. */
  readonly #unfinished = new Map<string, number>();
  /** A signal that was acknowledged is never sent again, so a run that lost one would wait for ever. */
  readonly #acknowledged = new Set<string>();

  constructor(world: World, hasBlocks: boolean) {
    const { random, checker } = world;
    this.#world = world;
    this.#sender = new MessageSender(world.store, random);
    this.#redoer = hasBlocks ? new Redoer(world) : undefined;
    this.#recipe = randomRecipe(random, "w", {
      longLived: random.chance(hasBlocks ? 0.95 : 0.7),
      atMostOnce: true,
      breakable: true,
      stepsMax: hasBlocks ? 3 : 6,
      blocks: hasBlocks,
      saga: random.chance(hasBlocks ? 0.75 : 0.5),
    });
    if (hasStep(this.#recipe, ({ loop }) => loop?.keep !== undefined))
      this.#trimmer = new LoopTrimmer(world.store, SHARED_POOL, filesDir, assert.fail);
    if (hasBlocks && this.#recipe.steps.length % 2 === 1) this.#failureCalls = new FailureCalls();
    const flow = buildWorkflow(workflow, this.#recipe, {
      onFailure: this.#failureCalls?.onFailure,
      onStart: (ctx, _, step) => checker.checkEffect((ctx as unknown as { job: Job }).job, ctx.idempotencyKey, step),
      effects: {
        open: ({ runId: run, idempotencyKey: key }, task, effectId, mayStay) =>
          checker.checkInTask(() => this.#effects.open({ run, task, effectId, key, mayStay })),
        close: ({ runId: run }, task, effectId) =>
          checker.checkInTask(() => this.#effects.close({ run, task, effectId })),
        isOpen: (input, task, effectId) => this.#effects.has({ run: `r${(input as number) % 10}`, task, effectId }),
      },
      isBroken: () => this.#isBroken || (hasBlocks && world.injectFault("broken again", 0.3)),
      sleepMs: random.pick([0, 700]),
      receiveTimeoutMs: hasBlocks ? random.pick([300, 3000]) : undefined,
    });
    this.#definition = definitionOf(flow)!;
  }

  /** Returns the number of simulation steps until all runs were completed or pruned. */
  async run(): Promise<number> {
    const world = this.#world;
    const { random } = world;
    await world.deploy(withDescendants([this.#definition]));
    for (let count = random.between(1, 3); count > 0; count--) await world.addNode();
    const faultSteps = random.between(20, 160) * (allSteps(this.#recipe.steps).some(({ bodies }) => bodies) ? 5 : 1);
    let unstarted = random.between(1, 2);
    let step = 0;
    for (; unstarted + this.#unfinished.size > 0; step++) {
      if (step >= simulationStepsMax) assert.fail(`stuck: ${JSON.stringify(await world.store.history.runs({}, 5))}`);
      world.hasFaults = step < faultSteps;
      if (unstarted > 0 && random.chance(0.2)) await this.#start(unstarted--);
      if (random.chance(0.1))
        for (const record of await this.#records()) await this.#handleRun(record).catch(ignoreInputError);
      if (this.#trimmer && random.chance(0.05)) await this.#trimmer.flush();
      await world.step();
    }
    for (const last = step + 1000; world.checker.hasWork(); step++) {
      assert(step < last, "jobs or events are left after all runs have ended");
      await world.step();
    }
    world.checker.checkLeftovers();
    return step;
  }

  async #start(number: number): Promise<void> {
    const [id, input] = [`r${number}`, 10 * this.#world.random.between(0, 100) + number];
    const draw = Math.floor(input / 10);
    const labels = {
      tenant: [undefined, undefined, "a", "b"][draw % 4],
      priority: [undefined, undefined, undefined, 1, -1][draw % 5],
    };
    await this.#world.store.runs.start([{ ...newRun(id, SHARED_POOL, this.#definition, encode(input)), ...labels }]);
    this.#unfinished.set(id, input);
    this.#world.announceStart();
  }

  async #records(): Promise<RunRecord[]> {
    const records = await this.#world.store.runs.get([...this.#unfinished.keys()]);
    assert.equal(records.length, this.#unfinished.size, "an acknowledged run is lost");
    return records;
  }

  async #handleRun(record: RunRecord): Promise<void> {
    const world = this.#world;
    const { store } = world;
    if (record.state === "completed") return this.#handleCompleted(record);
    if (isFinished(record.state)) await this.#handleEnded(record);
    else if (world.injectFault("cancel", 0.04)) await cancelRun(store, record);
    else if (record.state === "in-doubt" || (record.inDoubt && world.random.chance(0.3))) await this.#settleOne(record);
    else await this.#sendSignal(record).catch(ignoreInputError);
    if (!isFinished(record.state) && hasStep(this.#recipe, ({ receive }) => !!receive))
      await this.#sender.answer(record, world.hasFaults);
    world.sendHint();
  }

  async #handleCompleted(record: RunRecord): Promise<void> {
    const world = this.#world;
    const { store, checker } = world;
    const output = decode(await store.runs.output(record.key));
    const expected = evaluate(this.#recipe, this.#unfinished.get(record.id), output, true);
    assert.deepEqual(output, expected.output, "the output is wrong");
    checker.checkCompleted(record.key);
    // A task that timed out keeps its owed undo if its element gets a fallback.
    const family = [record, ...(await store.history.runs({ idPrefix: `${record.id}~` }, 10_000))];
    const isOwed = ({ run: id, task }: EffectRecord): boolean => {
      // A loop's `keep` may have deleted the child run.
      const owner = family.find((other) => other.id === id);
      const run = owner && world.storedRun(owner.key);
      return !!run?.tasksIn("owed").some(({ step }) => run.graph.steps[step]!.name === task);
    };
    this.#effects.checkCompleted(record.id, expected.effects, isOwed);
    // A retry or a fallback drops results, and with them the messages that they came from.
    const hasFallback = allSteps(this.#recipe.steps).some(({ kind, hasFallback }) => kind === "each" && hasFallback);
    if (!hasFallback && !this.#interrupted.has(record.id)) checker.messages.checkAllUsed(record.key, expected.messages);
    this.#redoer?.checkCompleted(record);
    if (await this.#mayRedo(record, 0.6)) return;
    this.#unfinished.delete(record.id);
  }

  async #mayRedo(record: RunRecord, probability: number): Promise<boolean> {
    if (!this.#redoer || !this.#world.random.chance(probability) || !(await this.#redoer.redo(record))) return false;
    this.#interrupted.add(record.id);
    this.#world.sendHint();
    return true;
  }

  async #handleEnded(record: RunRecord): Promise<void> {
    this.#failureCalls?.checkEnded(record);
    const world = this.#world;
    const { store } = world;
    this.#interrupted.add(record.id);
    this.#redoer?.onInterrupted(record);
    // Wait while a child run is still working after the user's decision, or its parent has not heard of its end.
    if ((await store.history.runs({ idPrefix: `${record.id}~`, unfinished: true }, 1)).length > 0) return;
    if (world.checker.hasEvent(record.id, "child")) return;
    const unsettled = await listUnsettled(store, record);
    this.#effects.check(record.id, unsettled);
    for (const { kind } of unsettled) world.count(kind);
    if (!record.stopReason.undoError) checkAllUndone(world.storedRun(record.key));
    if (record.state === "failed") this.#isBroken = false;

    if (world.random.chance(0.08)) return this.#prune(record, unsettled);
    if (unsettled.length > 0 && world.random.chance(0.7)) return this.#settleOne(record);
    if (!(await this.#mayRedo(record, 0.3))) await retryRun(store, record);
  }

  async #prune(record: RunRecord, unsettled: readonly Unsettled[]): Promise<void> {
    const { store } = this.#world;
    const isRetried = this.#world.checker.hasEvent(record.id, "retry");
    await deleteRuns(store, filesDir, [record]);
    const kept = (await store.runs.get([record.id])).length > 0;
    assert.equal(
      kept,
      unsettled.length > 0 || isRetried,
      "a prune must keep a run exactly if it needs a person or is retried",
    );
    this.#world.count(kept ? "prune refused" : "prune");
    if (kept) return;
    assert.deepEqual(this.#effects.listOpen(record.id), [], "a run was pruned with an effect that is not undone");
    this.#unfinished.delete(record.id);
  }

  /** Finds out what really happened to one task, and tells the engine the truth. */
  async #settleOne(root: RunRecord): Promise<void> {
    const { store, random, checker } = this.#world;
    const unsettled = await listUnsettled(store, root);
    if (unsettled.length === 0) return;
    const { run, task, kind, repeatable } = random.pick(unsettled);
    const record = await findRun(store, run);
    const stored = this.#world.storedRun(record.key);
    const isNamed = (address: TaskAddress): boolean => isNamedBy(task, addressLabel(stored.graph, address));
    const address = stored.tasksIn("doubt", "owed", "failed").find(isNamed);
    assert(address, `the store has no unsettled task "${task}"`);
    const result = checker.resultOf(withKind(address, kind === "undo-in-doubt" ? "undo" : "work"));
    const { effect } = stored.graph.steps[address.step]!;

    const choices: RetryOptions[] = [];
    if (kind === "failed-undo") choices.push({});
    else if (result)
      choices.push(kind === "undo-in-doubt" ? { dismiss: task } : { assume: { task, value: decode(result) } });
    else if ((isFinished(record.state) || isStopping(stored, address.blocks)) && kind !== "undo-in-doubt")
      choices.push({ dismiss: task });
    if (kind !== "failed-undo" && repeatable && (!result || effect !== "at-most-once")) choices.push({ repeat: task });
    if (choices.length === 0) return;
    const choice = random.pick(choices);
    await retryRun(store, record, choice);
    for (const decision of Object.keys(choice)) this.#world.count(decision);
  }

  async #sendSignal(record: RunRecord): Promise<void> {
    const { store, random } = this.#world;
    const unsent = this.#definition.graph.steps.filter(
      ({ verb, name }) => verb === "signal" && !this.#acknowledged.has(`${record.id} ${name}`),
    );
    if (unsent.length === 0) return;
    const { name } = random.pick(unsent);
    await sendSignal(store, record, name, signalValue);
    this.#acknowledged.add(`${record.id} ${name}`);
  }
}

/** An `InputError` means that the run has changed since the user looked, or that it needs a decision first. */
export function ignoreInputError(error: unknown): void {
  if (!(error instanceof InputError)) throw error;
}
