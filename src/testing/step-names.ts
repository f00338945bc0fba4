// A test refers to a step by its name, or as `workflow/name` when a called workflow has a step of the same name. This
// file resolves such names for fakes, signals and messages. A fake may also have a label; see labelled-fakes.ts.
import { InputError } from "../values/errors.ts";
import { suggestName } from "../values/names.ts";
import type { Step, WorkflowGraph } from "../workflow/graph.ts";

/** The ways in which a test may write the name, the more exact one first. */
export function spellingsOf(workflow: string, name: string): string[] {
  return [`${workflow}/${name}`, name];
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
