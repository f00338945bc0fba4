// A task that throws has told the engine that it failed. Some errors say less than that: when a connection breaks after
// a request was sent, the request may still have had its effect. `command` and `http` mark such errors here, and
// `outcomeOfError` in child/invoke.ts reads the mark.

const marked = new WeakSet<object>();

/** Marks an error after which the task may or may not have had its effect, and returns the error. */
export function withUnknownOutcome<E>(error: E): E {
  if (error !== null && typeof error === "object") marked.add(error);
  return error;
}

export function hasUnknownOutcome(error: unknown): boolean {
  return error !== null && typeof error === "object" && marked.has(error);
}
