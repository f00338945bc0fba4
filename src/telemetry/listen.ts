import { once } from "node:events";
import type { AddressInfo, Server } from "node:net";
import { InputError, messageOf } from "../values/errors.ts";

/** A host as a URL holds it. */
export function formatHost(host: string): string {
  return host.includes(":") ? `[${host}]` : host;
}

/** Gives the port. `option` is the setting that chooses another. */
export async function listen(server: Server, host: string, port: number, option: string): Promise<number> {
  await once(server.listen(port, host), "listening").catch((error: NodeJS.ErrnoException) => {
    const reason = error.code === "EADDRINUSE" ? `it is in use; choose another with ${option}` : messageOf(error);
    throw new InputError(`cannot listen on ${formatHost(host)}:${port}: ${reason}`);
  });
  return (server.address() as AddressInfo).port;
}
