// The fakes that a test gives to `testRun` in place of tasks and undos. test-runner.ts checks their names here, and
// puts them into each step's code.
import { InputError } from "../values/errors.ts";
import { suggestName } from "../values/names.ts";
import { badValue } from "../values/units.ts";
import type { StepCode, WorkflowDefinition } from "../workflow/definition.ts";
import type { Step, WorkflowGraph } from "../workflow/graph.ts";

// eslint-disable-next-line @typescript-eslint/no-explicit-any -- a fake takes whatever its task takes
export type Fake = (...args: any[]) => unknown;

/** The keys are names of tasks. `workflow/task` tells them apart when a called workflow has a task of the same name. */
export type Fakes = Readonly<Record<string, Fake>>;

/** Looks the step up in a table of fakes or signals, first as `workflow/task` and then by its name alone. */
export function findForStep<T>(table: Readonly<Record<string, T>>, workflow: string, step: Step): T | undefined {
  const key = [`${workflow}/${step.name}`, step.name].find((key) => Object.hasOwn(table, key));
  return key === undefined ? undefined : table[key];
}

/** Refuses a name that no matching step has, because a misspelled name would let the real task run. */
export function checkNames(
  table: object,
  graphs: WorkflowGraph[],
  matches: (step: Step) => unknown,
  what: string,
): void {
  const steps = graphs.flatMap((graph) => graph.steps.filter(matches).map(({ name }) => ({ name, graph })));
  const stepNames = steps.map(({ name }) => name);
  const known = new Set([...stepNames, ...steps.map(({ name, graph }) => `${graph.name}/${name}`)]);
  const unknown = Object.keys(table).find((name) => !known.has(name));
  if (unknown !== undefined)
    throw new InputError(`testRun: there is no ${what} "${unknown}"; ${suggestName(unknown, stepNames)}`);
}

export function checkFakes(graphs: WorkflowGraph[], tasks: Fakes, undos: Fakes): void {
  // A step's `verb` is its kind, such as "task", "map" or "signal".
  checkNames(tasks, graphs, ({ verb }) => verb === "task" || verb === "map", "task");
  checkNames(undos, graphs, ({ undo }) => undo, "undo of");
  for (const [name, fake] of [tasks, undos].flatMap(Object.entries<Fake>))
    if (typeof fake !== "function") throw badValue(`testRun: the fake of "${name}"`, "a function", fake);
}

/** The step's code with the fakes in place. The real undo of a faked task is not run, since the real task never ran. */
export function withFakes({ graph, code }: WorkflowDefinition, index: number, tasks: Fakes, undos: Fakes): StepCode {
  const step = graph.steps[index]!;
  const fake = findForStep(tasks, graph.name, step);
  return {
    ...code[index],
    fn: fake ?? code[index]!.fn,
    undo: findForStep(undos, graph.name, step) ?? (fake ? () => {} : code[index]!.undo),
  };
}
