// Carries out the commands with which a stream's core reads the states of its keyed steps. The owner, the fault
// simulator and `testStream` call it.
import type { StreamKeyStore } from "../store/stream-keys.ts";
import type { OwnerCommand, OwnerEvent } from "./core/events.ts";

type KeyRead = Extract<OwnerCommand, { type: "load-states" | "find-open-windows" }>;

export async function readKeys(
  store: Pick<StreamKeyStore, "load" | "findOpen">,
  stream: number,
  command: KeyRead,
): Promise<OwnerEvent> {
  const { step } = command;
  if (command.type === "load-states")
    return { type: "states-loaded", step, keys: command.keys, found: await store.load(stream, step, command.keys) };
  const { seenMsMax, count } = command;
  return { type: "open-windows", step, seenMsMax, found: await store.findOpen(stream, step, seenMsMax, count) };
}
