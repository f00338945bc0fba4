// Says what each step does for a closing item, which the engine adds to close a window and which has no input. It also
// refuses the graphs for which such an item would give a wrong result. modes.ts, the stream's owner and its processors
// call it.
import { InputError } from "../values/errors.ts";
import { formatPath } from "../values/path.ts";
import { INPUT, refsOf, type Ref, type Step, type WorkflowGraph } from "./graph.ts";
import { dependentsOf, optionRef } from "./keyed.ts";
import { enclosingBlocks } from "./nesting.ts";

/** The step runs, or stands for an empty list without running, or has no value. */
export type ClosingRole = "runs" | "empty" | "missing";

function refsUsedBy({ needs, argument, list, output }: Step): Ref[] {
  return [...needs.map(([, ref]) => ref), ...refsOf(argument), ...(list ? [list] : []), ...refsOf(output)];
}

/** Whether `ref` is the key, or an object or a list that has the key inside it. */
export function holdsKey(ref: Ref, key: Ref | undefined): boolean {
  return (
    ref.step === key?.step && ref.path.every((name, at) => at < key.path.length && `${name}` === `${key.path[at]}`)
  );
}

export function isKey(ref: Ref, key: Ref | undefined): boolean {
  return holdsKey(ref, key) && ref.path.length === key!.path.length;
}

/**
 * By step: its role for the closing items of `window`. The window and its dependents run. Other windows close nothing,
 * so they and the maps over them are empty. A step that a dependent needs also runs if it has no state, and can work from
 * the key and those empty lists alone.
 */
export function closingRolesOf(graph: WorkflowGraph, window: number): ClosingRole[] {
  const { steps } = graph;
  const key = optionRef(steps[window]!, "key");
  const outermost = steps.map((_, step) => enclosingBlocks(steps, step)[0] ?? step);
  const used = steps.map((): Ref[] => []);
  steps.forEach((step, index) => {
    const block = outermost[index]!;
    used[block]!.push(...refsUsedBy(step).filter((ref) => outermost[ref.step] !== block));
  });

  const roles = dependentsOf(graph, window).map((isDependent): ClosingRole => (isDependent ? "runs" : "missing"));
  const canRun = new Set<number>();
  const isKnown = (ref: Ref): boolean => isKey(ref, key) || roles[ref.step] === "empty" || canRun.has(ref.step);
  steps.forEach(({ verb, list }, step) => {
    if (roles[step] === "runs" || outermost[step] !== step || step === INPUT || step === key?.step) return;
    if (verb === "window" || (list?.path.length === 0 && roles[list.step] === "empty")) roles[step] = "empty";
    else if (verb !== "scan" && used[step]!.every(isKnown)) canRun.add(step);
  });
  for (let step = steps.length - 1; step > INPUT; step--) {
    if (roles[step] !== "runs" || step === window) continue;
    for (const ref of used[step]!) if (canRun.has(ref.step)) roles[ref.step] = "runs";
  }
  return outermost.map((step) => roles[step]!);
}

export function checkWindows(graph: WorkflowGraph): void {
  graph.steps.forEach(({ verb }, window) => verb === "window" && checkWindow(graph, window));
}

function checkWindow(graph: WorkflowGraph, window: number): void {
  const { steps } = graph;
  const { name } = steps[window]!;
  const key = optionRef(steps[window]!, "key");
  const roles = closingRolesOf(graph, window);
  const running = steps.filter((_, step) => roles[step] === "runs" && step !== window);
  const refusal = `"${graph.name}" cannot be a stream`;
  const later = running.find(({ verb }) => verb === "window");
  if (later)
    throw new InputError(
      `${refusal}: the window "${later.name}" depends on the window "${name}". It would count each closed window at the time of the later item that closed it. Fold the same items in both, as in flow.window("${name}", { item }, …) and flow.window("${later.name}", { item }, …)`,
    );
  for (const step of running) {
    // A function may take an object that holds the key. It then fails only if it reads another field.
    const isGuarded = (ref: Ref): boolean =>
      step.verb !== "filter" && step.needs.some(([, need]) => need === ref) && holdsKey(ref, key);
    const lacking = refsUsedBy(step).find(
      (ref) => roles[ref.step] === "missing" && !isKey(ref, key) && !isGuarded(ref),
    );
    if (!lacking) continue;
    const user = step.block === undefined ? step : steps[step.block]!;
    const what = formatPath(lacking.step === INPUT ? "input" : steps[lacking.step]!.name, lacking.path);
    throw new InputError(`${refusal}: "${user.name}" needs ${what}, ${describeLack(name)}`);
  }
}

/** Continues the words "the step needs this value,". */
export function describeLack(window: string): string {
  return `but no item is there to give it when the window "${window}" closes after \`idle\` or at the end of the input. Keep what the step needs in the window's value, as in (value, { item }) => ({ count: value.count + 1, last: item }), or use the closed window's \`key\``;
}
