// A processor's side of the cache. It asks the stream's owner about each key that a look-up has computed, and hands it
// the results to store. processor.ts calls it, and streams/stream-cache.ts answers.
import { UNDEFINED, type Encoded } from "../../values/codec.ts";
import type { AttemptOutcome } from "../../workflow/attempt.ts";
import type { CacheReport, CacheSpec } from "../../workflow/cache.ts";
import type { Step, WorkflowGraph } from "../../workflow/graph.ts";
import { temporaryFlowOf, temporarySetsIn, type TemporaryFlow } from "../../workflow/temporary.ts";
import type { Outbox } from "../transport/outbox.ts";
import type { CacheAnswer, ToOwner } from "../transport/protocol.ts";
import { labelOf } from "./scope.ts";
import { addSets } from "./scope-files.ts";
import type { ProcessorTask } from "./state.ts";

export interface CacheClientListener {
  /** The task is ready for an attempt with the mode "reuse". */
  onReady(task: ProcessorTask): void;
  onOutcome(task: ProcessorTask, outcome: AttemptOutcome, value: Encoded): void;
}

/** Another stream or a run may delete the same temporary files just after they were made again, but hardly so often. */
const restartsMax = 10;

export class CacheClient {
  readonly #outbox: Outbox<ToOwner>;
  readonly #steps: Step[];
  readonly #temporary: TemporaryFlow | undefined;
  readonly #listener: CacheClientListener;
  /** The look-ups that the owner has not answered, by their ids. */
  readonly #asking = new Map<number, ProcessorTask>();
  /** The id of each task's last look-up, until the owner is told how the task has ended. */
  readonly #ids = new Map<ProcessorTask, number>();
  #lastId = 0;

  constructor(outbox: Outbox<ToOwner>, graph: WorkflowGraph, listener: CacheClientListener) {
    this.#outbox = outbox;
    this.#steps = graph.steps;
    this.#temporary = temporaryFlowOf(graph);
    this.#listener = listener;
  }

  /** An item that has restarted makes its temporary files again, since their absence may be why it restarted. */
  firstSpec({ group: { item, planned } }: ProcessorTask): CacheSpec {
    return { neededPaths: this.#temporary && (item.history ? [[]] : this.#temporary.neededPaths[planned.step]) };
  }

  /** Asks the owner to start the task's item again. Returns false if that has not helped before. */
  restartItem({ group: { item } }: ProcessorTask): boolean {
    const mayRestart = (item.history?.restarts ?? 0) < restartsMax;
    if (mayRestart) this.#outbox.add(["needs-files", item.number]);
    return mayRestart;
  }

  /** Returns whether the attempt's end is only a stage of a look-up, whose outcome the listener gets later. */
  takeEnd(task: ProcessorTask, outcome: AttemptOutcome, value: Encoded): boolean {
    const { group, part, spec } = task;
    if (outcome.kind === "key") {
      const id = ++this.#lastId;
      this.#asking.set(id, task);
      this.#ids.set(task, id);
      const label = labelOf(this.#steps, group, part);
      this.#outbox.add(["cache-find", id, group.item.number, group.planned.step, label, outcome, spec!.cache ?? {}]);
    } else if (spec!.mode === "reuse") {
      task.args = task.args.slice(0, -1);
      task.spec = { ...spec!, mode: "lookup" };
      this.#outbox.add(["cache-reused", this.#ids.get(task)!, outcome], value);
    } else {
      this.end(task, outcome, value);
      return false;
    }
    task.state = "asking";
    return true;
  }

  receive(message: CacheAnswer, value: Encoded): void {
    const task = this.#asking.get(message[1]);
    if (!task) return;
    if (message[0] === "cache-reuse") {
      task.args = [...task.args, value];
      task.spec = { ...task.spec!, mode: "reuse", cache: message[2] };
      return this.#listener.onReady(task);
    }
    this.#asking.delete(message[1]);
    if (message[2].kind !== "miss") this.#ids.delete(task);
    if (message[2].kind === "done") this.#recordResult(task, message[2].cache!, value);
    this.#listener.onOutcome(task, message[2], value);
  }

  /** An item that has restarted keeps its temporary files until its commit, so that it cannot lack them again. */
  #recordResult({ group }: ProcessorTask, { isReused }: CacheReport, value: Encoded): void {
    if (isReused) group.hasCacheHit = true;
    if (this.#temporary && !group.item.history) addSets(group.scope, temporarySetsIn(value));
  }

  /** Tells the owner that the task has a result or needs its look-up no longer, which ends any claim. */
  end(task: ProcessorTask, outcome?: AttemptOutcome, value = UNDEFINED): void {
    const id = this.#ids.get(task);
    if (id === undefined) return;
    this.#ids.delete(task);
    this.#asking.delete(id);
    const report = outcome?.kind === "done" ? outcome.cache : undefined;
    this.#outbox.add(["cache-end", id, report ?? null], report && value);
    if (report) this.#recordResult(task, report, value);
  }
}
