// Makes the calls that share a key, such as the messages that one engine sends to a run, one after another. They then
// keep the order in which they were made, even if the caller does not wait for each.

export class SendQueue {
  /** By key: a promise that resolves when the last send so far has succeeded or failed. */
  readonly #tails = new Map<string, Promise<void>>();

  add<T>(key: string, send: () => Promise<T>): Promise<T> {
    const sent = (this.#tails.get(key) ?? Promise.resolve()).then(send);
    const forget = (): void => void (this.#tails.get(key) === tail && this.#tails.delete(key));
    const tail = sent.then(forget, forget);
    this.#tails.set(key, tail);
    return sent;
  }

  async waitForPending(): Promise<void> {
    await Promise.all(this.#tails.values());
  }
}
