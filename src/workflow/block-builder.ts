// The methods of `flow` that add blocks, which are steps that hold nested graphs. builder.ts has the other methods.
//
// Each nested graph is a body. It begins with a step of the verb "body", and its steps follow their block in the
// workflow's one list of steps. The user's function for a body runs once, here, while the workflow loads.
import { types } from "node:util";
import { InputError } from "../values/errors.ts";
import { limits } from "../values/limits.ts";
import { checkName } from "../values/names.ts";
import { badValue } from "../values/units.ts";
import type { StepCode } from "./definition.ts";
import { refsOf, type Step } from "./graph.ts";
import type { Verb } from "./verbs.ts";
import { mixedTreeOf, refOf, type HandleOwner, type StepHandle } from "./handle.ts";
import { checkFunction, checkInteger, checkOneOf, optional, readFixedDuration, type RawOptions } from "./options.ts";
import { awaitOuterFilters } from "./keyed.ts";

/** The parts of `GraphBuilder` that this file uses. */
export interface Builder extends HandleOwner {
  readonly steps: Step[];
  readonly code: StepCode[];
  readonly openBodies: number[];
  readonly flow: object;
  addStep(
    verb: Verb,
    name: unknown,
    options: unknown,
    verbFields: (where: string, given: RawOptions) => Partial<Step>,
    fn?: unknown,
    needs?: unknown,
  ): StepHandle;
  push(step: Step, code: StepCode): StepHandle;
}

export function blockVerbs(builder: Builder): Record<string, (...args: unknown[]) => StepHandle> {
  return {
    each: (name, list, body, options = {}) => addEach(builder, name, list, body, options),
    loop: (name, initial, body, options = {}) => addLoop(builder, name, initial, body, options),
    branch: (name, selector, cases, options = {}) =>
      addAlternatives(builder, "branch", name, cases, options, (where) => ({
        argument: { ref: refOf(builder, selector, `${where}: the selector`) },
      })),
    race: (name, bodies, options = {}) => addAlternatives(builder, "race", name, bodies, options, () => ({})),
  };
}

/** Calls the body of a workflow or of a block, and returns what it returned. */
export function runBody(body: unknown, where: string, ...args: unknown[]): unknown {
  if (typeof body !== "function") throw badValue(`${where}: the body`, "a function", body);
  const returned: unknown = body(...args);
  if (!(returned instanceof Promise)) return returned;
  // The error below explains the mistake, so a rejection must not also crash the process.
  returned.catch(() => {});
  throw new InputError(`${where}: the body only builds the graph and cannot be async; await inside a task instead`);
}

/** Refuses a step that cannot stand inside the blocks that are being built. */
export function checkPlacement({ steps, openBodies }: Builder, verb: Verb, where: string): void {
  const blocks = openBodies.map((body) => steps[steps[body]!.block!]!);
  const repeating = blocks.findLast((block) => block.verb === "each" || block.verb === "loop");
  if (verb === "signal" && repeating) {
    throw new InputError(
      `${where} is inside the ${repeating.verb} "${repeating.name}", where one signal would answer all its ${repeating.verb === "each" ? "elements" : "iterations"}. Use flow.receive, which takes one message each time`,
    );
  }
  if ((verb === "scan" || verb === "window") && blocks.length > 0)
    throw new InputError(`${where} is inside "${blocks.at(-1)!.name}", but a ${verb} must see each item exactly once`);
  const outerRace = blocks.slice(0, -1).find((block) => block.verb === "race");
  if (verb === "receive" && outerRace) throw misplacedReceive(where, outerRace);
}

function misplacedReceive(where: string, race: Step): InputError {
  return new InputError(
    `${where} must be the last step of its body in the race "${race.name}", and not inside another block there, so that a body that loses takes no message. Put the steps that use the message after the race`,
  );
}

