// Opens a TCP connection to a host that may have several addresses, for connector.ts. Node.js drops each attempt when
// it starts the next, so it never reaches a server that is slow to answer. Here attempts overlap, as in RFC 8305.
import dns from "node:dns";
import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

/** A shorter delay gets past a dead address sooner, but opens more connections that are not used. */
const attemptDelayMs = 250;

/** Gives the first connection that succeeds, and closes the others. The signal ends all attempts. */
export async function dial(host: string, port: number, signal: AbortSignal): Promise<Socket> {
  const lookup = promisify(dns.lookup)(host, { all: true, hints: dns.ADDRCONFIG });
  const addresses = await Promise.race([lookup, once(signal, "abort").then(() => [])]);
  const sockets: Socket[] = [];
  const attempts: Promise<Socket>[] = [];
  let winner: Socket | undefined;
  try {
    for (const { address } of addresses) {
      const socket = connect(port, address);
      sockets.push(socket);
      attempts.push(once(socket, "connect", { signal }).then(() => socket));
      const first = Promise.any(attempts).catch(() => undefined);
      winner = await Promise.race([first, sleep(attemptDelayMs, undefined, { ref: false })]);
      if (winner || signal.aborted) break;
    }
    return (winner ??= await Promise.any(attempts));
  } catch (error) {
    signal.throwIfAborted();
    const errors = (error instanceof AggregateError ? error.errors : [error]) as NodeJS.ErrnoException[];
    throw Object.assign(new Error(errors.map(({ message }) => message).join(", ")), { code: errors[0]?.code });
  } finally {
    for (const socket of sockets) if (socket !== winner) socket.on("error", () => {}).destroy();
  }
}
