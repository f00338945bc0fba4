// Compares a stored graph with the code that some nodes have, and finds the steps that none of them can serve. It is
// pure. `flyball status` and the nodes compare with the live nodes, and `flyball check` with files that are not deployed yet.
import { hasLabels } from "../runs/dispatcher/lanes.ts";
import type { Gap } from "../store/stranded.ts";
import { groupBy } from "../values/group-by.ts";
import { signature, type Graph, type Step } from "../workflow/graph.ts";

/** A graph for which a node has the code. */
export interface Served {
  graph: Graph;
  /** The node's labels. A function stands for labels that are not known, and says whether the step can count on them. */
  labels: readonly string[] | ((own: Step, stored: Step) => boolean);
  /** Present if the node can run nothing. It names the node and the cause. */
  problem?: string;
}

/** The navigator does a plain sleep, signal or call by itself, and does not look at an input that has no schema. */
function needsCode({ verb, schema, when, fallback }: Step): boolean {
  return !["input", "sleep", "signal", "call"].includes(verb) || !!schema || !!when || !!fallback;
}

/** Why no node serves a step. `offered` is that step in the code of a node that lacks its labels, if any has the code. */
export function describeLack({ name, version }: Graph, { needs }: Step, offered: Step | undefined): string {
  if (offered) return `none that has its code has the labels ${offered.on!.join(", ")}`;
  const inputs = needs.length > 0 ? `with the inputs ${needs.map(([need]) => need).join(", ")}` : "with no inputs";
  return `none has a task of that name ${inputs} in "${name}"${version && `, version ${version}`}`;
}

export class Coverage {
  readonly #byName: Map<string, Served[]>;
  readonly #graphOf: (hash: string) => Promise<Graph>;
  readonly #gaps = new Map<string, Gap[]>();

  /** `graphOf` gives a stored graph by its hash. */
  constructor(served: readonly Served[], graphOf: (hash: string) => Promise<Graph>) {
    this.#byName = groupBy(served, ({ graph }) => graph.name);
    this.#graphOf = graphOf;
  }

  /** All that a run of the graph may need and that no node offers, with that of its children. */
  async gaps(hash: string): Promise<Gap[]> {
    if (!this.#gaps.has(hash)) this.#gaps.set(hash, await this.#find(await this.#graphOf(hash)));
    return this.#gaps.get(hash)!;
  }

  async #find(graph: Graph): Promise<Gap[]> {
    const offers = groupBy(
      (this.#byName.get(graph.name) ?? []).flatMap((node) => node.graph.steps.map((own) => ({ node, own }))),
      ({ own }) => own.name,
    );
    const gaps: Gap[] = [];
    for (const [index, step] of graph.steps.entries()) {
      const add = (kind: Gap["kind"], text: string | undefined): unknown =>
        text && gaps.push({ kind, step: index, parts: !!step.list, text });
      const named = offers.get(step.name) ?? [];
      const [ofTask, ofUndo] = [
        needsCode(step) && lackOf(graph, step, named, false),
        step.undo && lackOf(graph, step, named, true),
      ];
      add("task", ofTask ? `no node can serve "${step.name}": ${ofTask}` : undefined);
      add("undo", ofUndo ? `no node can serve the undo of "${step.name}": ${ofUndo}` : undefined);
      if (!step.child) continue;
      const ofChild = await this.gaps(step.child.graph);
      const within = (gap: Gap | undefined): string | undefined => gap && `in the child of "${step.name}": ${gap.text}`;
      add("child", within(ofChild[0]));
      // An undo on the call replaces the child's own undos.
      if (!step.undo) add("undo", within(ofChild.find(({ kind }) => kind === "undo")));
    }
    return gaps;
  }
}

/** `named` are the steps of that name in the nodes' code. */
function lackOf(graph: Graph, step: Step, named: { node: Served; own: Step }[], undo: boolean): string | undefined {
  const offers = named.filter(({ node, own }) => isSame(graph, step, node.graph, own));
  const labelled = offers.filter(({ node: { labels }, own }) =>
    typeof labels === "function" ? labels(own, step) : hasLabels(own, labels),
  );
  if (labelled.length === 0) return describeLack(graph, step, offers[0]?.own);
  const complete = labelled.filter(({ own }) => !undo || own.undo);
  if (complete.length === 0) return "the task of that name no longer has an undo";
  return complete.every(({ node }) => node.problem) ? complete[0]!.node.problem : undefined;
}

/** Most steps are compared with themselves, which needs no hashing. */
function isSame(graph: Graph, step: Step, ownGraph: Graph, own: Step): boolean {
  return own === step || signature(ownGraph, own) === signature(graph, step);
}
