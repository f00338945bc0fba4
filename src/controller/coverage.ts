// Compares a stored graph with the code that some nodes have, and finds the steps that none of them can serve. It is
// pure. `flyball status` and the nodes compare with the live nodes, and `flyball check` with files that are not
// deployed yet.
import type { CoverageGap } from "../store/stranded.ts";
import { groupBy } from "../values/group-by.ts";
import { memoize } from "../values/memoize.ts";
import { hasLabels, signature, type WorkflowGraph, type Step } from "../workflow/graph.ts";

/** A graph for which a node has the code. */
export interface ServedGraph {
  graph: WorkflowGraph;
  /**
   * The node's labels. A function stands for labels that are not known, and says whether the step can count on them.
   */
  labels: readonly string[] | ((nodeStep: Step, stored: Step) => boolean);
  /** Present if the node can run nothing. The text names the node and the cause. */
  problem?: string;
}

/** The navigator does a plain sleep, signal or call by itself, and does not look at an input that has no schema. */
function needsCode({ verb, schema, when, fallback }: Step): boolean {
  return !["input", "sleep", "signal", "call"].includes(verb) || !!schema || !!when || !!fallback;
}

/**
 * Explains why no node serves a step. `offered` is the step in the code of a node that has the code but not the labels.
 */
export function describeGap({ name, version }: WorkflowGraph, { needs }: Step, offered: Step | undefined): string {
  if (offered) return `none that has its code has the labels ${offered.on!.join(", ")}`;
  const inputs = needs.length > 0 ? `with the inputs ${needs.map(([need]) => need).join(", ")}` : "with no inputs";
  return `none has a task of that name ${inputs} in "${name}"${version && `, version ${version}`}`;
}

export class Coverage {
  readonly #byName: Map<string, ServedGraph[]>;
  readonly #graphOf: (hash: string) => Promise<WorkflowGraph>;

  /** `graphOf` gives a stored graph by its hash. */
  constructor(served: readonly ServedGraph[], graphOf: (hash: string) => Promise<WorkflowGraph>) {
    this.#byName = groupBy(served, ({ graph }) => graph.name);
    this.#graphOf = graphOf;
  }

  /** Finds the steps of a stored graph, and of its child workflows, that no node can serve. */
  readonly gaps = memoize((hash: string) => this.#findGaps(hash));

  async #findGaps(hash: string): Promise<CoverageGap[]> {
    const graph = await this.#graphOf(hash);
    const nodes = this.#byName.get(graph.name) ?? [];
    const allOffers = nodes.flatMap((node) => node.graph.steps.map((nodeStep) => ({ node, nodeStep })));
    const offers = groupBy(allOffers, ({ nodeStep }) => nodeStep.name);
    const gaps: CoverageGap[] = [];
    for (const [index, step] of graph.steps.entries()) {
      const add = (kind: CoverageGap["kind"], prefix: string, cause: string | undefined): unknown =>
        cause && gaps.push({ kind, step: index, hasParts: !!step.list, text: `${prefix} "${step.name}": ${cause}` });
      const sameName = offers.get(step.name) ?? [];
      if (needsCode(step)) add("task", "no node can serve", findGap(graph, step, sameName, false));
      if (step.undo) add("undo", "no node can serve the undo of", findGap(graph, step, sameName, true));
      if (!step.child) continue;
      const childGaps = await this.gaps(step.child.graph);
      add("child", "in the child of", childGaps[0]?.text);
      // An undo on the call replaces the child's own undos.
      if (!step.undo) add("undo", "in the child of", childGaps.find(({ kind }) => kind === "undo")?.text);
    }
    return gaps;
  }
}

/** A step as some node's code has it. */
type OfferedStep = { node: ServedGraph; nodeStep: Step };

/** Explains why none of the nodes' steps with the same name can stand for `step`. Returns undefined if one can. */
function findGap(graph: WorkflowGraph, step: Step, sameName: OfferedStep[], forUndo: boolean): string | undefined {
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
