/** A first-in, first-out queue. `Array.shift` takes too long once an array is large. */
export class Fifo<T> {
  #items: T[] = [];
  #head = 0;

  get size(): number {
    return this.#items.length - this.#head;
  }

  get first(): T | undefined {
    return this.size > 0 ? this.#items[this.#head] : undefined;
  }

  push(item: T): void {
    this.#items.push(item);
  }

  /** The queue must not be empty. */
  shift(): T {
    const item = this.#items[this.#head++]!;
    if (this.#head >= 1024 && this.#head >= this.size) {
      this.#items = this.#items.slice(this.#head);
      this.#head = 0;
    }
    return item;
  }
}
