// The states of a run that users see, for `flyball status --state` and the API's schemas. This file imports nothing,
// because the dashboard's types depend on it.

/** The store also has "retrying", which is shown as "running". */
export const runStates = ["running", "in-doubt", "failing", "cancelling", "completed", "failed", "cancelled"] as const;
