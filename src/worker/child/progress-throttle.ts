// Limits how often one attempt's progress goes to the node, since a task may call `ctx.progress` for every row that it
// handles. It is a token bucket: a few calls in quick succession all go at once, because the task may block its thread
// after the last of them. job-runner.ts makes one for each attempt that reports progress.
import type { TaskProgress } from "../../values/progress.ts";

/** A shorter gap or a larger burst keeps the progress fresher, but costs the task more writes to its pipe. */
const gapMs = 100;
const burst = 8;

export class ProgressThrottle {
  readonly #send: (progress: TaskProgress) => void;
  /** The time at which the bucket is full again. */
  #fullAt = 0;
  #unsent: TaskProgress | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(send: (progress: TaskProgress) => void) {
    this.#send = send;
  }

  set(progress: TaskProgress): void {
    this.#unsent = progress;
    if (this.#fullAt - performance.now() < burst * gapMs) this.#flush();
    else this.#timer ??= setTimeout(() => this.#flush(), gapMs);
  }

  /** Called when the attempt ends, after which its progress is of no use. */
  cancel(): void {
    this.#timer = void clearTimeout(this.#timer);
  }

  #flush(): void {
    this.cancel();
    this.#fullAt = Math.max(this.#fullAt, performance.now()) + gapMs;
    this.#send(this.#unsent!);
  }
}
