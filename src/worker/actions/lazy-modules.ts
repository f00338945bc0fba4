// Loads the code that runs commands and HTTP requests. Every file slows the start of each worker, so a worker loads
// these only for workflows that use them. It loads them before it is ready, so that no task pays for that time.
import type { WorkflowDefinition } from "../../workflow/definition.ts";
import type * as Command from "./command.ts";
import type * as Http from "./http.ts";

let command: Promise<typeof Command> | undefined;
let http: Promise<typeof Http> | undefined;

export const actionModules = {
  command: (): Promise<typeof Command> => (command ??= import("./command.ts")),
  http: (): Promise<typeof Http> => (http ??= import("./http.ts")),
};

export async function preloadActionModules(definitions: readonly WorkflowDefinition[]): Promise<void> {
  for (const { graph } of definitions) for (const { via } of graph.steps) if (via) await actionModules[via]();
}
