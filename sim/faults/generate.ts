// Makes a random recipe (recipe.ts) from a seed, for the fault simulator and for the tests that kill real processes.
import type { Effect } from "../../src/workflow/graph.ts";
import type { SeededRandom } from "../random.ts";
import type { BlockKind, Recipe, RecipeBody, RecipeStep } from "./recipe.ts";

export interface RecipeFeatures {
  /** Calls, sleeps, signals, undo and limits. */
  longLived: boolean;
  atMostOnce: boolean;
  /** Some tasks and receives may fail their run. */
  breakable: boolean;
  stepsMax: number;
  /** Most tasks have an undo, and more of them are breakable. */
  saga?: boolean;
  /** Each, loop, branch, race and receive. */
  blocks?: boolean;
}

/** The place in a workflow where steps are being added. */
interface Place {
  random: SeededRandom;
  features: RecipeFeatures;
  workflow: { name: string; nextId: number };
  /** How many calls, and how many calls and blocks, lead here. */
  callDepth: number;
  depth: number;
  /** The values that a step may use. The tasks among them have a list, a selector and a key. */
  visible: number[];
  tasks: number[];
  /** The values that depend on a choice, and so may be different after a retry. */
  uncertain: Set<number>;
  /** The elements and states of the blocks around this place. */
  repeats: number[];
  /** No step here may make a choice. */
  isCertain?: boolean;
  isInRace?: boolean;
  /** A failure here gives an element its fallback. */
  isCaught?: boolean;
  mayStay?: boolean;
}

const depthMax = 3;
/** No recipe has this many steps. */
const lastId = 9999;
const plainTask: Omit<RecipeStep, "id" | "after" | "isBreakable"> = {
  kind: "task",
  needs: [],
  effect: "none",
  failCount: 0,
  isConditional: false,
  skipsIfDone: false,
  alwaysFails: false,
  isLarge: false,
  hasUndo: false,
  hasLimit: false,
  hasSchema: false,
};

export function randomRecipe(random: SeededRandom, name: string, features: RecipeFeatures): Recipe {
  const recipe = recipeAt({ random, features, callDepth: 0, depth: 0 }, name);
  // A failure at the very end undoes whole blocks, which a retry must then run again.
  if (features.blocks && features.breakable && random.chance(0.5)) {
    const after = recipe.steps.map(({ id }) => id);
    recipe.steps.push({ ...plainTask, id: lastId, after, isBreakable: true });
  }
  return recipe;
}

function recipeAt(
  outer: Omit<Place, "workflow" | "visible" | "tasks" | "uncertain" | "repeats">,
  name: string,
): Recipe {
  const { stepsMax } = outer.features;
  const workflow = { name, nextId: 0 };
  const place = { ...outer, workflow, visible: [-1], tasks: [], uncertain: new Set<number>(), repeats: [] };
  // An `each` and a branch need a task before them.
  const first = outer.features.blocks && outer.depth === 0 ? [addStep(place, "task")] : [];
  return { name, steps: [...first, ...addSteps(place, outer.random.between(Math.ceil(stepsMax / 3), stepsMax))] };
}

function addSteps(place: Place, count: number): RecipeStep[] {
  return Array.from({ length: count }, () => addStep(place, place.random.pick(kindsAt(place))));
}

function kindsAt(place: Place): RecipeStep["kind"][] {
  const { random, features, callDepth, depth, isCertain } = place;
  const hasTasks = place.tasks.length > 0;
  const kinds: RecipeStep["kind"][] = ["task", "task", "task"];
  if (hasTasks) kinds.push("map", "batch");
  if (features.longLived) kinds.push("sleep");
  if (features.longLived && callDepth === 0 && place.repeats.length === 0) kinds.push("signal");
  if (features.longLived && depth < 2) kinds.push(hasTasks && random.chance(0.5) ? "calls" : "call");
  if (!features.blocks) return kinds;
  // The order of undos shows only in elements and iterations that have tasks.
  if (place.repeats.length > 0) kinds.push("task", "task", "task");
  if (!isCertain && !place.isInRace) kinds.push("receive");
  const blocks: BlockKind[] = ["loop"];
  if (hasTasks) blocks.push("each", "each", "branch");
  if (!isCertain) blocks.push("race");
  // Blocks get rarer with depth, because the work multiplies.
  if (depth < depthMax && random.chance(1 / (depth + 1))) kinds.push(...blocks, ...(depth === 0 ? blocks : []));
  return kinds;
}

