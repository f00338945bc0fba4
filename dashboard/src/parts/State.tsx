import type { ReactNode } from "react";
import { count } from "../lib/format.ts";
import type { ApiNode, ApiRunState, ApiStreamSummary, ApiTaskState, ApiTaskSummary } from "../lib/schemas.ts";
import { Icon, type IconName } from "./Icon.tsx";

export type Tone = "good" | "bad" | "busy" | "held" | "next" | "plain";
type AnyState = ApiRunState | ApiTaskState | ApiStreamSummary["state"] | ApiNode["state"];

/** Each state has a shape as well as a colour. */
const looks: Record<AnyState, [Tone, IconName]> = {
  completed: ["good", "check"],
  done: ["good", "check"],
  up: ["good", "check"],
  running: ["busy", "play"],
  queued: ["next", "dots"],
  waiting: ["held", "clock"],
  draining: ["held", "clock"],
  cancelling: ["held", "stop"],
  fallback: ["held", "check"],
  "in-doubt": ["held", "question"],
  owed: ["bad", "question"],
  interrupted: ["held", "warning"],
  failing: ["bad", "warning"],
  unhealthy: ["bad", "warning"],
  silent: ["bad", "warning"],
  failed: ["bad", "cross"],
  cancelled: ["plain", "stop"],
  stopped: ["plain", "stop"],
  skipped: ["plain", "skip"],
  undone: ["plain", "back"],
  pending: ["plain", "ring"],
};

export const toneOf = (state: AnyState): Tone => looks[state][0];
export const wordFor = (state: AnyState): string => state.replace("-", " ");

export function StateIcon({ state }: { state: AnyState }): ReactNode {
  return (
    <span className={`state-icon ${toneOf(state)}`} role="img" aria-label={wordFor(state)}>
      <Icon name={looks[state][1]} />
    </span>
  );
}

export function Badge({ state }: { state: AnyState }): ReactNode {
  return (
    <span className={`badge ${toneOf(state)}`}>
      <Icon name={looks[state][1]} />
      {wordFor(state)}
    </span>
  );
}

type Parts = NonNullable<ApiTaskSummary["parts"]>;

const partOrder: ApiTaskState[] = [
  "done",
  "skipped",
  "fallback",
  "failed",
  "in-doubt",
  "stopped",
  "undone",
  "running",
  "waiting",
  "queued",
];

/** The states that a map has elements in. */
export function statesOf(parts: Parts): [ApiTaskState, number][] {
  return partOrder.flatMap((state) => (parts[state] ? [[state, parts[state]] as [ApiTaskState, number]] : []));
}

export function settledOf({ done = 0, skipped = 0, fallback = 0, total }: Parts): string {
  return `${count(done + skipped + fallback)} / ${count(total)}`;
}

export function Progress({ parts }: { parts: Parts }): ReactNode {
  return (
    <span className="progress" aria-hidden>
      {statesOf(parts).map(([state, amount]) => (
        <span key={state} className={toneOf(state)} style={{ width: `${(100 * amount) / (parts.total || 1)}%` }} />
      ))}
    </span>
  );
}
