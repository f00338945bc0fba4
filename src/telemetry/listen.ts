// Binds an HTTP server to a port, with a clear error if that fails. The metrics server and `flyball ui` both use it.
import { once } from "node:events";
import type { AddressInfo, Server } from "node:net";
import { InputError, messageOf } from "../values/errors.ts";

/** Formats a host name or an IP address for a URL, where an IPv6 address needs brackets. */
export function formatHost(host: string): string {
  return host.includes(":") ? `[${host}]` : host;
}

/** Returns the port that was bound. `option` names the setting with which the user can choose another port. */
export async function listen(server: Server, host: string, port: number, option: string): Promise<number> {
  await once(server.listen(port, host), "listening").catch((error: NodeJS.ErrnoException) => {
    const reason = error.code === "EADDRINUSE" ? `it is in use; choose another with ${option}` : messageOf(error);
    throw new InputError(`cannot listen on ${formatHost(host)}:${port}: ${reason}`);
  });
  return (server.address() as AddressInfo).port;
}
