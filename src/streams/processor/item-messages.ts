// Passes the owner's messages about items and plans to a processor's task tracker. The real processor (processor.ts) and
// the simulated one both call it, after they have handled the other kinds of message.
import type { ToProcessor } from "../transport/protocol.ts";
import type { TaskTracker } from "./task-tracker.ts";

export function passToTracker(tracker: TaskTracker, message: ToProcessor, blob: Buffer): void {
  switch (message[0]) {
    case "admit":
      return tracker.admit(message[1], message[2], message[3], message[4] ?? undefined, blob, message[5]);
    case "value":
      return tracker.receive(message[1], message[2], blob);
    case "no-value":
      return tracker.receive(message[1], message[2], null, message[3] && "skipped");
    case "closing":
    case "guest":
    case "turn":
    case "turn-result":
    case "forget":
      return tracker.receiveTurnMessage(message, blob);
    case "elements":
      return tracker.receive(message[1], message[2], blob, message[4] ? "cut" : undefined);
    case "results":
      return tracker.receiveResults(message[1], message[2], message[4], blob);
    // A halted item has failed. A discarded item will restart, because another processor was lost.
    case "halt":
    case "discard":
      return tracker.halt(message[1], message[0] === "halt" ? "isHalted" : "isDiscarded");
    case "assign":
      return tracker.assign(message[1], message[2]);
    case "unassign":
      return tracker.unassign(message[1]);
    case "state":
      return tracker.setScanState(message[1], message[2], message[3] ? blob : undefined);
    default:
    // The other messages are not for the tracker.
  }
}
