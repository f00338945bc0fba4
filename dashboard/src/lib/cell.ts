import { useSyncExternalStore } from "react";

/** A value that lives outside React, and that components can follow. */
export class Cell<T> {
  #value: T;
  readonly #listeners = new Set<() => void>();

  constructor(value: T) {
    this.#value = value;
  }

  readonly get = (): T => this.#value;

  set(value: T): void {
    if (value === this.#value) return;
    this.#value = value;
    for (const listener of this.#listeners) listener();
  }

  readonly subscribe = (listener: () => void): (() => void) => {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  };
}

export function useCell<T>(cell: Cell<T>): T {
  return useSyncExternalStore(cell.subscribe, cell.get);
}

/** A cell that outlasts the page and is shared with this server's other tabs. */
export function storedCell(name: string): Cell<string | null> {
  const key = `flyball.${name}`;
  const cell = new Cell(localStorage.getItem(key));
  cell.subscribe(() => {
    const value = cell.get();
    if (value === null) localStorage.removeItem(key);
    else localStorage.setItem(key, value);
  });
  addEventListener("storage", () => cell.set(localStorage.getItem(key)));
  return cell;
}
