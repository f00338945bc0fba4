// Finds what a label names in a run: a step, one element of a map, or one scope of a block. A scope is an element of an
// `each`, an iteration of a loop, or a body of a branch or a race. `flyball show`, `why`, `logs` and the API use it.
import type { RunRecord } from "../store/records.ts";
import { encodeAddress, stepInScope } from "../store/row-codec.ts";
import type { Store } from "../store/store.ts";
import { InputError, NotFoundError } from "../values/errors.ts";
import { suggestName } from "../values/names.ts";
import { plural } from "../values/units.ts";
import { bodyLabel, ROOT_SCOPE, taskAddress, type BlockIndex, type TaskAddress } from "../workflow/address.ts";
import { INPUT, type Step, type WorkflowGraph } from "../workflow/graph.ts";
import { parseLabel } from "../workflow/label-parser.ts";
import { enclosingBlocks } from "../workflow/nesting.ts";
import { namesakesOf } from "../workflow/outline.ts";

/** A scope of a run. The root scope has no `blocks`. */
export interface RunScope {
  record: RunRecord;
  graph: WorkflowGraph;
  blocks: readonly BlockIndex[];
}

/** A step in a scope of a run, or one part of that step. `index` is the step's place in the graph. */
export interface RunStep extends RunScope {
  index: number;
  step: Step;
  part?: number;
}

/** How many of the elements that share a key an error names. */
const sameKeyShownMax = 5;

export async function rootScope(store: Store, record: RunRecord): Promise<RunScope> {
  return { record, graph: await store.runs.graph(record.graph), blocks: [] };
}

export function scopeNumber({ blocks }: RunScope): number {
  return blocks.at(-1)?.scope ?? ROOT_SCOPE;
}

/** The first step of the body that the scope executes. */
export function firstStepOf({ blocks }: RunScope): number {
  return blocks.at(-1)?.body ?? INPUT;
}

export function stepIn({ record, graph, blocks }: RunScope, index: number, part?: number): RunStep {
  return { record, graph, blocks, index, step: graph.steps[index]!, part };
}

/** The block that the scope belongs to, with the scope's index as its part. The scope must not be the root. */
export function blockOf(scope: RunScope): RunStep {
  const { step, index } = scope.blocks.at(-1)!;
  return stepIn({ ...scope, blocks: scope.blocks.slice(0, -1) }, step, index);
}

export function addressOf({ record, blocks, index, part }: RunStep): TaskAddress {
  return taskAddress(record.key, index, part, "work", blocks);
}

/** The column `step` of the step's rows. */
export function columnOf(task: RunStep): number {
  return encodeAddress(addressOf(task)).step;
}

/** The label of one of the block's scopes, which need not have a number yet. */
export function innerLabel({ graph, blocks, index: step }: RunStep, index: number, key?: string): string {
  return bodyLabel(graph, [...blocks, { step, index, key, scope: ROOT_SCOPE }]);
}

export function scopeLabel({ graph, blocks }: RunScope): string {
  return bodyLabel(graph, blocks);
}

/** The block's scope with this index, without its key. Returns undefined if the block has no number for it yet. */
export async function innerScope(store: Store, block: RunStep, index: number): Promise<RunScope | undefined> {
  const range = await store.blocks.rangeOf(block.record.key, columnOf(block), index);
  const inner = range && {
    step: block.index,
    index,
    scope: range.firstScope + index - range.firstIndex,
    body: range.body,
  };
  return inner && { record: block.record, graph: block.graph, blocks: [...block.blocks, inner] };
}

/** The index of the loop's current iteration, or of its last one. It is undefined until the loop has begun. */
export async function latestIteration(store: Store, loop: RunStep): Promise<number | undefined> {
  const [open] = await store.blocks.open(loop.record.key, columnOf(loop), 0, 1);
  if (open) return open.index;
  // The count is that of all iterations once the loop is done, and otherwise the iteration at which it will continue.
  const row = await store.details.taskRow(addressOf({ ...loop, part: undefined }));
  return row && (row.count ?? 0) - (row.state === "done" ? 1 : 0);
}

/** Throws an InputError that says why, if the label names nothing that has begun. */
export async function locate(store: Store, record: RunRecord, label: string): Promise<RunScope | RunStep> {
  let scope = await rootScope(store, record);
  for (const { step: named, selector } of parseLabel(scope.graph, label)) {
    const step = namesakesOf(scope.graph, named).find((other) => isInside(scope, other)) ?? named;
    const task = stepIn(await enterAlternatives(store, scope, step), step);
    if (selector === undefined) return task;
    if (!(task.step.bodies ?? task.step.list)) throw new InputError(`"${task.step.name}" has no elements`);
    if (!task.step.bodies) return { ...task, part: Math.floor(Number(selector) / (task.step.batch ?? 1)) };
    scope = await enter(store, task, await indexOf(store, task, selector));
  }
  return scope;
}

