// Compares a stored graph with the code that some nodes have, and finds the steps that none of them can serve. It is
// pure. `flyball status` and the nodes compare with the live nodes, and `flyball check` with files that are not deployed yet.
import type { CoverageGap } from "../store/stranded.ts";
import { groupBy } from "../values/group-by.ts";
import { hasLabels, signature, type WorkflowGraph, type Step } from "../workflow/graph.ts";

/** A graph for which a node has the code. */
export interface ServedGraph {
  graph: WorkflowGraph;
  /** The node's labels. A function stands for labels that are not known, and says whether the step can count on them. */
  labels: readonly string[] | ((nodeStep: Step, stored: Step) => boolean);
  /** Present if the node can run nothing. It names the node and the cause. */
  problem?: string;
}

/** The navigator does a plain sleep, signal or call by itself, and does not look at an input that has no schema. */
function needsCode({ verb, schema, when, fallback }: Step): boolean {
  return !["input", "sleep", "signal", "call"].includes(verb) || !!schema || !!when || !!fallback;
}

/** Why no node serves a step. `offered` is that step in the code of a node that lacks its labels, if any has the code. */
export function describeGap({ name, version }: WorkflowGraph, { needs }: Step, offered: Step | undefined): string {
  if (offered) return `none that has its code has the labels ${offered.on!.join(", ")}`;
  const inputs = needs.length > 0 ? `with the inputs ${needs.map(([need]) => need).join(", ")}` : "with no inputs";
  return `none has a task of that name ${inputs} in "${name}"${version && `, version ${version}`}`;
}

export class Coverage {
  readonly #byName: Map<string, ServedGraph[]>;
  readonly #graphOf: (hash: string) => Promise<WorkflowGraph>;
  readonly #gaps = new Map<string, CoverageGap[]>();

  /** `graphOf` gives a stored graph by its hash. */
  constructor(served: readonly ServedGraph[], graphOf: (hash: string) => Promise<WorkflowGraph>) {
    this.#byName = groupBy(served, ({ graph }) => graph.name);
    this.#graphOf = graphOf;
  }

  /** All that a run of the graph may need and that no node offers, with that of its children. */
  async gaps(hash: string): Promise<CoverageGap[]> {
    if (!this.#gaps.has(hash)) this.#gaps.set(hash, await this.#findGaps(await this.#graphOf(hash)));
    return this.#gaps.get(hash)!;
  }

  async #findGaps(graph: WorkflowGraph): Promise<CoverageGap[]> {
    const offers = groupBy(
      (this.#byName.get(graph.name) ?? []).flatMap((node) => node.graph.steps.map((nodeStep) => ({ node, nodeStep }))),
      ({ nodeStep }) => nodeStep.name,
    );
    const gaps: CoverageGap[] = [];
    for (const [index, step] of graph.steps.entries()) {
      const add = (kind: CoverageGap["kind"], text: string | undefined): unknown =>
        text && gaps.push({ kind, step: index, hasParts: !!step.list, text });
      const sameName = offers.get(step.name) ?? [];
      const [taskGap, undoGap] = [
        needsCode(step) && findGap(graph, step, sameName, false),
        step.undo && findGap(graph, step, sameName, true),
      ];
      add("task", taskGap ? `no node can serve "${step.name}": ${taskGap}` : undefined);
      add("undo", undoGap ? `no node can serve the undo of "${step.name}": ${undoGap}` : undefined);
      if (!step.child) continue;
      const childGaps = await this.gaps(step.child.graph);
      const describeChild = (gap: CoverageGap | undefined): string | undefined =>
        gap && `in the child of "${step.name}": ${gap.text}`;
      add("child", describeChild(childGaps[0]));
      // An undo on the call replaces the child's own undos.
      if (!step.undo) add("undo", describeChild(childGaps.find(({ kind }) => kind === "undo")));
    }
    return gaps;
  }
}

/** `named` are the steps of that name in the nodes' code. */
function findGap(
  graph: WorkflowGraph,
  step: Step,
  sameName: { node: ServedGraph; nodeStep: Step }[],
  forUndo: boolean,
): string | undefined {
  const offers = sameName.filter(({ node, nodeStep }) => hasSameSignature(graph, step, node.graph, nodeStep));
  const labelled = offers.filter(({ node: { labels }, nodeStep }) =>
    typeof labels === "function" ? labels(nodeStep, step) : hasLabels(nodeStep, labels),
  );
  if (labelled.length === 0) return describeGap(graph, step, offers[0]?.nodeStep);
  const complete = labelled.filter(({ nodeStep }) => !forUndo || nodeStep.undo);
  if (complete.length === 0) return "the task of that name no longer has an undo";
  return complete.every(({ node }) => node.problem) ? complete[0]!.node.problem : undefined;
}

/** Most steps are compared with themselves, which needs no hashing. */
function hasSameSignature(graph: WorkflowGraph, step: Step, nodeGraph: WorkflowGraph, nodeStep: Step): boolean {
  return nodeStep === step || signature(nodeGraph, nodeStep) === signature(graph, step);
}
