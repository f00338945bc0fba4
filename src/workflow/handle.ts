// A handle is a placeholder for a step's value, which users get while their function builds the workflow's graph.
// builder.ts makes one for each step, and turns the handles that users pass back to it into the references that the
// graph stores. A `Ref` is a step and a path into its value.
import { InputError } from "../values/errors.ts";
import { badValue } from "../values/units.ts";
import type { Ref, RefTree } from "./graph.ts";

/** This key exists only for the compiler. It lets a `Handle` carry the type of its value. */
declare const valueType: unique symbol;

/** A placeholder for a value that exists only once the workflow runs. */
export interface Handle<T> {
  readonly [valueType]: T;
  /** A handle to one field or element of the value. */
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

/** The class behind every `Handle`. */
export class StepHandle {
  /** The builder of the workflow that the handle belongs to. */
  readonly #owner: object;
  readonly #name: string;
  readonly #ref: Ref;

  constructor(owner: object, name: string, ref: Ref) {
    this.#owner = owner;
    this.#name = name;
    this.#ref = ref;
  }

  /**
   * Checks that the value is a handle of this workflow, and returns its reference. `what` names the value in errors.
   */
  static refOf(this: void, owner: object, value: unknown, what: string): Ref {
    if (!(value instanceof StepHandle))
      throw badValue(what, "a handle, such as `input` or what `flow.task` returns", value);
    if (value.#owner !== owner) throw new InputError(`${what} is a handle of another workflow`);
    return value.#ref;
  }

  get(key: unknown): StepHandle {
    if (typeof key !== "string" && typeof key !== "number")
      throw badValue("the key of a handle", "text or a number", key);
    const { step, path } = this.#ref;
    return new StepHandle(this.#owner, `${this.#name}.${key}`, { step, path: [...path, key] });
  }

  // Using a handle as if it were its value is a common mistake, so each way of doing that throws a helpful error.
  static {
    function value(this: StepHandle): never {
      throw new InputError(
        `"${this.#name}" is a handle: it has no value while the graph is built. Name it in a task's needs and use it there`,
      );
    }
    for (const key of [Symbol.toPrimitive, Symbol.iterator, "toString", "toJSON"])
      Object.defineProperty(this.prototype, key, { value });
  }
}

export const { refOf } = StepHandle;

/** Turns a handle, or nested objects and lists of handles, into references of the same shape. */
export function refTreeOf(owner: object, value: unknown, what: string): RefTree {
  if (Array.isArray(value))
    return { list: value.map((element, index) => refTreeOf(owner, element, `${what}[${index}]`)) };
  if (value === null || typeof value !== "object" || Object.getPrototypeOf(value) !== Object.prototype) {
    return { ref: refOf(owner, value, what) };
  }
  return { fields: Object.entries(value).map(([name, field]) => [name, refTreeOf(owner, field, `${what}.${name}`)]) };
}
