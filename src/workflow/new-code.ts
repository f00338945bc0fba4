// Says what newly deployed code means for the loops of stored graphs. It is pure. Navigators ask it whether a loop or an
// iteration must move, and controller/coverage.ts asks it which runs a deploy strands.
//
// A loop normally moves between two iterations. But an iteration may still need a step that the new code lacks. It then
// continues in the new body, and takes along the results of the steps that have the same names there. That is a transfer.
import { memoize } from "../values/memoize.ts";
import { graphHash, needsCode, signature } from "./graph.ts";
import type { Step, StoredGraph, WorkflowGraph } from "./graph.ts";
import { mergeLoop, stepsInUse } from "./loop-merge.ts";
import { enclosingBlocks } from "./nesting.ts";
import { findBlockers, type Blockers } from "./transfer-blockers.ts";

/** `merged` is absent if the loop is up to date. */
export type LoopMove = { merged?: StoredGraph; refusal?: undefined } | { merged?: undefined; refusal: string };

/** How an iteration of an old body would continue in the loop's newest body. */
export interface Transfer {
  /** The old body's steps, at any depth, that the new code cannot run. */
  replaced: Set<number>;
  /** The steps directly in the old body that are such a step, or hold one. This leaves out `until`. */
  outdated: number[];
  /** By old step: the step of the new body that takes its result. */
  counterparts: Map<number, number>;
  blockers: Blockers;
}

/** The newest code of one workflow and version. It remembers its answers, since a navigator asks in every iteration. */
export class NewCode {
  readonly hash: string;
  readonly #code: WorkflowGraph;
  readonly #answers = new WeakMap<WorkflowGraph, Answers>();

  constructor({ hash, graph }: StoredGraph) {
    this.hash = hash;
    this.#code = graph;
  }

  moveOf(stored: WorkflowGraph, loop: number): LoopMove {
    return this.#answersFor(stored).move(loop);
  }

  /** Returns undefined if the loop cannot move, or if `body` is the loop's newest body. */
  transferOf(stored: WorkflowGraph, body: number): Transfer | undefined {
    return this.#answersFor(stored).transfer(body);
  }

  /** The transfer of the innermost iteration that would leave this step behind, if there is one. */
  transferAround(stored: WorkflowGraph, step: number): { body: number; transfer: Transfer } | undefined {
    for (const inner of [step, ...enclosingBlocks(stored.steps, step).toReversed()]) {
      const { body } = stored.steps[inner]!;
      const transfer = body === undefined ? undefined : this.transferOf(stored, body);
      if (transfer) return { body: body!, transfer };
    }
    return undefined;
  }

  #answersFor(stored: WorkflowGraph): Answers {
    let answers = this.#answers.get(stored);
    if (answers) return answers;
    const move = memoize((loop: number): LoopMove => {
      const result = mergeLoop(stored, loop, this.#code);
      if ("refusal" in result) return result;
      return result.graph === stored ? {} : { merged: { hash: graphHash(result.graph), graph: result.graph } };
    });
    const transfer = memoize((body: number): Transfer | undefined => {
      const loop = stored.steps[body]!.block!;
      if (!stored.steps[loop]!.loop || move(loop).refusal) return undefined;
      const graph = move(loop).merged?.graph ?? stored;
      const newest = graph.steps[loop]!.bodies!.at(-1)!;
      return newest === body ? undefined : planTransfer(graph, body, newest, (inner) => !move(inner).refusal);
    });
    this.#answers.set(stored, (answers = { move, transfer }));
    return answers;
  }
}

interface Answers {
  move: (loop: number) => LoopMove;
  transfer: (body: number) => Transfer | undefined;
}

/** `canMove` says whether a loop inside the old body can move by itself, so that it needs no transfer of this one. */
function planTransfer(graph: WorkflowGraph, from: number, to: number, canMove: (loop: number) => boolean): Transfer {
  const { steps } = graph;
  const newSteps = new Map(stepsInUse(graph, to).map((index) => [steps[index]!.name, index]));
  const bodies = new Set([from]);
  const oldSteps = [...steps.keys()].slice(from).filter((index) => {
    const isInside = bodies.has(steps[index]!.body!);
    if (isInside) for (const body of steps[index]!.bodies ?? []) bodies.add(body);
    return isInside;
  });
  const transfer: Omit<Transfer, "blockers"> = { replaced: new Set(), outdated: [], counterparts: new Map() };

  for (const index of oldSteps) {
    const old = steps[index]!;
    const place = newSteps.get(old.name);
    const other = place === undefined ? undefined : steps[place]!;
    const hasSamePlace =
      old.verb === "body"
        ? index === from || transfer.counterparts.has(old.block!)
        : transfer.counterparts.has(old.body!) && transfer.counterparts.get(old.body!) === other?.body;
    if (other && hasSamePlace && hasSameKind(old, other)) transfer.counterparts.set(index, place!);

    const isServed =
      other &&
      signature(graph, old) === signature(graph, other) &&
      old.message === other.message &&
      old.child?.graph === other.child?.graph;
    const path = [...enclosingBlocks(steps, index), index].filter((step) => step > from);
    const isLeftToInnerLoop = path.slice(0, -1).some((block) => steps[block]!.loop && canMove(block));
    if (!isServed && (needsCode(old) || old.child) && !isLeftToInnerLoop) {
      transfer.replaced.add(index);
      if (steps[path[0]!]!.role !== "until" && !transfer.outdated.includes(path[0]!)) transfer.outdated.push(path[0]!);
    }
  }
  return { ...transfer, blockers: findBlockers(graph, oldSteps, [...newSteps.values()], transfer.counterparts) };
}

function hasSameKind(a: Step, b: Step): boolean {
  return a.verb === b.verb && a.batch === b.batch && !a.list === !b.list && a.message === b.message;
}
