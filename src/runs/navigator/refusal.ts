// What a step does with a run once the store has refused the run's changes. node/splitter.ts chooses the action.
import { failRun } from "./halt.ts";
import type { Turn } from "./run.ts";

export interface Refusal {
  action: "fail" | "set aside";
  message: string;
}

/** Keeps the run from going forward. The navigator sets aside a run whose step throws. */
export function refuse(turn: Turn, { action, message }: Refusal): void {
  if (action === "set aside") throw new Error(message);
  failRun(turn, { task: "(engine)", attempt: 0, name: "StoreError", message });
}
