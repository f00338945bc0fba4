import type { Failure } from "../../values/failure.ts";
import { formatDuration } from "../../values/units.ts";
import type { Step } from "../../workflow/graph.ts";
import { afterFailure, afterOverload, type Again } from "../../policy/retry.ts";
import type { Ending, Ticket } from "../../workflow/ticket.ts";
import type { Mishap } from "../letters.ts";

/** What follows an attempt that gave no result: another call after a pause, or the end. */
export type Sequel = { ticket: Ticket; delayMs: number } | { error: Failure };

type Setback = Extract<Ending, { kind: "gate" | "failed" | "overloaded" }>;

export function sequelOf(step: Step, ticket: Ticket, ending: Setback, now: number, salt: string): Sequel {
  const again = ({ counters, delayMs }: Again): Sequel => ({
    ticket: { ...ticket, ...counters, attempt: ticket.attempt + 1 },
    delayMs,
  });
  if (ending.kind === "gate")
    return { ticket: { ...ticket, mode: undefined, gate: { key: ending.key, cost: ending.cost } }, delayMs: 0 };
  if (ending.kind === "overloaded") {
    const next = afterOverload(ticket, ending, now, salt);
    return "counters" in next ? again(next) : sequelOf(step, ticket, { kind: "failed", error: next }, now, salt);
  }
  const { error, final } = ending;
  if (ticket.mode === "fallback" || ticket.mode === "check") return { error };
  const retry = !final && afterFailure(step.retries, ticket, salt);
  if (retry) return again(retry);
  return step.fallback ? { ticket: { ...ticket, mode: "fallback", error }, delayMs: 0 } : { error };
}

/** For the log. */
export function describeSetback({ kind, error }: Exclude<Setback, { kind: "gate" }>, sequel: Sequel): string {
  const happened = `${kind}: ${error.name}: ${error.message}`;
  if ("error" in sequel || sequel.ticket.mode === "fallback") return happened;
  return `${happened}; trying again${sequel.delayMs > 0 ? ` in ${formatDuration(sequel.delayMs)}` : ""}`;
}

/** How a task goes on whose last attempt took an earlier processor down. */
export function sequelOfMishap(step: Step, ticket: Ticket, mishap: Mishap, salt: string): Sequel {
  const { count, error, final, hopeless } = mishap;
  if (hopeless) return { error };
  const last = { ...ticket, attempt: Math.max(1, ticket.attempt - 1), failures: count - 1 };
  return sequelOf(step, last, { kind: "failed", error, final: final || undefined }, 0, salt);
}