/** Whether the step is in the body that the scope executes, at any depth. */
function isInside(scope: RunScope, step: number): boolean {
  const { steps } = scope.graph;
  const outer = [...enclosingBlocks(steps, step), step][scope.blocks.length];
  return outer !== undefined && (steps[outer]!.body ?? INPUT) === firstStepOf(scope);
}

/** A label leaves out the branches and races around a step, so this finds their scopes. */
async function enterAlternatives(store: Store, from: RunScope, step: number): Promise<RunScope> {
  const { steps } = from.graph;
  const path = [...enclosingBlocks(steps, step), step];
  const bodyAt = (depth: number): number => steps[path[depth]!]!.body ?? INPUT;
  const { name } = steps[step]!;
  if (!isInside(from, step)) throw new InputError(`"${name}" is not inside "${scopeLabel(from)}"`);
  let scope = from;
  for (let depth = from.blocks.length; depth < path.length - 1; depth++) {
    const block = stepIn(scope, path[depth]!);
    if (block.step.verb === "each" || block.step.verb === "loop") {
      const example = `${innerLabel(block, 0)}/${name}`;
      throw new InputError(`"${name}" is inside "${block.step.name}", so say which ${unitOf(block)}, as in ${example}`);
    }
    scope = await enter(store, block, block.step.bodies!.indexOf(bodyAt(depth + 1)));
  }
  return scope;
}

function unitOf({ step: { verb } }: RunStep): string {
  return verb === "each" ? "element" : verb === "loop" ? "iteration" : verb === "branch" ? "case" : "body";
}

/** The index that the text in the brackets after a block's name stands for. */
async function indexOf(store: Store, block: RunStep, selector: string): Promise<number> {
  const { record, graph, step } = block;
  if (step.verb === "branch" || step.verb === "race") {
    const names = step.bodies!.map((body) => graph.steps[body]!.case!);
    if (names.includes(selector)) return names.indexOf(selector);
    throw new NotFoundError(`"${step.name}" has no ${unitOf(block)} "${selector}"; ${suggestName(selector, names)}`);
  }
  const digits = /^(\d+)(?::|$)/.exec(selector)?.[1];
  if (step.verb === "loop") {
    if (selector === "last") return (await latestIteration(store, block)) ?? 0;
    if (digits === selector) return Number(digits);
    throw new InputError(`an iteration of "${step.name}" is named by its number or by "last", not by "${selector}"`);
  }
  const keyStep = step.bodies![0]! + 1;
  const hasKeys = graph.steps[keyStep]?.role === "key";
  const total = (await store.details.taskRow(addressOf(block)))?.count ?? 0;
  // A number past the end of the list may still be a key. A colon in front makes any text a key.
  if (digits && (Number(digits) < total || !hasKeys)) return Number(digits);
  if (!hasKeys) throw new InputError(`"${step.name}" has no key, so name an element by its index, not "${selector}"`);
  const key = selector.replace(/^:/, "");
  const found = await store.blocks.indexesOfKey(record.key, columnOf(block), keyStep, key, sameKeyShownMax);
  if (found.length === 1) return found[0]!;
  if (found.length === 0 && digits) return Number(digits);
  if (found.length === 0) throw new NotFoundError(`no element of "${step.name}" that has begun has the key "${key}"`);
  const labels = found.map((index) => innerLabel(block, index));
  throw new InputError(`several elements have the key "${key}"; name one by its index: ${labels.join(", ")}`);
}

/** The block's scope with this index, which must have begun and must not have been deleted. */
async function enter(store: Store, block: RunStep, index: number): Promise<RunScope> {
  const { record, graph } = block;
  const scope = index < 2 ** 31 && (await innerScope(store, block, index));
  const first = scope && (await store.details.taskRow(addressOf(stepIn(scope, firstStepOf(scope)))));
  if (!first) throw new NotFoundError(await whyMissing(store, block, index));
  const row = { step: stepInScope(scopeNumber(scope), firstStepOf(scope)), part: first.part };
  const { blocks } = (await store.runs.scopes.addresses(record.key, graph, [row]))(row);
  return blocks.length > 0 ? { record, graph, blocks } : scope;
}

async function whyMissing(store: Store, block: RunStep, index: number): Promise<string> {
  const { name, verb, loop } = block.step;
  const label = `"${innerLabel(block, index)}"`;
  const row = await store.details.taskRow(addressOf({ ...block, part: undefined }));
  if (row && verb === "each" && index >= (row.count ?? 0))
    return `"${name}" has ${plural(row.count ?? 0, "element")}, so there is no element ${index}`;
  if (row && verb === "branch") return `${label} has not begun, because the branch has not chosen that case`;
  const latest = loop && (await latestIteration(store, block));
  if (latest === undefined) return `${label} has not begun`;
  if (index > latest) return `there is no ${label}; the latest iteration is "${innerLabel(block, latest)}"`;
  if (loop?.keep === undefined) return `${label} has not begun`;
  return `${label} has been deleted, because the loop has keep: ${loop.keep}; the latest iteration is "${innerLabel(block, latest)}"`;
}
