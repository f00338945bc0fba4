// Generates one seed's workflow, inputs and plans, and evaluates the workflow item by item in a plain loop.
// The simulated processors run the same arithmetic, so any difference in results comes from the engine.
import type { RunnablePlan } from "../../src/streams/core/assignments.ts";
import { sliceId } from "../../src/streams/core/list-slices.ts";
import { definitionOf, type WorkflowDefinition } from "../../src/workflow/definition.ts";
import type { SeededRandom } from "../random.ts";
import { buildWorkflow, randomShape, windowSize, withInnerSteps, type BodyShape, type StepShape } from "./shapes.ts";
import type { Closing } from "../../src/store/stream-keys.ts";
import { closingRolesOf, type ClosingRole } from "../../src/workflow/closing-steps.ts";
import { dependentsOf, fromKey } from "../../src/workflow/keyed.ts";
import { isStreamVerb } from "../../src/workflow/verbs.ts";

const modulus = 1_000_003;
/** A step that has no value has either failed itself, or needed a step that has no value. */
const FAILED = Symbol("failed");
const SKIPPED = Symbol("skipped");
/** A filter has rejected the step's value, or one that the step needs. */
export const FILTERED = Symbol("filtered");

/** What the plain loop carries from item to item. */
export class LoopState {
  /** By the name of the step, followed by the key if it has one. */
  readonly scans = new Map<string, unknown>();
  readonly windows = new Map<string, { start: number; value?: number }>();
  lateItems = 0;
  /** The windows that the last item has closed. */
  closed: { window: string }[] = [];
}

/** One item in the plain loop. `named` has the latest value of each step. */
interface Evaluation {
  state: LoopState;
  named: Map<string, unknown>;
  closing?: { step: string; key: unknown; roleOf(name: string): ClosingRole };
  isLate: boolean;
}

export class StreamRecipe {
  readonly definition: WorkflowDefinition;
  readonly itemCount: number;
  /** An item that crashes every processor that takes its input, or -1. */
  readonly poisonItem: number;
  readonly #shape: BodyShape;
  readonly #byName: Map<string, StepShape>;
  readonly #random: SeededRandom;
  readonly #keyCount: number;

