// Builds the context, which is the `ctx` argument that a task receives. `Attempt` makes one for each call of a user's
// function. Most tasks use none of its fields, so each field is computed when it is read.
import { format } from "node:util";
import type { Context } from "../../workflow/flow.ts";

/** The parts of an attempt that its context uses. */
export interface ContextSource {
  /** Reading this tells the attempt that the task may react to an abort. */
  readonly signal: AbortSignal;
  /** The same signal, without telling the attempt. */
  readonly untrackedSignal: AbortSignal;
  readonly idempotencyKey: string;
  /**
   * Creates the folder for the task's files (`ctx.dir`), and returns its path. `isRequested` is false if the task has
   * only copied its context, and so may not need the folder.
   */
  openFolder(isRequested: boolean): string;
  write(source: "log", text: string): void;
  emit(name: unknown, value: unknown): void;
  progress(fraction: unknown, note: unknown): void;
  now(): Date;
}

/**
 * The context is a proxy, because `{ ...ctx }` copies only own properties, and defining own getters would cost more
 * than a small task does. The proxy also notices when it is copied. That matters because a copy reads every field,
 * including those that the task never uses.
 */
export function createContext(source: ContextSource, runId: string, attempt: number): Context {
  const fields = {
    runId,
    attempt,
    signal: lazy,
    idempotencyKey: lazy,
    dir: lazy,
    log: lazy,
    emit: lazy,
    progress: lazy,
    now: lazy,
  };
  return new Proxy(fields, new ContextHandler(source)) as unknown as Context;
}

const lazy = Symbol("computed when read");

type ContextFields = Record<string | symbol, unknown>;

class ContextHandler implements ProxyHandler<ContextFields> {
  readonly #source: ContextSource;
  #wasCopied = false;

  constructor(source: ContextSource) {
    this.#source = source;
  }

  ownKeys(fields: ContextFields): (string | symbol)[] {
    this.#wasCopied = true;
    return Reflect.ownKeys(fields);
  }

  getOwnPropertyDescriptor(fields: ContextFields, key: string | symbol): PropertyDescriptor | undefined {
    if (fields[key] !== lazy) return Reflect.getOwnPropertyDescriptor(fields, key);
    return { get: () => this.get(fields, key), enumerable: true, configurable: true };
  }

  /** `Object.freeze` fixes the values of the fields, so they must be computed first. */
  preventExtensions(fields: ContextFields): boolean {
    for (const key of this.ownKeys(fields)) fields[key] = this.get(fields, key);
    return Reflect.preventExtensions(fields);
  }

  get(fields: ContextFields, key: string | symbol): unknown {
    if (fields[key] !== lazy) return fields[key];
    const source = this.#source;
    if (key === "signal") return this.#wasCopied ? signalTrackedOnUse(source) : source.signal;
    if (key === "dir") return source.openFolder(!this.#wasCopied);
    if (key === "log") return (...parts: unknown[]) => source.write("log", `${format(...parts)}\n`);
    if (key === "emit" || key === "progress" || key === "now") return source[key].bind(source);
    return source.idempotencyKey;
  }
}

/**
 * Returns the attempt's signal, which counts as read only once the task uses it. If a task has read its signal, a
 * result that it returns after an abort may be incomplete, and is dropped. Merely copying the context must not cause
 * that.
 */
function signalTrackedOnUse(source: ContextSource): AbortSignal {
  const signal = source.untrackedSignal;
  for (const key of ["aborted", "reason", "throwIfAborted", "addEventListener"]) {
    const get = (): unknown => Reflect.get(AbortSignal.prototype, key, source.signal);
    Object.defineProperty(signal, key, { get, configurable: true });
  }
  return signal;
}
