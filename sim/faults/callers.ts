// The simulated callers of one seed, which simulator.ts runs. They race to start runs with a few `unique`, `serial` and
// `debounce` keys, lose replies and send their starts again, and cancel, retry and prune runs, all while faults happen.
// key-model.ts says what each start must get, and when each run may work.
import assert from "node:assert/strict";
import { cancelRun } from "../../src/client/cancel.ts";
import { deleteRuns } from "../../src/client/prune.ts";
import { retryRun } from "../../src/client/retry.ts";
import { workflow } from "../../src/index.ts";
import { isFinished, newRun, SHARED_POOL, type NewRun, type RunRecord } from "../../src/store/records.ts";
import type { StartRules } from "../../src/store/start-rules.ts";
import { decode, encode } from "../../src/values/codec.ts";
import { ConflictError } from "../../src/values/errors.ts";
import { definitionOf, type WorkflowDefinition } from "../../src/workflow/definition.ts";
import { KeyModel } from "./key-model.ts";
import { filesDir, ignoreInputError, simulationStepsMax } from "./user.ts";
import type { World } from "./world.ts";

export class SimulatedCallers {
  readonly #world: World;
  readonly #model = new KeyModel();
  readonly #definition: WorkflowDefinition;
  /** The calls whose reply was lost, and which are sent again later. */
  readonly #unanswered: NewRun[][] = [];
  #starts = 0;

  constructor(world: World) {
    this.#world = world;
    const flow = workflow("keyed", (flow, input) => {
      const first = flow.task("first", { input }, ({ input }) => input, { undo: () => {} });
      return flow.task("second", { first }, ({ first }) => {
        if (world.injectFault("failure", 0.2)) throw new Error("down");
        return first;
      });
    });
    this.#definition = definitionOf(flow)!;
  }

  /** Returns the number of simulation steps until all runs had ended. */
  async run(): Promise<number> {
    const world = this.#world;
    const { random } = world;
    await world.deploy([this.#definition]);
    for (let count = random.between(1, 3); count > 0; count--) await world.addNode();
    const faultSteps = random.between(100, 300);
    let step = 0;
    for (; step < faultSteps || this.#unanswered.length > 0 || world.checker.hasWork(); step++) {
      assert(step < simulationStepsMax, "jobs or events never end");
      world.hasFaults = step < faultSteps;
      if (world.hasFaults && random.chance(0.06)) await this.#send(this.#newCall());
      if (this.#unanswered.length > 0 && random.chance(0.05)) await this.#send(this.#unanswered.shift()!);
      if (world.hasFaults && random.chance(0.15)) await this.#actOnRun().catch(ignoreInputError);
      await world.step();
      this.#model.checkWork(await this.#records(), world.checker.runsWithJobs(), world.now);
    }
    world.checker.checkLeftovers();
    for (const { key, id, state } of await this.#records())
      if (state === "completed") this.#model.checkOutput(id, decode(await world.store.runs.output(key)));
    return step;
  }

  #records(): Promise<RunRecord[]> {
    return this.#world.store.history.runs({}, 1000);
  }

  /** Starts that are made at the same moment share a commit. */
  #newCall(): NewRun[] {
    const { random } = this.#world;
    return Array.from({ length: random.pick([1, 1, 2, 3]) }, () => {
      const id = `r${this.#starts++}`;
      // The larger input is stored apart from its row.
      const input = encode(id.padEnd(random.pick([0, 0, 2100])));
      return {
        ...newRun(id, SHARED_POOL, this.#definition, input),
        tenant: random.pick([undefined, "t", "t", "t"]),
        rules: this.#randomRules(),
      };
    });
  }

  #randomRules(): StartRules {
    const { random, now } = this.#world;
    const key = random.pick(["a", "a", "b"]);
    const debounce = { key, waitMs: random.pick([0, 40, 1500]), maxWaitMs: random.pick([undefined, 60, 2500]) };
    return {
      ...random.pick<StartRules>([{}, {}, { unique: key }, { debounce }]),
      ...random.pick<StartRules>([
        {},
        {},
        {},
        { delayMs: random.between(0, 2000) },
        { at: now + random.between(0, 2000) - 500 },
      ]),
      serial: random.pick([undefined, "a", "a", "b"]),
    };
  }

  async #send(call: NewRun[]): Promise<void> {
    const world = this.#world;
    const before = await this.#records();
    const outcomes = await world.store.runs.tryStart(call);
    const states = new Map(before.map(({ id, state }) => [id, state]));
    for (const run of call) {
      const outcome = outcomes.get(run.id);
      const id = outcome && "id" in outcome ? outcome.id : run.id;
      const isRefused = outcome?.kind === "other-tenant";
      if (id !== run.id && !isRefused) world.count(run.rules!.debounce ? "debounced start" : "duplicate start");
      this.#model.checkStart(run, { id, isRefused }, states, world.now);
      if (!states.has(id)) states.set(id, "running");
    }
    if (world.injectFault("repeated start", 0.25)) this.#unanswered.push(call);
    world.sendHint();
  }

  async #actOnRun(): Promise<void> {
    const world = this.#world;
    const { store, random } = world;
    const records = await this.#records();
    if (records.length === 0) return;
    const record = random.pick(records.slice(0, 8));
    if (!isFinished(record.state)) {
      if (world.injectFault(record.hold ? "cancel before the run began" : "cancel", 0.25))
        await cancelRun(store, record);
    } else if (this.#unanswered.length === 0 && random.chance(0.15)) {
      await deleteRuns(store, filesDir, [record]);
    } else if (record.state !== "completed" && !record.owesUndo) {
      const key = record.rules!.unique;
      const isHeld =
        key !== undefined && records.some(({ rules, state }) => rules!.unique === key && !isFinished(state));
      const error = await retryRun(store, record).then(
        () => undefined,
        (error: unknown) => error,
      );
      assert.equal(error instanceof ConflictError, isHeld, `the retry of ${record.id} gave ${String(error)}`);
      world.count(isHeld ? "retry with a held key" : "retry");
      if (!isHeld) this.#model.noteRetry(record.id);
    }
    world.sendHint();
  }
}