function pickValues({ random, visible }: Place, countMax: number): number[] {
  return [...new Set(Array.from({ length: random.between(0, countMax) }, () => random.pick(visible)))];
}

function addStep(place: Place, kind: RecipeStep["kind"]): RecipeStep {
  const { random, features, callDepth, depth, workflow, uncertain } = place;
  const id = workflow.nextId++;
  const hasCode = kind === "task" || kind === "map" || kind === "batch";
  const isCall = kind === "call" || kind === "calls";
  const effect = random.pick<Effect>([
    "none",
    "idempotent",
    "at-least-once",
    features.atMostOnce && hasCode ? "at-most-once" : "none",
  ]);
  const mayThrow = hasCode && effect !== "at-most-once";
  const hasUndo =
    features.longLived && (hasCode ? random.chance(features.saga ? 0.7 : 0.3) : isCall && random.chance(0.1));
  const step: RecipeStep = {
    id,
    kind,
    needs: hasCode ? pickValues(place, 3) : kind === "call" ? [random.pick(place.visible)] : [],
    after: pickValues(place, 1),
    listStep: ["map", "batch", "calls", "each"].includes(kind) ? random.pick(place.tasks) : undefined,
    effect,
    failCount: mayThrow && random.chance(0.15) ? random.between(1, 2) : 0,
    isConditional: (hasCode || isCall) && random.chance(0.15),
    alwaysFails: mayThrow && random.chance(0.08),
    isBreakable: mayThrow && features.breakable && random.chance(features.saga ? 0.25 : 0.08),
    isLarge: hasCode && random.chance(0.2),
    hasUndo,
    skipsIfDone: hasCode && hasUndo && callDepth === 0 && random.chance(0.4),
    hasSchema: (kind === "signal" || kind === "receive") && random.chance(0.6),
    hasLimit: features.longLived && hasCode && random.chance(0.2),
    mayStay: place.mayStay,
  };
  // An effect is known by its task's values, so those must differ between elements and between iterations.
  if (hasCode && hasUndo) step.needs = [...new Set([...step.needs, ...place.repeats])];
  if (place.isCaught && mayThrow && !step.alwaysFails) step.isFatal = random.chance(0.4);
  if (isCall) {
    const inChild = { features: { ...features, stepsMax: 3 }, callDepth: callDepth + 1, depth: depth + 1 };
    step.child = recipeAt({ ...place, ...inChild, isInRace: false }, `${workflow.name}.${id}`);
  }
  if (kind === "receive") addReceive(place, step);
  if (kind === "each" || kind === "loop" || kind === "branch" || kind === "race") blockAdders[kind](place, step);

  const inner = step.child?.steps ?? step.bodies?.flatMap((body) => body.steps) ?? [];
  step.hasChoices ||= inner.some((other) => other.hasChoices);
  const sources = [...step.needs, step.listStep, ...(step.bodies?.flatMap((body) => body.output) ?? [])];
  if (step.hasChoices || sources.some((source) => uncertain.has(source!))) uncertain.add(id);
  place.visible.push(id);
  if (kind === "task" && !step.isConditional) place.tasks.push(id);
  return step;
}

function addReceive({ random, features, tasks }: Place, step: RecipeStep): void {
  const hasTimeout = random.chance(0.4);
  const key = random.pick([undefined, undefined, "k", ...(tasks.length > 0 ? [random.pick(tasks)] : [])]);
  step.receive = { message: random.pick(["m", "m", "other"]), key, hasTimeout };
  step.hasFallback = hasTimeout && (!features.breakable || random.chance(0.8));
  step.hasChoices = true;
}

