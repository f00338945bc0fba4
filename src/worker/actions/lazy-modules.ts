// Loads the actions, which are the code that runs `command` and `http` tasks, for `Attempt`. Every file slows the start
// of a worker, so a worker loads an action only if a workflow uses it. child/main.ts loads them before the worker is
// ready, so that no task has to wait for them.
import type { WorkflowDefinition } from "../../workflow/definition.ts";
import type * as Command from "./command.ts";
import type * as Http from "./http.ts";

let command: Promise<typeof Command> | undefined;
let http: Promise<typeof Http> | undefined;

export const actionModules = {
  command: (): Promise<typeof Command> => (command ??= import("./command.ts")),
  http: (): Promise<typeof Http> => (http ??= import("./http.ts")),
};

/** A step's `via` names its action, and is absent for a plain function. */
export async function preloadActionModules(definitions: readonly WorkflowDefinition[]): Promise<void> {
  for (const { graph } of definitions) for (const { via } of graph.steps) if (via) await actionModules[via]();
}
