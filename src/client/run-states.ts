// The states of a run that users see, for `flyball status --state` and the API's schemas. This file imports nothing,
// because the dashboard's types depend on it.

/**
 * A "failing" or "cancelling" run is stopping its tasks and running its undos. The store also has the state "retrying",
 * which is shown as "running".
 */
export const runStates = ["running", "in-doubt", "failing", "cancelling", "completed", "failed", "cancelled"] as const;
