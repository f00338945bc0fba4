// Opens the client for the commands that work on a store that exists already, such as `show` and `cancel`.
import { openClient, type Client } from "../client/client.ts";
import type { CommonOptions } from "./options.ts";
import { notice } from "./terminal.ts";

/** With `usesReserve`, writes may use the space that a SQLite store holds back for a full disk. */
export function openExisting({ store, files }: CommonOptions, { usesReserve = false } = {}): Promise<Client> {
  return openClient(store, { create: false, notice, usesReserve, files });
}
