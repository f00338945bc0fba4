// Tells a test's `observe` what happens in a `testRun`. test-runner.ts calls it.
import type { CachedRun } from "../runs/navigator/cached-run.ts";
import type { TaskRecord } from "../store/records.ts";
import { addressLabel, type TaskAddress } from "../workflow/address.ts";
import { eventLabel } from "../workflow/events.ts";
import { INPUT, type Step } from "../workflow/graph.ts";
import type { TestEvent, TestOptions } from "./options.ts";

type EventContent = { name: string; value: unknown } | { retracted: true };

export class Reporter {
  readonly #observe: TestOptions["observe"];
  readonly #elapsedMs: () => number;
  /** The id of each run's last emitted event. */
  readonly #lastEventIds = new Map<CachedRun, number>();

  constructor(observe: TestOptions["observe"], elapsedMs: () => number) {
    this.#observe = observe;
    this.#elapsedMs = elapsedMs;
  }

  report(run: CachedRun, address: TaskAddress, fields: Omit<TestEvent, "atMs" | "runId" | "task" | "undo">): void {
    this.#observe?.({
      atMs: this.#elapsedMs(),
      runId: run.id,
      task: addressLabel(run.compiled.graph, address),
      undo: address.kind === "undo",
      ...fields,
    });
  }

  reportEmitted(run: CachedRun, address: TaskAddress, attempt: number, content: EventContent): void {
    const id = (this.#lastEventIds.get(run) ?? 0) + 1;
    this.#lastEventIds.set(run, id);
    const task = eventLabel(addressLabel(run.compiled.graph, address), address.kind === "undo");
    this.report(run, address, { emitted: { id, ...content, task, attempt } });
  }

  reportState(run: CachedRun, address: TaskAddress, { state, error }: TaskRecord): void {
    // An owed undo becomes "undone" when its task gives a result after all, which is not worth reporting.
    if ((address.kind === "undo" && state === "undone") || !isShown(run.stepOf(address.step), address)) return;
    const noRetry = error?.noRetry;
    this.report(run, address, { state, ...(noRetry && { noRetry }) });
  }
}

/** Whether the address is that of a step that the user wrote, or of an element of one. */
function isShown({ verb, role, list }: Step, { step, kind, part }: TaskAddress): boolean {
  if (role === "onFailure") return true;
  // A "given" row is not a task. It holds an input or a signal's value as it was sent, before its schema's check.
  if (step === INPUT || kind === "given" || verb === "body" || role) return false;
  // The parts of a branch or a race say how its bodies have ended, and have no labels of their own.
  return part === undefined || !!list;
}
