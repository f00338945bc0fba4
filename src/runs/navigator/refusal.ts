// What a step does with a run once the store has refused the run's changes. node/splitter.ts chooses the action.
import { failRun } from "./run-state.ts";
import type { RunContext } from "./cached-run.ts";

export interface RefusalEvent {
  action: "fail" | "quarantine";
  message: string;
}

/** Keeps the run from going forward. The navigator sets aside a run whose step throws. */
export function applyRefusal(ctx: RunContext, { action, message }: RefusalEvent): void {
  if (action === "quarantine") throw new Error(message);
  failRun(ctx, { task: "(engine)", attempt: 0, name: "StoreError", message });
}
