// Lets a loop sleep until it is notified or a timeout passes. The loops of a node, a client and the server use it.

/** A notifier has one waiter at a time. A notification that comes while nobody waits is kept for the next wait. */
export class Notifier {
  #isPending = false;
  #wake: (() => void) | undefined;

  notify(): void {
    this.#isPending = true;
    this.#wake?.();
  }

  /** Returns true if it was notified, and false if the time ran out. */
  async wait(timeoutMs: number): Promise<boolean> {
    if (!this.#isPending) {
      let timer: NodeJS.Timeout | undefined;
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
        timer = setTimeout(resolve, timeoutMs);
      });
      clearTimeout(timer);
      this.#wake = undefined;
    }
    const wasNotified = this.#isPending;
    this.#isPending = false;
    return wasNotified;
  }
}
