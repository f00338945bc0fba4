// An undo needs its task's result. When a task may have had its effect but has no result, as after a timeout, its undo is
// marked "owed". The mark is stored at once, and counts from the moment that the run fails or is cancelled.
import { inline } from "../../store/records.ts";
import { decode, encode } from "../../values/codec.ts";
import type { Clearance, Ticket } from "../../workflow/ticket.ts";
import { cellOf, move, type Run, type Turn } from "./run.ts";

export function isOwed(run: Run, step: number, part: number): boolean {
  return run.owed > 0 && step > 0 && cellOf(run, -step, part)?.state === "owed";
}

/** Called when a task leaves the queue without a result of its own. The mark keeps what `when` had answered. */
export function markIfUnsure(turn: Turn, step: number, part: number, { unsure, gate }: Ticket): void {
  if (unsure && !isOwed(turn.run, step, part)) move(turn, -step, part, "owed", { value: inline(encode(gate)) });
}

/** The task's outcome is known now, so its undo runs in the usual way if the run needs it. */
export function clearMark(turn: Turn, step: number, part: number): void {
  if (isOwed(turn.run, step, part)) move(turn, -step, part, "undone");
}

/** The fields of the ticket with which a marked task starts again. */
export function ticketOfMark(run: Run, step: number, part: number): Partial<Ticket> | undefined {
  if (!isOwed(run, step, part)) return undefined;
  const { value } = cellOf(run, -step, part)!;
  const gate = value && (decode(value) as Clearance | undefined);
  const forUndo = run.state === "failing" || run.state === "cancelling" || undefined;
  return { unsure: true, forUndo, ...(gate && { gate, mode: undefined }) };
}
