import { UNDEFINED, type Encoded } from "../../values/codec.ts";
import type { Code, Definition } from "../../workflow/definition.ts";
import { signature, undoSignature, type Step } from "../../workflow/graph.ts";
import { decodeJobBody, isAuxiliary } from "../../workflow/attempt.ts";
import { RunningAttempts } from "./running-attempts.ts";
import { writeStatus } from "../thread-status.ts";
import type { TaskEnd, ToNode, PrintedLine, TaskRequest } from "../protocol.ts";
import { reserveUpTo } from "../withdrawal.ts";

/** Brief tasks are reported together, after at most this long. */
const sliceMs = 1;
const sampleMs = { first: 5, most: 100 };
/** Brief tasks come by the thousand. If they turn out to wait, no more than this begin. */
const briefRunningMax = 64;

/** The inside of a slot: starts tasks in the order of their coming and reports on them. */
export class JobRunner {
  readonly #steps = new Map<string, { workflow: string; step: Step; code: Code }>();
  readonly #send: (news: ToNode, blobs: Encoded[]) => void;
  readonly #attempts: RunningAttempts<number>;
  readonly #waiting = new Map<number, [TaskRequest, Buffer]>();
  #ends: TaskEnd[] = [];
  #values: Encoded[] = [];
  #said: PrintedLine[] = [];
  readonly #traceFd: number;
  #reached = 0;
  #withdrawn = 0;
  #pumping = false;
  #flushing = false;
  #sampler: NodeJS.Timeout | undefined;
  /** The signatures of which a task has begun here. */
  readonly #known = new Set<string>();

  constructor(
    definitions: Definition[],
    filesDir: string,
    send: (news: ToNode, blobs: Encoded[]) => void,
    traceFd: number,
  ) {
    for (const { graph, code } of definitions) {
      graph.steps.forEach((step, index) => {
        const [own, found] = [signature(graph, step), { workflow: graph.name, step, code: code[index]! }];
        this.#steps.set(own, found).set(undoSignature(own), found);
      });
    }
    this.#send = send;
    this.#traceFd = traceFd;
    this.#attempts = new RunningAttempts({
      filesDir,
      trace: (trace) => writeStatus(traceFd, trace),
      log: (id, source, text, kept) => {
        this.#said.push([id, source, text, kept]);
        // At once: the task's next statement may block or crash.
        if (source === "log") this.#flush();
        else this.#flushSoon();
      },
      overdue: (id, outcome) => send({ type: "overdue", id, outcome }, []),
      ended: (id, { outcome, value, ms, taints }) =>
        this.#report({ id, outcome, ms, taints: taints || undefined }, value),
    });
  }

  accept(work: TaskRequest[], bodies: Buffer[]): void {
    work.forEach((order, index) => this.#waiting.set(order[0], [order, bodies[index]!]));
    if (!this.#pumping) void this.#pump();
  }

  recall(ids: number[], reason: string | undefined, undoWaitMs?: number): void {
    for (const id of ids) {
      if (this.#waiting.delete(id)) this.#report({ id, outcome: { kind: "returned" }, ms: 0 }, UNDEFINED);
      if (reason !== undefined) this.#attempts.stop(id, reason, undoWaitMs);
    }
  }

  print(source: "stdout" | "stderr", text: string): boolean {
    const taken = this.#attempts.print(source, text);
    if (taken) this.#flush();
    return taken;
  }

  blame(error: unknown): boolean {
    return this.#attempts.blame(error);
  }

  leave(): void {
    this.#attempts.leave();
  }

  async #pump(): Promise<void> {
    this.#pumping = true;
    let sliceEnd = performance.now() + sliceMs;
    for (const [id, [order, body]] of this.#waiting) {
      const brief = order[3];
      if (performance.now() > sliceEnd || (!brief && this.#ends.length > 0)) {
        // What has ended must not wait behind a task that may hold the thread for long, nor must a recall.
        this.#rest();
        await new Promise(setImmediate);
        sliceEnd = performance.now() + sliceMs;
      }
      if (!this.#waiting.delete(id)) continue;
      // Made before the task begins, so that it is not the task's. It resolves once no other promise can go on.
      const calm = new Promise((resolve) => queueMicrotask(() => process.nextTick(resolve)));
      this.#begin(order, body);
      await calm;
    }
    this.#pumping = false;
    this.#rest();
    if (!this.#sampler && this.#attempts.size > 0) this.#sampleAfter(sampleMs.most);
  }

  #begin([id, signature, part, brief]: TaskRequest, body: Buffer): void {
    if (id > this.#reached) {
      // Among thousands of brief tasks, one look serves for many.
      this.#reached = id + (brief ? this.#waiting.size >> 6 : 0);
      this.#withdrawn = reserveUpTo(this.#traceFd, this.#reached);
    }
    if (id <= this.#withdrawn) return this.#report({ id, outcome: { kind: "returned" }, ms: 0 }, UNDEFINED);
    const found = this.#steps.get(signature);
    // The file has changed since the node read it. Another slot or node may still have the task.
    if (!found)
      return this.#report({ id, outcome: { kind: "returned", delayMs: 1000, unknown: true }, ms: 0 }, UNDEFINED);
    if (brief && this.#attempts.briefCount >= briefRunningMax) {
      this.#attempts.meter.misjudged(signature);
      return this.#report({ id, outcome: { kind: "returned" }, ms: 0 }, UNDEFINED);
    }
    const { workflow, step, code } = found;
    const call = { step, code, part, ...decodeJobBody(body) };
    if (!this.#known.has(signature) && !isAuxiliary(call.spec)) {
      this.#known.add(signature);
      this.#sampleAfter(sampleMs.first);
    }
    this.#attempts.begin(id, { id, workflow, signature, brief, call });
  }

  #report(end: TaskEnd, value: Encoded): void {
    this.#ends.push(end);
    this.#values.push(value);
    this.#flushSoon();
  }

  #flushSoon(): void {
    if (this.#flushing) return;
    this.#flushing = true;
    setImmediate(() => {
      this.#flushing = false;
      this.#rest();
    });
  }

  /** No task is on the stack. */
  #rest(): void {
    this.#attempts.rest();
    this.#flush();
  }

  #flush(): void {
    const { meter } = this.#attempts;
    const usage = meter.take();
    if (this.#ends.length + this.#said.length + usage.length === 0) return;
    const [ends, said, values] = [this.#ends, this.#said, this.#values];
    [this.#ends, this.#said, this.#values] = [[], [], []];
    this.#send({ type: "progress", ends, said, usage, heldBytes: meter.heldBytes }, values);
  }

  /** Soon after a new kind of task begins, and then ever more seldom, for as long as any task runs. */
  #sampleAfter(delayMs: number): void {
    clearTimeout(this.#sampler);
    const dueAt = performance.now() + delayMs;
    this.#sampler = setTimeout(() => {
      this.#sampler = undefined;
      const now = performance.now();
      this.#attempts.sample(now, Math.max(0, now - dueAt));
      // With thousands of tasks or processes, a sample takes its time.
      const costMs = Math.min(performance.now() - now, 25);
      this.#rest();
      if (this.#attempts.size > 0) this.#sampleAfter(Math.max(Math.min(2 * delayMs, sampleMs.most), 20 * costMs));
    }, delayMs);
  }
}
