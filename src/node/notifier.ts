/** Wakes one sleeper. A ring while nobody sleeps is kept for the next. */
export class Notifier {
  #isPending = false;
  #wake: (() => void) | undefined;

  notify(): void {
    this.#isPending = true;
    this.#wake?.();
  }

  /** Says whether it was rung. */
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
