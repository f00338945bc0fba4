import type { StreamReport } from "../store/stream-report.ts";
import type { ItemEntry } from "./core/entry.ts";
import type { ReorderBuffer } from "./core/reorder-buffer.ts";
import type { Ownership } from "./ownership.ts";

export interface CommitterListener {
  report(): StreamReport;
  onCommit(entries: ItemEntry[], ms: number): void;
  onError(error: unknown): void;
}

/** With a backlog and no objective nobody waits for any one result, and fewer commits leave more to the tasks. */
const commitDelay = { ms: 150, shareOfAge: 0.25 };
const reportMs = 1000;

/** Stores whatever the ledger has, one commit at a time. */
export class Committer {
  readonly #buffer: ReorderBuffer;
  readonly #ownership: Ownership;
  readonly #listener: CommitterListener;
  readonly #signal: AbortSignal;
  #running: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;
  readonly #startedAt = performance.now();
  #sentAt = 0;
  #committedAt = 0;
  #reportedAt = 0;

  /** The signal aborts when it is no use waiting for a new lease. */
  constructor(buffer: ReorderBuffer, ownership: Ownership, listener: CommitterListener, signal: AbortSignal) {
    this.#buffer = buffer;
    this.#ownership = ownership;
    this.#listener = listener;
    this.#signal = signal;
  }

  get isIdle(): boolean {
    return !this.#running && !this.#buffer.hasChanges;
  }

  /** For how long the store has kept it waiting. */
  waitedMs(now: number): number {
    return this.#running ? now - this.#sentAt : 0;
  }

  commit(now: number, canDelay: boolean): void {
    const isReportDue = now - this.#reportedAt > reportMs;
    if (this.#running || (!isReportDue && !this.#buffer.hasChanges)) return;
    const delayMs = Math.min(commitDelay.ms, commitDelay.shareOfAge * (this.#committedAt - this.#startedAt));
    const remainingMs = canDelay ? this.#committedAt + delayMs - now : 0;
    if (remainingMs > 0) {
      this.#timer ??= setTimeout(() => {
        this.#timer = undefined;
        this.commit(performance.now(), false);
      }, remainingMs);
      return;
    }
    this.#timer = void clearTimeout(this.#timer);
    if (isReportDue) this.#reportedAt = now;
    this.#running = this.#send(isReportDue ? this.#listener.report() : undefined).catch((error: unknown) =>
      this.#listener.onError(error),
    );
  }

  /** Stores what is left. It is the last call. */
  async finish(): Promise<void> {
    clearTimeout(this.#timer);
    await this.#running;
    if (!this.#running && (this.#buffer.hasChanges || !this.#buffer.log.isEmpty)) await this.#send(undefined);
  }

  /** After a failure `#running` stays, so nothing more is sent. */
  async #send(report: StreamReport | undefined): Promise<void> {
    const pending = this.#buffer.prepareCommit(report);
    this.#sentAt = performance.now();
    await this.#ownership.commit(pending.draft, this.#signal);
    this.#committedAt = performance.now();
    this.#running = undefined;
    this.#buffer.applyCommit(pending);
    this.#listener.onCommit(pending.entries, this.#committedAt - this.#sentAt);
  }
}
