// Lets a caller's AbortSignal end a wait.

/** One signal may be given to thousands of calls. They share one listener, so Node sees no leak and removal is quick. */
const callbacksBySignal = new WeakMap<AbortSignal, Set<() => void>>();

function callAll(this: AbortSignal): void {
  for (const callback of callbacksBySignal.get(this)!) callback();
}

/** Returns a function that removes the callback. */
export function onAbort(signal: AbortSignal, callback: () => void): () => void {
  const callbacks = callbacksBySignal.get(signal) ?? new Set();
  if (callbacks.size === 0) signal.addEventListener("abort", callAll);
  callbacksBySignal.set(signal, callbacks.add(callback));
  return () => {
    if (callbacks.delete(callback) && callbacks.size === 0) signal.removeEventListener("abort", callAll);
  };
}

/** Calls `work`, and rejects with the signal's reason as soon as that aborts. The work itself is not stopped. */
export function untilAborted<T>(signal: AbortSignal | undefined, work: () => Promise<T>): Promise<T> {
  if (!signal) return work();
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const result = work();
    const remove = onAbort(signal, () => (remove(), reject(signal.reason)));
    result.finally(remove).then(resolve, reject);
  });
}
