// The error that is stored for a task in doubt. The navigator writes it, and the client reads the cause back out of it.
// Flyball 0.1.0 stored the same text, so the wording must not change.
import type { Failure } from "../values/failure.ts";

const prefix = "it runs at most once, and may or may not have had its effect: ";

export function doubtError(cause: string): Failure {
  return { name: "InDoubt", message: prefix + cause };
}

/** Returns the cause that was given to `doubtError`. For any other error, it returns the whole message. */
export function causeOfDoubt({ message }: Failure): string {
  return message.startsWith(prefix) ? message.slice(prefix.length) : message;
}
