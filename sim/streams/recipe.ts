// Generates one seed's workflow, inputs and plans, and evaluates the workflow item by item in a plain loop.
// The simulated processors run the same arithmetic, so any difference in results comes from the engine.
import type { RunnablePlan } from "../../src/streams/core/assignments.ts";
import { sliceId } from "../../src/streams/core/list-slices.ts";
import { definitionOf, type WorkflowDefinition } from "../../src/workflow/definition.ts";
import type { SeededRandom } from "../random.ts";
import { buildWorkflow, randomShape, withInnerSteps, type BodyShape, type StepShape } from "./shapes.ts";

const modulus = 1_000_003;
/** A step that has no value has either failed itself, or needed a step that has no value. */
const FAILED = Symbol("failed");
const SKIPPED = Symbol("skipped");

export class StreamRecipe {
  readonly definition: WorkflowDefinition;
  readonly itemCount: number;
  /** An item that crashes every processor that takes its input, or -1. */
  readonly poisonItem: number;
  readonly #shape: BodyShape;
  readonly #byName: Map<string, StepShape>;
  readonly #random: SeededRandom;

  constructor(random: SeededRandom) {
    this.#random = random;
    this.itemCount = random.between(0, 60);
    this.poisonItem = random.chance(0.15) ? random.between(0, this.itemCount) : -1;
    this.#shape = randomShape(random);
    this.#byName = new Map(this.#shape.steps.flatMap(withInnerSteps).map((shape) => [shape.name, shape]));
    this.definition = definitionOf(buildWorkflow(this.#shape))!;
  }

  inputOf(item: number): number {
    return 7 * item + 1;
  }

  /**
   * A task's value, which for a scan is also its new state. Undefined if the task fails. A scan's state, or the element
   * of a map or of a fallback, comes last in `args`.
   */
  compute(name: string, args: unknown[]): unknown {
    const { failsAt, yields } = this.#byName.get(name)!;
    const value = fold([Number(name.slice(1)), ...args]);
    if (value % failsAt === 0) return undefined;
    if (yields === "list") return Array.from({ length: value % 4 }, (_, index) => value + index);
    return yields === "selector" ? value % 3 > 0 : value;
  }

  /** The item's output, or undefined if it fails. Updates `scanStates`, which are by the name of the scan. */
  evaluate(item: number, scanStates: Map<string, unknown>): unknown {
    const output = this.#evaluateBody(this.#shape, [this.inputOf(item)], scanStates);
    return hasValue(output) ? output : undefined;
  }

  /** Some of the maps and `each` blocks, each with a number of slices. */
  randomSplits(): { name: string; count: number }[] {
    const lists = this.#shape.steps.filter(
      ({ verb }) => (verb === "map" || verb === "each") && this.#random.chance(0.6),
    );
    return lists.map(({ name }) => ({ name, count: this.#random.between(2, 4) }));
  }

  /** Any valid plan on at most so many processors: a scan is never replicated, and only pure steps are duplicated. */
  randomPlan(processorsMax: number): RunnablePlan {
    const random = this.#random;
    const groups = Array.from({ length: random.between(1, Math.min(4, processorsMax)) }, () => new Set<string>());
    const isScan = (name: string): boolean => this.#byName.get(name)?.verb === "scan";
    const splits = this.randomSplits();
    for (const shape of [undefined, ...this.#shape.steps]) {
      const name = shape?.name ?? "(input)";
      const hasEffect = !!shape && withInnerSteps(shape).some((inner) => inner.hasEffect);
      const count = splits.find((split) => split.name === name)?.count ?? 0;
      for (let slice = 0; slice < count; slice++) random.pick(groups).add(sliceId({ name, slice, count }));
      do random.pick(groups).add(name);
      while (!isScan(name) && !hasEffect && count === 0 && random.chance(0.25));
    }
    const used = groups.filter(({ size }) => size > 0).map((names) => [...names]);
    let spare = processorsMax - used.length;
    const clusters = used.map((names) => {
      const extra = names.some(isScan) ? 0 : random.between(0, Math.min(2, spare));
      spare -= extra;
      return { replicas: 1 + extra, tasks: names.map((id) => ({ id })) };
    });
    return { clusters };
  }

  #evaluateBody({ steps, outputs }: BodyShape, outer: unknown[], scanStates: Map<string, unknown>): unknown {
    const values = [...outer];
    for (const step of steps) values.push(this.#evaluateStep(step, values, scanStates));
    const own = combine(values.slice(outer.length));
    const output = outputs.map((at) => values[at]);
    return !hasValue(own) ? own : output.every(hasValue) ? output : SKIPPED;
  }

  #evaluateStep(shape: StepShape, values: unknown[], scanStates: Map<string, unknown>): unknown {
    const { name, verb, after, source, bodies, hasFallback } = shape;
    const needs = bodies.length > 0 ? [] : shape.needs;
    if (![...needs, ...after, source ?? 0].every((at) => hasValue(values[at]))) return SKIPPED;
    const call = (...more: unknown[]): unknown =>
      this.compute(name, [...needs.map((at) => values[at]), ...more]) ?? FAILED;
    if (verb === "task") return call();
    if (verb === "scan") {
      const state = call(scanStates.get(name) ?? 0);
      if (hasValue(state)) scanStates.set(name, state);
      return state;
    }
    if (verb === "branch") {
      const body = bodies[values[source!] ? 0 : 1];
      return body && this.#evaluateBody(body, values, scanStates);
    }
    const results = (values[source!] as unknown[]).map((element) => {
      if (verb === "map") return call(element);
      const result = this.#evaluateBody(bodies[0]!, [...values, element], scanStates);
      return result === FAILED && hasFallback ? call(element) : result;
    });
    return combine(results);
  }
}

function hasValue(result: unknown): boolean {
  return result !== FAILED && result !== SKIPPED;
}

function combine(results: unknown[]): unknown {
  return results.includes(FAILED) ? FAILED : results.includes(SKIPPED) ? SKIPPED : results;
}

/** A number that depends on every part of the value. */
function fold(value: unknown): number {
  if (!Array.isArray(value)) return Number(value ?? 2);
  return value.reduce<number>((sum, part) => (31 * sum + fold(part)) % modulus, 1);
}
