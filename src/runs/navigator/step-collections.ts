// A map and a set whose keys are the steps of one scope. A run makes new ones for each element and iteration, and with
// `Map` and `Set` the garbage collector took a third of the navigator's time. `first` is the scope's lowest step.

export class StepMap<T> {
  readonly #first: number;
  readonly #values: (T | undefined)[];

  /** `length` is how many steps to make room for at once. */
  constructor(first: number, length = 0) {
    this.#first = first;
    this.#values = new Array<T | undefined>(length);
  }

  get(step: number): T | undefined {
    return this.#values[step - this.#first];
  }

  set(step: number, value: T): void {
    this.#values[step - this.#first] = value;
  }

  values(): T[] {
    return this.#values.filter((value) => value !== undefined);
  }

  entries(): [step: number, value: T][] {
    const entries: [number, T][] = [];
    this.#values.forEach((value, offset) => entries.push([this.#first + offset, value!]));
    return entries;
  }
}

/** V8 stores an integer of this many bits with no allocation. */
const bitCount = 30;

export class StepSet {
  readonly #first: number;
  /** The first steps are bits, and only a large scope needs a `Set` for the others. */
  #bits = 0;
  #others: Set<number> | undefined;
  /** An iterator that is kept, because a new one would pass over all the entries that were deleted. */
  #cursor: Iterator<number, undefined> | undefined;

  constructor(first: number) {
    this.#first = first;
  }

  get isEmpty(): boolean {
    return this.#bits === 0 && !this.#others?.size;
  }

  add(step: number): void {
    if (step - this.#first < bitCount) this.#bits |= 1 << (step - this.#first);
    else (this.#others ??= new Set()).add(step);
  }

  /** Removes a step and returns it. The set must not be empty. */
  take(): number {
    const lowest = this.#bits & -this.#bits;
    this.#bits ^= lowest;
    if (lowest) return this.#first + 31 - Math.clz32(lowest);
    const step = (this.#cursor ??= this.#others!.values()).next().value!;
    this.#others!.delete(step);
    return step;
  }
}