interface BodyOptions {
  /** The body's name among the cases of a branch, or the bodies of a race. */
  name?: string;
  /** Adds steps before those of the user. It gets the index of the "body" step. */
  prepare?: (body: number) => void;
  /** Adds or changes steps after the user's function has returned. */
  finish?: (body: number) => void;
}

function addBody(builder: Builder, block: number, fn: unknown, { name, prepare, finish }: BodyOptions): void {
  const { steps, openBodies } = builder;
  const { verb, name: blockName, bodies } = steps[block]!;
  const where = `${verb} "${blockName}"${name === undefined ? "" : `: "${name}"`}`;
  if (openBodies.length >= limits.blockDepth)
    throw new InputError(
      `${where}: blocks nest at most ${limits.blockDepth} deep; move the inner ones to a child workflow`,
    );
  const body = steps.length;
  bodies!.push(body);
  openBodies.push(body);
  try {
    const argument = builder.push({ ...ownStep(`${blockName} (${name ?? "body"})`, "body"), block, case: name }, {});
    prepare?.(body);
    const returned = runBody(fn, where, builder.flow, ...(name === undefined ? [argument] : []));
    steps[body]!.output = mixedTreeOf(
      builder,
      returned,
      `${where}: ${verb === "loop" ? "the next state" : "the output"}`,
    );
    finish?.(body);
  } finally {
    openBodies.pop();
  }
}

/** A step that the builder adds by itself. */
function ownStep(name: string, verb: Verb): Step {
  return { name, verb, needs: [], after: [], effect: "none" };
}

/** Adds the task that calls a block's `key` or `until` in a worker, since a navigator runs no user code. */
function addFunctionTask(builder: Builder, body: number, role: "key" | "until", fn: (value: unknown) => unknown): void {
  const block = builder.steps[builder.steps[body]!.block!]!;
  builder.push(
    { ...ownStep(`${block.name} (${role})`, "task"), needs: [["value", { step: body, path: [] }]], role },
    { fn: (values) => fn((values as { value: unknown }).value) },
  );
}

/** The indexes of the steps that are directly inside the body that is being built. */
function stepsIn({ steps }: Builder, body: number): number[] {
  const inside: number[] = [];
  for (let step = body + 1; step < steps.length; step++) if (steps[step]!.body === body) inside.push(step);
  return inside;
}

function addEach(builder: Builder, name: unknown, list: unknown, fn: unknown, options: unknown): StepHandle {
  const block = builder.steps.length;
  const handle = builder.addStep("each", name, options, (where, given) => {
    checkFunction(given.key, `${where}: key`);
    return { effect: "none", list: refOf(builder, list, `${where}: the list`), bodies: [] };
  });
  const { key, fallback } = options as Record<string, StepCode["fn"]>;
  // A worker calls this like a map's fallback, which also gets the values that the step needs.
  builder.code[block]!.fallback = fallback && ((error, _values, item) => fallback(error, item));
  const prepare = (body: number): void =>
    addFunctionTask(builder, body, "key", async (item) => keyText(await key!(item)));
  addBody(builder, block, fn, { prepare: key && prepare });
  awaitOuterFilters(builder.steps, block);
  return handle;
}

/** A key is part of its element's label, so it is kept short and on one line. */
function keyText(key: unknown): string {
  if (typeof key !== "string" && typeof key !== "number")
    throw badValue("the key of an element", "text or a number", key);
  return [...String(key).slice(0, 2 * limits.nameChars)]
    .slice(0, limits.nameChars)
    .join("")
    .replace(/[\p{Cc}\p{Cs}]/gu, " ");
}

