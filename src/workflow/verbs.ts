// The kinds of step. Most are the name of the method of `flow` that adds such a step. A "body" step is the first step
// of a block's nested graph, as "input" is of the workflow's. Its value is the element, or the loop's state.
//
// This file imports nothing, so that the dashboard can use it.
export const verbs = [
  ...["input", "task", "map", "call", "sleep", "signal", "scan", "receive", "filter", "window"],
  ...["each", "loop", "branch", "race", "body"],
] as const;
export type Verb = (typeof verbs)[number];

/** Whether only streams support the verb. */
export function isStreamVerb(verb: Verb): boolean {
  return verb === "scan" || verb === "filter" || verb === "window";
}

/** Whether a step's work is to call a function that the user gave. */
export function callsFunction(verb: Verb): boolean {
  return verb === "task" || verb === "map" || isStreamVerb(verb);
}