interface BodyOptions extends Partial<Place> {
  name?: string;
  /** Whether the body has an element or a state, and whether that value is uncertain. */
  argument?: "certain" | "uncertain";
  stepsMin?: number;
  endsWithReceive?: boolean;
}

function addBody(
  outer: Place,
  { name = "", argument, stepsMin = 0, endsWithReceive, ...changes }: BodyOptions,
): RecipeBody {
  const { random, uncertain } = outer;
  const id = outer.workflow.nextId++;
  const place = { ...outer, ...changes, depth: outer.depth + 1 };
  [place.visible, place.tasks] = [[...place.visible], [...place.tasks]];
  if (argument) {
    place.visible.push(id, id);
    place.repeats = [...place.repeats, id];
  }
  if (argument === "uncertain") uncertain.add(id);
  const steps = addSteps(place, Math.max(stepsMin, random.pick([0, 1, 1, 1, 2, 2, 3])));
  if (endsWithReceive) steps.push(addStep(place, "receive"));
  const own = steps.filter((step) => step.hasChoices || random.chance(0.5)).map((step) => step.id);
  return { name, argument: id, steps, output: [...new Set([...own, ...pickValues(place, 1)])] };
}

function withoutUncertain({ visible, tasks, uncertain }: Place): Pick<Place, "visible" | "tasks"> {
  const isCertain = (id: number): boolean => !uncertain.has(id);
  return { visible: visible.filter(isCertain), tasks: tasks.filter(isCertain) };
}

const blockAdders: Record<BlockKind, (place: Place, step: RecipeStep) => void> = {
  each(place, step) {
    step.hasKey = place.random.chance(0.3);
    step.hasChoices = step.hasFallback = !place.isCertain && place.random.chance(0.4);
    const argument = place.uncertain.has(step.listStep!) ? "uncertain" : "certain";
    step.bodies = [addBody(place, { argument, isCaught: place.isCaught || step.hasFallback })];
  },

  loop(place, step) {
    const { random } = place;
    // A retry does not compute final iterations again, so they may only use values that a retry cannot change.
    const mayBeFinal = !place.repeats.some((id) => place.uncertain.has(id));
    const undo = mayBeFinal && random.chance(0.4) ? "iteration" : "all";
    const isCertain = place.isCertain || (mayBeFinal && random.chance(0.25));
    const values = undo === "iteration" || isCertain ? withoutUncertain(place) : {};
    step.needs = pickValues({ ...place, ...values }, 2);
    step.loop = {
      iterationsMax: random.pick([1, 2, 2, 3, 3]),
      undo,
      hasPause: random.chance(0.3),
      isUntilAsync: random.chance(0.3),
    };
    const mayStay = place.mayStay || undo === "iteration";
    const argument = isCertain ? "certain" : "uncertain";
    step.bodies = [addBody(place, { ...values, argument, isCertain, mayStay, stepsMin: 1 })];
    if (!isCertain) place.uncertain.add(step.id);
    // With `keep` and no undo, the iterations are final too.
    const mayKeep = undo === "iteration" || step.bodies[0]!.steps.some(({ hasUndo }) => hasUndo);
    if (mayKeep && step.id % 2 === 0) step.loop.keep = step.id % 4 === 0 ? 0 : 1;
  },

  branch(place, step) {
    step.needs = [place.random.pick(place.tasks)];
    const names = place.random.pick([["true"], ["true", "false"], ["a", "default"], ["a", "b", "c"]]);
    step.bodies = names.map((name) => addBody(place, { name }));
  },

  race(place, step) {
    const { random } = place;
    step.hasChoices = true;
    step.bodies = ["x", "y", "z"].slice(0, random.pick([1, 2, 2, 2, 3])).map((name) => {
      const endsWithReceive = !place.isInRace && random.chance(0.4);
      const body = addBody(place, {
        name,
        isInRace: true,
        endsWithReceive,
        stepsMin: endsWithReceive ? 0 : random.pick([0, 1, 1, 1]),
      });
      // A race refuses a body that only returns handles from outside.
      return body.steps.length > 0 ? body : { ...body, output: [] };
    });
  },
};
