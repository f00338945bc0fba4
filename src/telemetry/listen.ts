import { once } from "node:events";
import type { AddressInfo, Server } from "node:net";
import { InputError, messageOf } from "../values/errors.ts";

/** A host as a URL holds it. */
export function bracketed(host: string): string {
  return host.includes(":") ? `[${host}]` : host;
}

/** Gives the port. `option` is the setting that chooses another. */
export async function listen(server: Server, host: string, port: number, option: string): Promise<number> {
  await once(server.listen(port, host), "listening").catch((error: NodeJS.ErrnoException) => {
    const why = error.code === "EADDRINUSE" ? `it is in use; choose another with ${option}` : messageOf(error);
    throw new InputError(`cannot listen on ${bracketed(host)}:${port}: ${why}`);
  });
  return (server.address() as AddressInfo).port;
}
