// Marks the errors after which a task may have had its effect. For example, if a connection breaks after a request was
// sent, the server may still have acted. The `command` and `http` actions mark such errors, and so does the code that
// encodes a task's result. `outcomeOfError` in child/invoke.ts reads the mark.

const marked = new WeakSet<object>();

/** Marks an error after which the task may or may not have had its effect, and returns the error. */
export function withUnknownOutcome<E>(error: E): E {
  if (error !== null && typeof error === "object") marked.add(error);
  return error;
}

export function hasUnknownOutcome(error: unknown): boolean {
  return error !== null && typeof error === "object" && marked.has(error);
}