function addLoop(builder: Builder, name: unknown, initial: unknown, fn: unknown, options: unknown): StepHandle {
  const { steps, code } = builder;
  const block = steps.length;
  const handle = builder.addStep("loop", name, options, (where, given) => {
    checkFunction(given.until, `${where}: until`);
    const keep = optional(given.keep, (count) => checkInteger(count, 0, `${where}: keep`));
    const undo = optional(given.undo, (value) => checkOneOf(value, ["all", "iteration"], `${where}: undo`));
    const argument = mixedTreeOf(builder, initial, `${where}: the initial state`);
    return { effect: "none", argument, loop: { keep, undo }, bodies: [] };
  });
  const where = `loop "${steps[block]!.name}"`;
  const { until, every } = options as { until?: StepCode["fn"]; every?: unknown };
  const sleepMs = optional(every, (duration) =>
    readFixedDuration(
      duration,
      `${where}: every`,
      "To wait for a computed time, end the body with flow.sleep, which takes a handle, alone or in a flow.race",
    ),
  );

  const finish = (body: number): void => {
    const inside = stepsIn(builder, body);
    if (inside.length === 0) throw new InputError(`${where}: the body has no step, so nothing would ever change`);
    if (until) {
      // An async `until` may do I/O, so it is called only once for each iteration, by its own task.
      if (!types.isAsyncFunction(until)) for (const step of inside) code[step]!.until = until;
      addFunctionTask(builder, body, "until", async (state) => !!(await until(state)));
    }
    if (sleepMs) builder.push({ ...ownStep(`${steps[block]!.name} (pause)`, "sleep"), sleepMs, role: "pause" }, {});
  };
  addBody(builder, block, fn, { finish });

  const undoable = steps.slice(block).find(({ undo, child }) => undo ?? child?.undoes);
  if (undoable && !steps[block]!.loop!.undo) {
    throw new InputError(
      `${where} holds the undo of "${undoable.name}", so it must say what a failure or a cancel undoes: undo: "all" for every iteration, or undo: "iteration" for only the one that is under way`,
    );
  }
  return handle;
}

/** Adds a branch or a race, whose bodies have names. */
function addAlternatives(
  builder: Builder,
  verb: "branch" | "race",
  name: unknown,
  bodies: unknown,
  options: unknown,
  verbFields: (where: string) => Partial<Step>,
): StepHandle {
  const block = builder.steps.length;
  const handle = builder.addStep(verb, name, options, (where) => {
    if (bodies === null || typeof bodies !== "object" || Array.isArray(bodies) || Object.keys(bodies).length === 0)
      throw badValue(`${where}: the bodies`, "an object with a function for each name", bodies);
    return { effect: "none", ...verbFields(where), bodies: [] };
  });
  for (const [caseName, fn] of Object.entries(bodies as object)) {
    // A branch may have a case for the empty text.
    if (caseName !== "" || verb === "race") checkName(caseName, `${verb} "${String(name)}": the name of a body`);
    const finish = (body: number): void => {
      checkRaceBody(builder, block, body);
      makeReceiveLast(builder, block, body);
    };
    addBody(builder, block, fn, { name: caseName, finish: verb === "race" ? finish : undefined });
  }
  return handle;
}

/** A race stops only the steps inside its losers. An outer step would go on waiting, and the run could never end. */
function checkRaceBody(builder: Builder, race: number, body: number): void {
  const { steps } = builder;
  const [outer] = refsOf(steps[body]!.output);
  if (!outer || stepsIn(builder, body).length > 0) return;
  throw new InputError(
    `race "${steps[race]!.name}": the body "${steps[body]!.case}" adds no step, and only returns "${steps[outer.step]!.name}" from outside the race, which the race cannot stop. Create the step inside the body, as in (flow) => flow.receive("name")`,
  );
}

/** A receive in a race waits for all that its body needs, so that taking the message completes the body and wins. */
function makeReceiveLast(builder: Builder, race: number, body: number): void {
  const { steps } = builder;
  const inside = stepsIn(builder, body);
  const receive = inside.find((step) => steps[step]!.verb === "receive");
  if (receive === undefined) return;
  const step = steps[receive]!;
  if (receive !== inside.at(-1)) throw misplacedReceive(`receive "${step.name}"`, steps[race]!);
  const outputSources = refsOf(steps[body]!.output).map((ref) => ref.step);
  step.after = [...new Set([...step.after, ...inside, ...outputSources])].filter((other) => other !== receive);
}
