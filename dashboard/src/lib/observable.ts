// A value that lives outside React and that components can subscribe to. The token, the URL, the theme and the clock
// are kept in these.
import { useSyncExternalStore } from "react";

export class Observable<T> {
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

export function useObservable<T>(observable: Observable<T>): T {
  return useSyncExternalStore(observable.subscribe, observable.get);
}

/** A value in local storage, which survives a reload and is shared with this server's other tabs. */
export function storedObservable(name: string): Observable<string | null> {
  const key = `flyball.${name}`;
  const observable = new Observable(localStorage.getItem(key));
  observable.subscribe(() => {
    const value = observable.get();
    if (value === null) localStorage.removeItem(key);
    else localStorage.setItem(key, value);
  });
  addEventListener("storage", () => observable.set(localStorage.getItem(key)));
  return observable;
}
