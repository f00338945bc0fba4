// A test refers to a step by its name, or as `workflow/name` when a called workflow has a step of the same name. A fake
// may also be for one task, by its label. This file resolves such names for fakes, signals and messages.
import { InputError } from "../values/errors.ts";
import { suggestName } from "../values/names.ts";
import { addressLabel, stepNameOf, taskAddress, type TaskAddress } from "../workflow/address.ts";
import type { Step, WorkflowGraph } from "../workflow/graph.ts";
import { enclosingBlocks } from "../workflow/nesting.ts";

/** The ways in which a test may write the name, the more exact one first. */
export function spellingsOf(workflow: string, name: string): string[] {
  return [`${workflow}/${name}`, name];
}

/** The ways in which a test may name the task, the more exact ones first. The keys of elements may be left out. */
export function namesOfTask(graph: WorkflowGraph, address: TaskAddress): string[] {
  const withoutKeys = { ...address, blocks: address.blocks.map((block) => ({ ...block, key: undefined })) };
  const labels = [address, withoutKeys, { ...address, part: undefined }, { ...withoutKeys, part: undefined }];
  const names = [...labels.map((label) => addressLabel(graph, label)), graph.steps[address.step]!.name];
  return names.flatMap((name) => spellingsOf(graph.name, name));
}

/**
 * Refuses a name that no step has, because a misspelled name would let the real task run. `nameOf` gives a step's name
 * if the step is of the right kind.
 */
export function checkNames(
  names: readonly string[],
  graphs: readonly WorkflowGraph[],
  nameOf: (step: Step) => string | false | undefined,
  what: string,
): void {
  const namesIn = ({ steps }: WorkflowGraph): string[] => steps.flatMap((step) => (!step.role && nameOf(step)) || []);
  const known = new Set(graphs.flatMap((graph) => namesIn(graph).flatMap((name) => spellingsOf(graph.name, name))));
  const unknown = names.find((name) => !known.has(name));
  if (unknown === undefined) return;
  const hint = suggestName(unknown, [...new Set(graphs.flatMap(namesIn))]);
  throw new InputError(`testRun: there is no ${what} "${unknown}"; ${hint}`);
}

/** Like `checkNames`, but also takes the label of a task, which must name all the loops and `each`s around its step. */
export function checkLabels(
  labels: readonly string[],
  graphs: readonly WorkflowGraph[],
  matches: (step: Step) => boolean,
  what: string,
): void {
  const known = graphs.flatMap((graph) =>
    graph.steps.flatMap((step, index) => (matches(step) && !step.role ? firstLabelsOf(graph, index) : [])),
  );
  for (const label of labels) {
    const first = label.replace(/\[\d+(:.*?)?\](?=\/|$)/gs, "[0]");
    if (known.some(({ spellings }) => spellings.includes(first))) continue;
    const name = stepNameOf(label);
    checkNames([name], graphs, (step) => matches(step) && step.name, what);
    if (name === label) continue;
    const example = known.find((other) => other.name === name || name.endsWith(`/${other.name}`))!.label;
    throw new InputError(`testRun: there is no ${what} "${label}"; its labels look like "${example}"`);
  }
}

/** The labels that the step has in the first iteration or element of each block: that of its first part, and its own. */
function firstLabelsOf(graph: WorkflowGraph, step: number): { name: string; label: string; spellings: string[] }[] {
  const blocks = enclosingBlocks(graph.steps, step).map((block) => ({ step: block, index: 0, scope: 0 }));
  return [0, undefined].map((part) => {
    const label = addressLabel(graph, taskAddress(0, step, part, "work", blocks));
    return { name: graph.steps[step]!.name, label, spellings: spellingsOf(graph.name, label) };
  });
}
