// One of the options `tasks`, `undos` and `calls` of `testRun`, for fakes.ts. A key is the name of a step, or the label of
// one task, which means what it means in `flyball show` (see client/locate.ts).
import type { CachedRun } from "../runs/navigator/cached-run.ts";
import { InputError, NotFoundError } from "../values/errors.ts";
import { addressLabel, stepNameOf, taskAddress, type TaskAddress } from "../workflow/address.ts";
import type { Step, WorkflowGraph } from "../workflow/graph.ts";
import { parseLabel, type LabelPiece } from "../workflow/label-parser.ts";
import { enclosingBlocks } from "../workflow/nesting.ts";
import { checkNames } from "./step-names.ts";

/** What a label means in one workflow. The last of its pieces is the step. */
interface Target {
  label: string;
  graph: WorkflowGraph;
  pieces: LabelPiece[];
  /** If several labels name one task, the one with the highest number wins. */
  exactness: number;
}

export class LabelledFakes<Replacement> {
  readonly #replacements: Readonly<Record<string, Replacement>>;
  readonly #what: string;
  readonly #targets: Target[];
  /** The labels of single tasks that have named no task so far. */
  readonly #unmatched: Set<string>;

  /** `isKind` says whether a step can have such a fake, and `what` names the kind in errors. */
  constructor(
    replacements: Readonly<Record<string, Replacement>>,
    graphs: readonly WorkflowGraph[],
    isKind: (step: Step) => boolean,
    what: string,
  ) {
    this.#replacements = replacements;
    this.#what = what;
    const targets = Object.keys(replacements).flatMap((label) => targetsOf(label, graphs, isKind, what));
    this.#targets = targets.sort((a, b) => b.exactness - a.exactness);
    const single = targets.filter(({ pieces }) => pieces[0]!.selector !== undefined);
    this.#unmatched = new Set(single.map(({ label }) => label));
  }

  find(run: CachedRun, graph: WorkflowGraph, address: TaskAddress): Replacement | undefined {
    const found = this.#targets.filter((target) => target.graph === graph && isNamed(run, address, target.pieces));
    for (const { label } of found) this.#unmatched.delete(label);
    return found[0] && this.#replacements[found[0].label];
  }

  /** For `testStream`, in which a fake replaces all tasks of its step. Throws if a label names a single task. */
  findForStep(graph: WorkflowGraph, step: number): Replacement | undefined {
    const [single] = this.#unmatched;
    if (single)
      throw new InputError(`testStream: a fake replaces a whole step, so give a name in place of "${single}"`);
    const found = this.#targets.find((target) => target.graph === graph && target.pieces.at(-1)!.step === step);
    return found && this.#replacements[found.label];
  }

  /** Describes a fake for an element or an iteration that the run has not had. */
  describeUnmatched(): string | undefined {
    const [label] = this.#unmatched;
    return label && `the ${this.#what} "${label}" has a fake, but no task with that label has run`;
  }
}

/** Throws if the label can name nothing, because a misspelled label would let the real task run. */
function targetsOf(
  label: string,
  graphs: readonly WorkflowGraph[],
  isKind: (step: Step) => boolean,
  what: string,
): Target[] {
  const isFakeable = (step: Step): boolean => isKind(step) && !step.role;
  const targets = graphs.flatMap((graph) => {
    const texts = label.startsWith(`${graph.name}/`) ? [label, label.slice(graph.name.length + 1)] : [label];
    return texts.flatMap((text): Target[] => {
      const pieces = tryParse(graph, text);
      if (!pieces || !isFakeable(graph.steps[pieces.at(-1)!.step]!) || !isComplete(graph, pieces)) return [];
      const selectors = pieces.flatMap(({ selector }) => selector ?? []);
      const hasKey = selectors.some((selector) => !/^\d+$/.test(selector));
      return [{ label, graph, pieces, exactness: 4 * selectors.length + (hasKey ? 2 : 0) + (text === label ? 0 : 1) }];
    });
  });
  if (targets.length > 0) return targets;

  const name = stepNameOf(label);
  checkNames([name], graphs, (step) => isKind(step) && step.name, what);
  const [example] = graphs.flatMap((graph) =>
    graph.steps.flatMap((step, index) =>
      isFakeable(step) && (step.name === name || name.endsWith(`/${step.name}`)) ? firstLabelOf(graph, index) : [],
    ),
  );
  const note = label.includes("[last]")
    ? ". Which iteration is the last is not known in advance, so give its number"
    : "";
  throw new InputError(`testRun: there is no ${what} "${label}"; its labels look like "${example}"${note}`);
}

function tryParse(graph: WorkflowGraph, label: string): LabelPiece[] | undefined {
  try {
    return parseLabel(graph, label);
  } catch (error) {
    if (error instanceof NotFoundError) return undefined;
    throw error;
  }
}

/** Whether the pieces are a step's bare name, or name every loop and `each` around it with a selector that can fit. */
function isComplete({ steps }: WorkflowGraph, pieces: readonly LabelPiece[]): boolean {
  if (pieces[0]!.selector === undefined) return true;
  const path = [...enclosingBlocks(steps, pieces.at(-1)!.step), pieces.at(-1)!.step];
  const outer = pieces.slice(0, -1);
  const named = path.slice(0, -1).filter((block) => {
    const { list, loop } = steps[block]!;
    return !!(list ?? loop) || outer.some(({ step }) => step === block);
  });
  const canFit = ({ step, selector = "" }: LabelPiece): boolean => {
    const { list, loop, bodies } = steps[step]!;
    if (loop) return /^\d+$/.test(selector);
    if (list) return /^\d+(:|$)/.test(selector) || steps[bodies![0]! + 1]?.role === "key";
    return steps[steps[path[path.indexOf(step) + 1]!]!.body!]!.case === selector;
  };
  return named.join() === outer.map(({ step }) => step).join() && outer.every(canFit);
}

function isNamed(run: CachedRun, address: TaskAddress, pieces: readonly LabelPiece[]): boolean {
  const { step, selector } = pieces.at(-1)!;
  if (step !== address.step) return false;
  if (selector !== undefined && Math.floor(Number(selector) / (run.stepOf(step).batch ?? 1)) !== address.part)
    return false;
  return pieces.slice(0, -1).every(({ step: block, selector = "" }) => {
    const { index, key } = address.blocks.find((one) => one.step === block)!;
    const { verb } = run.stepOf(block);
    if (verb !== "each") return verb !== "loop" || index === Number(selector);
    const digits = /^(\d+)(?::|$)/.exec(selector)?.[1];
    // A number past the end of the list may still be a key. A colon in front makes any text a key.
    if (digits && Number(digits) < run.scopeOf(address).wholeOf(block)!.count!) return index === Number(digits);
    return key === selector.replace(/^:/, "");
  });
}

/** The label that the step has in the first iteration or element of each block, and for its first part. */
function firstLabelOf(graph: WorkflowGraph, step: number): string {
  const blocks = enclosingBlocks(graph.steps, step).map((block) => ({ step: block, index: 0, scope: 0 }));
  return addressLabel(graph, taskAddress(0, step, 0, "work", blocks));
}
