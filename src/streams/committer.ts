import type { StreamReport } from "../store/stream-report.ts";
import type { Entry } from "./entry.ts";
import type { Ledger } from "./ledger.ts";
import type { Ownership } from "./ownership.ts";

export interface CommitterHost {
  report(): StreamReport;
  committed(entries: Entry[], ms: number): void;
  fail(error: unknown): void;
}

/** With a backlog and no objective nobody waits for any one result, and fewer commits leave more to the tasks. */
const leisure = { ms: 150, shareOfAge: 0.25 };
const reportMs = 1000;

/** Stores whatever the ledger has, one commit at a time. */
export class Committer {
  readonly #ledger: Ledger;
  readonly #ownership: Ownership;
  readonly #host: CommitterHost;
  readonly #signal: AbortSignal;
  #running: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;
  readonly #startedAt = performance.now();
  #sentAt = 0;
  #committedAt = 0;
  #reportedAt = 0;

  /** The signal aborts when it is no use waiting for a new lease. */
  constructor(ledger: Ledger, ownership: Ownership, host: CommitterHost, signal: AbortSignal) {
    this.#ledger = ledger;
    this.#ownership = ownership;
    this.#host = host;
    this.#signal = signal;
  }

  get idle(): boolean {
    return !this.#running && !this.#ledger.hasNews;
  }

  /** For how long the store has kept it waiting. */
  waitedMs(now: number): number {
    return this.#running ? now - this.#sentAt : 0;
  }

  commit(now: number, atLeisure: boolean): void {
    const reportDue = now - this.#reportedAt > reportMs;
    if (this.#running || (!reportDue && !this.#ledger.hasNews)) return;
    const leisureMs = Math.min(leisure.ms, leisure.shareOfAge * (this.#committedAt - this.#startedAt));
    const restMs = atLeisure ? this.#committedAt + leisureMs - now : 0;
    if (restMs > 0) {
      this.#timer ??= setTimeout(() => {
        this.#timer = undefined;
        this.commit(performance.now(), false);
      }, restMs);
      return;
    }
    this.#timer = void clearTimeout(this.#timer);
    if (reportDue) this.#reportedAt = now;
    this.#running = this.#send(reportDue ? this.#host.report() : undefined).catch((error: unknown) =>
      this.#host.fail(error),
    );
  }

  /** Stores what is left. It is the last call. */
  async finish(): Promise<void> {
    clearTimeout(this.#timer);
    await this.#running;
    if (!this.#running && (this.#ledger.hasNews || !this.#ledger.log.empty)) await this.#send(undefined);
  }

  /** After a failure `#running` stays, so nothing more is sent. */
  async #send(report: StreamReport | undefined): Promise<void> {
    const posting = this.#ledger.draft(report);
    this.#sentAt = performance.now();
    await this.#ownership.commit(posting.draft, this.#signal);
    this.#committedAt = performance.now();
    this.#running = undefined;
    this.#ledger.posted(posting);
    this.#host.committed(posting.entries, this.#committedAt - this.#sentAt);
  }
}
