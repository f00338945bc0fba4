// Generates the shape of one seed's workflow as plain data, and builds the workflow from it. recipe.ts evaluates the
// same shapes.
import { workflow, type Flow, type Handle } from "../../src/index.ts";
import type { SeededRandom } from "../random.ts";

/**
 * One step. `needs`, `after` and `source` are indexes into the values that the step can see: the input, then the earlier
 * steps and the elements of the blocks around it, in the order in which they were added.
 */
export interface StepShape {
  name: string;
  verb: "task" | "scan" | "map" | "each" | "branch" | "filter" | "window";
  hasEffect: boolean;
  needs: number[];
  after: number[];
  /** The step fails when its number is a multiple of this. For an `each`, that applies to its fallback. */
  failsAt: number;
  /** A task that supplies the next step's list or selector turns its number into one. */
  yields?: "list" | "selector" | "key";
  /** Where a keyed step gets its key: from the input (0), or from an earlier task. */
  key?: number;
  idleMs?: number;
  source?: number;
  /** An `each` has one body. A branch has the case "true", and may have the case "false". */
  bodies: BodyShape[];
  hasFallback?: boolean;
  hasKey?: boolean;
}

export interface BodyShape {
  steps: StepShape[];
  outputs: number[];
}

export const windowSize = 10;

/** With `hasKeys`, the workflow also has keyed scans, filters and windows, and its input is `[number, key, time]`. */
export function randomShape(random: SeededRandom, hasKeys: boolean): BodyShape {
  const [scanChance, effectChance] = [random.pick([0, 0.3, 0.3, 0.6]), random.pick([0, 0.4])];
  const listChance = random.pick([0, 0.3, 0.5]);
  let names = 0;

  function randomBody(outerCount: number, depth: number): BodyShape {
    const steps: StepShape[] = [];
    const visible = (): number => outerCount + steps.length;
    const some = (min: number, max: number): number[] =>
      Array.from({ length: random.between(min, max) }, () => random.between(0, visible() - 1));
    const randomStep = (verb: StepShape["verb"]): StepShape => ({
      name: `s${++names}`,
      verb,
      hasEffect: random.chance(effectChance),
      needs: some(0, 3),
      after: some(0, 1),
      failsAt: random.pick([Infinity, Infinity, 11]),
      bodies: [],
    });
    for (let count = depth === 0 ? random.between(1, 6) : random.between(0, 2); count > 0; count--) {
      if (hasKeys && random.chance(depth === 0 ? 0.6 : 0.3)) {
        const verb = depth === 0 ? random.pick(["scan", "scan", "window", "window", "filter"] as const) : "filter";
        const keyFrom = verb === "filter" ? "none" : random.pick(["input", "task", verb === "scan" ? "task" : "none"]);
        if (keyFrom === "task") steps.push({ ...randomStep("task"), yields: "key" });
        const key = { none: undefined, input: 0, task: visible() - 1 }[keyFrom];
        const idleMs = verb === "window" ? random.pick([undefined, 10, 40]) : undefined;
        steps.push({ ...randomStep(verb), key, idleMs, ...(verb === "filter" && { needs: some(1, 1) }) });
        continue;
      }
      if (depth === 3 || !random.chance(listChance)) {
        steps.push(randomStep(depth === 0 && random.chance(scanChance) ? "scan" : "task"));
        continue;
      }
      const verb = random.pick(["map", "each", "each", "branch"] as const);
      // The results of one list may also be the elements of the next.
      const hasList = verb !== "branch" && ["map", "each"].includes(steps.at(-1)?.verb ?? "") && random.chance(0.5);
      if (!hasList) steps.push({ ...randomStep("task"), yields: verb === "branch" ? "selector" : "list" });
      const bodyCount = { map: 0, each: 1, branch: random.between(1, 2) }[verb];
      steps.push({
        ...randomStep(verb),
        source: visible() - 1,
        bodies: Array.from({ length: bodyCount }, () => randomBody(visible() + Number(verb === "each"), depth + 1)),
        hasFallback: verb === "each" && random.chance(0.5),
        hasKey: verb === "each" && random.chance(0.3),
      });
    }
    return { steps, outputs: [visible() - 1, ...some(0, 2)] };
  }
  return randomBody(1, 0);
}

/** The step with all the steps inside it. */
export function withInnerSteps(shape: StepShape): StepShape[] {
  return [shape, ...shape.bodies.flatMap(({ steps }) => steps.flatMap(withInnerSteps))];
}

/** The functions are never called, because the simulated processors call the recipe. */
export function buildWorkflow(shape: BodyShape): unknown {
  return workflow("generated", (flow, input) => buildBody(flow, shape, [input]));
}

function buildBody(flow: Flow, { steps, outputs }: BodyShape, outer: Handle<unknown>[]): Handle<unknown>[] {
  const handles = [...outer];
  for (const step of steps) handles.push(buildStep(flow, step, handles));
  return outputs.map((at) => handles[at]!);
}

function buildStep(flow: Flow, shape: StepShape, handles: Handle<unknown>[]): Handle<unknown> {
  const { name, verb, hasEffect, bodies, hasFallback, hasKey } = shape;
  const needs = Object.fromEntries(shape.needs.map((at, index) => [`arg${index}`, handles[at]!]));
  const after = shape.after.map((at) => handles[at]!);
  const options = { effect: hasEffect ? "at-least-once" : "none", after } as const;
  if (verb === "task") return flow.task(name, needs, () => 0, options);
  const input = handles[0] as Handle<number[]>;
  const key = shape.key === 0 ? input.get(1) : (handles[shape.key ?? -1] as Handle<number> | undefined);
  if (verb === "scan")
    return flow.scan(name, needs, 0, (state) => ({ state, output: 0 }), key ? { ...options, key } : options);
  if (verb === "filter") return flow.filter(name, needs.arg0!, () => true, options);
  if (verb === "window")
    return flow.window(name, needs, 0, () => 0, {
      ...options,
      key,
      time: input.get(2),
      size: windowSize,
      idle: shape.idleMs,
    });
  const source = handles[shape.source!]!;
  if (verb === "branch") {
    const cases = bodies.map((body, index) => [String(index === 0), (inner: Flow) => buildBody(inner, body, handles)]);
    return flow.branch(name, source as Handle<string>, Object.fromEntries(cases), { after });
  }
  const list = source as Handle<unknown[]>;
  if (verb === "map") return flow.map(name, list, needs, () => 0, options);
  return flow.each(name, list, (inner, element) => buildBody(inner, bodies[0]!, [...handles, element]), {
    after,
    ...(hasKey && { key: () => "" }),
    ...(hasFallback && { fallback: () => 0 }),
  });
}
