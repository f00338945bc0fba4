import { InputError } from "../values/errors.ts";
import { expected } from "../values/units.ts";
import type { Ref, Shape } from "./graph.ts";

declare const valueType: unique symbol;

/** Stands for a value that exists only once the workflow runs. */
export interface Handle<T> {
  readonly [valueType]: T;
  /** A handle to a part of the value. */
  get<K extends keyof NonNullable<T> & (string | number)>(
    key: K,
  ): Handle<NonNullable<T>[K] | (T extends null | undefined ? undefined : never)>;
}

/** A handle, or an object or list of them. */
export type Handles = Handle<unknown> | { readonly [name: string]: Handles } | readonly Handles[];

/** The value that handles stand for. */
export type ValueOf<H> = H extends { readonly [valueType]: infer T }
  ? T
  : H extends object
    ? { -readonly [K in keyof H]: ValueOf<H[K]> }
    : undefined;

/** One for each workflow under construction; it tells whose a handle is. */
export type Owner = object;

class StepHandle {
  readonly #owner: Owner;
  readonly #name: string;
  readonly #ref: Ref;

  constructor(owner: Owner, name: string, ref: Ref) {
    this.#owner = owner;
    this.#name = name;
    this.#ref = ref;
  }

  static refOf(owner: Owner, value: unknown, what: string): Ref {
    if (!(value instanceof StepHandle))
      throw expected(what, "a handle, such as `input` or what `flow.task` returns", value);
    if (value.#owner !== owner) throw new InputError(`${what} is a handle of another workflow`);
    return value.#ref;
  }

  get(key: unknown): StepHandle {
    if (typeof key !== "string" && typeof key !== "number")
      throw expected("the key of a handle", "text or a number", key);
    return new StepHandle(this.#owner, `${this.#name}.${key}`, {
      step: this.#ref.step,
      path: [...this.#ref.path, key],
    });
  }

  #misused(): never {
    throw new InputError(
      `"${this.#name}" is a handle: it has no value while the graph is built. Name it in a task's needs and use it there`,
    );
  }

  [Symbol.toPrimitive](): never {
    this.#misused();
  }

  [Symbol.iterator](): never {
    this.#misused();
  }

  toString(): never {
    this.#misused();
  }

  toJSON(): never {
    this.#misused();
  }
}

export function makeHandle<T>(owner: Owner, name: string, step: number): Handle<T> {
  return new StepHandle(owner, name, { step, path: [] }) as unknown as Handle<T>;
}

export function isHandle(value: unknown): boolean {
  return value instanceof StepHandle;
}

export function refOf(owner: Owner, value: unknown, what: string): Ref {
  return StepHandle.refOf(owner, value, what);
}

export function shapeOf(owner: Owner, value: unknown, what: string): Shape {
  if (Array.isArray(value))
    return { list: value.map((element, index) => shapeOf(owner, element, `${what}[${index}]`)) };
  if (value === null || typeof value !== "object" || Object.getPrototypeOf(value) !== Object.prototype) {
    return { ref: refOf(owner, value, what) };
  }
  return { fields: Object.entries(value).map(([name, field]) => [name, shapeOf(owner, field, `${what}.${name}`)]) };
}
