// Generates one seed's workflow, inputs and plans, and evaluates the workflow item by item in a plain loop.
// The simulated processors run the same arithmetic, so any difference in results comes from the engine.
import type { RunnablePlan } from "../../src/streams/core/assignments.ts";
import { definitionOf, type WorkflowDefinition } from "../../src/workflow/definition.ts";
import { workflow, type Handle } from "../../src/index.ts";
import type { SeededRandom } from "../random.ts";

/** One step. Index 0 is the input, and `needs` and `after` are indexes of earlier steps. */
interface StepShape {
  isScan: boolean;
  hasEffect: boolean;
  needs: number[];
  after: number[];
  /** The step fails when its value is a multiple of this. */
  failsAt: number;
}

const modulus = 1_000_003;

export class StreamRecipe {
  readonly definition: WorkflowDefinition;
  readonly itemCount: number;
  /** An item that crashes every processor that takes its input, or -1. */
  readonly poisonItem: number;
  readonly #shapes: StepShape[] = [{ isScan: false, hasEffect: false, needs: [], after: [], failsAt: Infinity }];
  readonly #outputs: number[];
  readonly #random: SeededRandom;

  constructor(random: SeededRandom) {
    this.#random = random;
    this.itemCount = random.between(0, 60);
    this.poisonItem = random.chance(0.15) ? random.between(0, this.itemCount) : -1;
    const [scanChance, effectChance] = [random.pick([0, 0.3, 0.3, 0.6]), random.pick([0, 0.4])];
    const some = (min: number, max: number): number[] =>
      Array.from({ length: random.between(min, max) }, () => random.between(0, this.#shapes.length - 1));
    for (let count = random.between(1, 6); count > 0; count--) {
      const [isScan, hasEffect] = [random.chance(scanChance), random.chance(effectChance)];
      const failsAt = random.pick([Infinity, Infinity, 11]);
      this.#shapes.push({ isScan, hasEffect, needs: some(0, 3), after: some(0, 1), failsAt });
    }
    this.#outputs = [this.#shapes.length - 1, ...some(0, 2)];
    this.definition = definitionOf(this.#build())!;
  }

  inputOf(item: number): number {
    return 7 * item + 1;
  }

  /** The step's value, which for a scan is also its new state. Undefined if the step fails. A scan's state comes last. */
  compute(step: number, args: number[]): number | undefined {
    const value = args.reduce((sum, arg) => (31 * sum + arg) % modulus, step + 1);
    return value % this.#shapes[step]!.failsAt === 0 ? undefined : value;
  }

  /** The item's output, or undefined if it fails. Updates `scanStates`, which are by the name of the scan. */
  evaluate(item: number, scanStates: Map<string, number>): { all: number[] } | undefined {
    const values: (number | undefined)[] = [this.inputOf(item)];
    for (const [step, { isScan, needs, after }] of [...this.#shapes.entries()].slice(1)) {
      const args = needs.map((source) => values[source]!);
      if (isScan) args.push(scanStates.get(`s${step}`) ?? 0);
      const canRun = [...needs, ...after].every((source) => values[source] !== undefined);
      values.push(canRun ? this.compute(step, args) : undefined);
      if (isScan && values[step] !== undefined) scanStates.set(`s${step}`, values[step]);
    }
    return values.includes(undefined) ? undefined : { all: this.#outputs.map((step) => values[step]!) };
  }

  /** Any valid plan on at most so many processors: a scan is never replicated, and only pure tasks are duplicated. */
  randomPlan(processorsMax: number): RunnablePlan {
    const random = this.#random;
    const groups = Array.from({ length: random.between(1, Math.min(4, processorsMax)) }, () => new Set<number>());
    this.#shapes.forEach(({ isScan, hasEffect }, step) => {
      do random.pick(groups).add(step);
      while (!isScan && !hasEffect && random.chance(0.25));
    });
    const used = groups.filter(({ size }) => size > 0).map((steps) => [...steps]);
    let spare = processorsMax - used.length;
    const clusters = used.map((steps) => {
      const extra = steps.some((step) => this.#shapes[step]!.isScan) ? 0 : random.between(0, Math.min(2, spare));
      spare -= extra;
      return { replicas: 1 + extra, tasks: steps.map((step) => ({ id: this.definition.graph.steps[step]!.name })) };
    });
    return { clusters };
  }

  /** The functions are never called, because the simulated processors call `compute`. */
  #build(): unknown {
    return workflow("generated", (flow, input) => {
      const handles: Handle<unknown>[] = [input];
      for (const { isScan, hasEffect, needs, after } of this.#shapes.slice(1)) {
        const name = `s${handles.length}`;
        const given = Object.fromEntries(needs.map((source, index) => [`arg${index}`, handles[source]!]));
        const options = {
          effect: hasEffect ? "at-least-once" : "none",
          after: after.map((at) => handles[at]!),
        } as const;
        handles.push(
          isScan
            ? flow.scan(name, given, 0, (state) => ({ state, output: 0 }), options)
            : flow.task(name, given, () => 0, options),
        );
      }
      return { all: this.#outputs.map((step) => handles[step]!) };
    });
  }
}
