// Stores the messages that one engine sends to a run one after another. They then keep the order of the calls, even if
// the caller does not wait for each. The store takes one message for a run at a time anyway.

export class SendQueue {
  /** By the run's id: a promise that resolves when the last send so far has succeeded or failed. */
  readonly #tails = new Map<string, Promise<void>>();

  add<T>(runId: string, send: () => Promise<T>): Promise<T> {
    const sent = (this.#tails.get(runId) ?? Promise.resolve()).then(send);
    const forget = (): void => void (this.#tails.get(runId) === tail && this.#tails.delete(runId));
    const tail = sent.then(forget, forget);
    this.#tails.set(runId, tail);
    return sent;
  }

  async waitForPending(): Promise<void> {
    await Promise.all(this.#tails.values());
  }
}
