// The error that is stored for a task in doubt. The navigator writes it, and the client reads the cause back out of it.
// Flyball 0.1.0 stored the same text, so the wording must not change.
import type { Failure } from "../values/failure.ts";

const prefix = "it runs at most once, and may or may not have had its effect: ";

export function doubtError(cause: string): Failure {
  return { name: "InDoubt", message: prefix + cause };
}

const lostRacePrefix = "its body lost the race ";

/** For a task that owes an undo in a body which has lost its race. The run goes on, so only this error marks the debt. */
export function lostRaceError(race: string): Failure {
  return { name: "InDoubt", message: `${lostRacePrefix}"${race}"` };
}

export function isLostRaceError(error: Failure | undefined): boolean {
  return error?.name === "InDoubt" && error.message.startsWith(lostRacePrefix);
}

/** Returns the cause that was given to `doubtError`. For any other error, it returns the whole message. */
export function causeOfDoubt({ message }: Failure): string {
  return message.startsWith(prefix) ? message.slice(prefix.length) : message;
}