  constructor(random: SeededRandom, hasKeys: boolean) {
    this.#random = random;
    this.#keyCount = hasKeys ? random.pick([1, 2, 5]) : 0;
    this.itemCount = random.between(0, 60);
    this.poisonItem = random.chance(0.15) ? random.between(0, this.itemCount) : -1;
    do {
      this.#shape = randomShape(random, hasKeys);
      this.definition = definitionOf(buildWorkflow(this.#shape))!;
    } while (hasWindowOfWindow(this.definition));
    this.#byName = new Map(this.#shape.steps.flatMap(withInnerSteps).map((shape) => [shape.name, shape]));
  }

  /** With keys, the times rise unevenly, so that some items are late. */
  inputOf(item: number): number | number[] {
    const number = 7 * item + 1;
    return this.#keyCount === 0 ? number : [number, ((item * item) % 11) % this.#keyCount, item + (number % 9)];
  }

  /**
   * A task's value, which for a scan is also its new state. Undefined if the task fails. A scan's state, or the element
   * of a map or of a fallback, comes last in `args`.
   */
  compute(name: string, args: unknown[]): unknown {
    const { verb, failsAt, yields } = this.#byName.get(name)!;
    const value = fold([Number(name.slice(1)), ...args]);
    if (value % failsAt === 0) return undefined;
    if (yields === "key") return value % this.#keyCount;
    if (verb === "filter") return value % 3 > 0;
    if (yields === "list") return Array.from({ length: value % 4 }, (_, index) => value + index);
    return yields === "selector" ? value % 3 > 0 : value;
  }

  /** The output of an input or a closing item. It is undefined if the item fails. Updates `state`. */
  evaluate(item: number | Closing, state: LoopState): unknown {
    const evaluation: Evaluation = { state, named: new Map(), isLate: false };
    state.closed = [];
    let input: unknown;
    if (typeof item === "number") input = this.inputOf(item);
    else {
      const { graph } = this.definition;
      const indexOf = (name: string): number => graph.steps.findIndex((step) => step.name === name);
      const roles = closingRolesOf(graph, indexOf(item.step));
      evaluation.closing = { step: item.step, key: fromKey(item.key), roleOf: (name) => roles[indexOf(name)]! };
      if (this.#byName.get(item.step)!.key === 0) input = { 1: fromKey(item.key) };
    }
    const output = this.#evaluateBody(this.#shape, [input], evaluation, true);
    if (evaluation.isLate) state.lateItems++;
    return isLacking(output) ? undefined : output;
  }

  /** Some of the maps and `each` blocks, each with a number of slices. */
  randomSplits(): { name: string; count: number }[] {
    const lists = this.#shape.steps.filter(
      ({ verb }) => (verb === "map" || verb === "each") && this.#random.chance(0.6),
    );
    return lists.map(({ name }) => ({ name, count: this.#random.between(2, 4) }));
  }

  /** Any valid plan on at most so many processors: a scan with no key is never replicated, and only pure steps are duplicated. */
  randomPlan(processorsMax: number): RunnablePlan {
    const random = this.#random;
    const groups = Array.from({ length: random.between(1, Math.min(4, processorsMax)) }, () => new Set<string>());
    const isScan = (name: string): boolean =>
      this.#byName.get(name)?.verb === "scan" && this.#byName.get(name)!.key === undefined;
    const splits = this.randomSplits();
    for (const shape of [undefined, ...this.#shape.steps]) {
      const name = shape?.name ?? "(input)";
      const hasEffect = !!shape && withInnerSteps(shape).some((inner) => inner.hasEffect);
      const count = splits.find((split) => split.name === name)?.count ?? 0;
      for (let slice = 0; slice < count; slice++) random.pick(groups).add(sliceId({ name, slice, count }));
      do random.pick(groups).add(name);
      while (!isStreamVerb(shape?.verb ?? "input") && !hasEffect && count === 0 && random.chance(0.25));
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

  #evaluateBody({ steps, outputs }: BodyShape, outer: unknown[], evaluation: Evaluation, isRoot = false): unknown {
    const { closing, named } = evaluation;
    const values = [...outer];
    for (const step of steps) {
      const givesKey = closing && this.#byName.get(closing.step)!.key === values.length;
      const role = isRoot && closing ? closing.roleOf(step.name) : "runs";
      const standIn = givesKey ? closing.key : role === "empty" ? [] : undefined;
      values.push(role === "runs" ? this.#evaluateStep(step, values, evaluation) : standIn);
      named.set(step.name, values.at(-1));
    }
    const own = combine(values.slice(outer.length));
    const output = outputs.map((at) => (at === 0 && isRoot && closing ? undefined : values[at]));
    if (isLacking(own) || output.some(isLacking)) return isLacking(own) ? own : SKIPPED;
    if (!output.includes(FILTERED)) return output;
    const shown = isRoot ? outputs.filter((at, index) => at > 0 && output[index] !== FILTERED) : [];
    const showsWindow = evaluation.state.closed.some(({ window }) =>
      shown.some((at) => this.#dependsOn(steps[at - 1]!.name, window)),
    );
    return showsWindow ? output.map((part) => (part === FILTERED ? undefined : part)) : FILTERED;
  }

  #dependsOn(step: string, source: string): boolean {
    const { graph } = this.definition;
    const indexOf = (name: string): number => graph.steps.findIndex((other) => other.name === name);
    return dependentsOf(graph, indexOf(source))[indexOf(step)]!;
  }

  #evaluateStep(shape: StepShape, values: unknown[], evaluation: Evaluation): unknown {
    const { name, verb, after, source, bodies, hasFallback } = shape;
    const needs = bodies.length > 0 ? [] : shape.needs;
    const used = [...needs, ...after, source ?? 0, shape.key ?? 0].map((at) => values[at]);
    // An `each` also waits for the outer steps that it uses and that a filter may skip.
    const { steps } = this.definition.graph;
    const waitedFor = verb === "each" ? steps.find((step) => step.name === name)!.after : [];
    used.push(...waitedFor.map((step) => evaluation.named.get(steps[step]!.name)));
    if (evaluation.closing?.step === name)
      return evaluateWindow(name, evaluation.closing.key, 0, undefined, evaluation);
    if (used.some(isLacking)) return SKIPPED;
    const call = (...more: unknown[]): unknown =>
      this.compute(name, [...needs.map((at) => values[at]), ...more]) ?? FAILED;
    const input = values[0] as number[] | undefined;
    const key = shape.key === 0 ? input?.[1] : values[shape.key ?? -1];
    if (key === FILTERED || (verb !== "window" && used.includes(FILTERED))) return FILTERED;
    if (shape.key !== undefined && key === undefined) return FAILED;
    if (verb === "window")
      return evaluateWindow(name, key, input![2]!, used.includes(FILTERED) ? undefined : call, evaluation);
    if (verb === "task") return call();
    if (verb === "filter") return call() === FAILED ? FAILED : call() ? values[needs[0]!] : FILTERED;
    if (verb === "scan") {
      const { scans } = evaluation.state;
      const state = call(scans.get(stateName(name, key)) ?? 0);
      if (!isLacking(state)) scans.set(stateName(name, key), state);
      return state;
    }
    if (verb === "branch") {
      const body = bodies[values[source!] ? 0 : 1];
      return body && this.#evaluateBody(body, values, evaluation);
    }
    const results = (values[source!] as unknown[] | undefined)?.map((element) => {
      if (verb === "map") return call(element);
      const result = this.#evaluateBody(bodies[0]!, [...values, element], evaluation);
      return result === FAILED && hasFallback ? call(element) : result;
    });
    return results ? combine(results.filter((result) => result !== FILTERED)) : FAILED;
  }
}

/** Streams refuse a window that depends on another. */
function hasWindowOfWindow({ graph }: WorkflowDefinition): boolean {
  const windows = graph.steps.flatMap(({ verb }, step) => (verb === "window" ? step : []));
  return windows.some((first) => windows.some((later) => later > first && dependentsOf(graph, first)[later]));
}

export function stateName(step: string, key: unknown): string {
  return key === undefined ? step : `${step} ${JSON.stringify(key)}`;
}

/** `foldInto` is undefined for an item that a filter has rejected. */
function evaluateWindow(
  name: string,
  key: unknown,
  time: number,
  foldInto: ((value: number) => unknown) | undefined,
  evaluation: Evaluation,
): unknown {
  const { windows } = evaluation.state;
  const before = windows.get(stateName(name, key));
  const isClosing = evaluation.closing?.step === name;
  const start = isClosing ? before!.start + windowSize : time - (time % windowSize);
  if (before && start < before.start) {
    evaluation.isLate ||= !!foldInto;
    return [];
  }
  const held = before?.start === start ? before.value : undefined;
  const value = foldInto ? foldInto(held ?? 0) : held;
  if (value === FAILED) return FAILED;
  windows.set(stateName(name, key), { start, value: value as number | undefined });
  if (before?.value === undefined || before.start === start) return [];
  const closed = { start: before.start, end: before.start + windowSize, value: before.value };
  evaluation.state.closed.push({ window: name, ...(key !== undefined && { key }), ...closed });
  return [{ key, ...closed }];
}

function isLacking(result: unknown): boolean {
  return result === FAILED || result === SKIPPED;
}

function combine(results: unknown[]): unknown {
  return results.includes(FAILED) ? FAILED : results.includes(SKIPPED) ? SKIPPED : results;
}

/** A number that depends on every part of the value. */
function fold(value: unknown): number {
  if (typeof value !== "object" || !value) return Number(value ?? 2);
  return Object.values(value).reduce<number>((sum, part) => (31 * sum + fold(part)) % modulus, 1);
}
