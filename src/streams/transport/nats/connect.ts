// Reads the URL of NATS servers and connects to them, for a node's bus and for `jetstream()`. The URL may hold a
// password, so no error shows more of it than the hosts.
import { checkServerIdentity, type PeerCertificate } from "node:tls";
import type { ConnectionOptions, NatsConnection, TlsOptions } from "@nats-io/transport-node";
import { InputError, messageOf } from "../../../values/errors.ts";

/** `url` may list the servers of a NATS cluster, with commas, and have `user:password@` or `token@`. */
export function parseServers(url: string): URL[] {
  const urls = url.split(",").map((server) => (server.includes("://") ? server.trim() : `nats://${server.trim()}`));
  if (!urls.every((server) => /^(nats|tls):/.test(server) && URL.canParse(server) && new URL(server).hostname))
    throw new InputError("the NATS server must be a URL such as nats://host:4222 or tls://user:password@host:4222");
  return urls.map((server) => new URL(server));
}

/** `hosts` names the servers for messages. */
export async function connectTo(
  url: string,
  options: ConnectionOptions,
): Promise<{ connection: NatsConnection; hosts: string }> {
  const parsed = parseServers(url);
  const servers = parsed.map(({ host }) => host);
  const hosts = servers.join(", ");
  const { username, password } = parsed.find((server) => server.username) ?? parsed[0]!;
  const { connect } = await import("@nats-io/transport-node");
  try {
    const [user, pass] = [username, password].map(decodeURIComponent);
    const connection = await connect({
      servers,
      name: "flyball",
      ...(pass ? { user, pass } : user && { token: user }),
      ...(parsed.some(({ protocol }) => protocol === "tls:") && { tls: tlsFor(parsed) }),
      timeout: 5000,
      pingInterval: 2000,
      ...options,
    });
    return { connection, hosts };
  } catch (error) {
    throw new InputError(`cannot use the NATS server at ${hosts}: ${messageOf(error)}`, { cause: error });
  }
}

/** Whether `connectTo` failed because no server answered, and not because one refused the password or the certificate. */
export function isUnreachable(error: unknown): boolean {
  const { cause } = error as Error;
  return !!cause && /connection refused|timeout|ECONN|E(HOST|NET)UNREACH|ENOTFOUND|EAI_AGAIN/i.test(messageOf(cause));
}

/**
 * If a server is given by its IP address, the NATS client passes no name to Node.js, which would then check the
 * certificate against "localhost". Instead, the certificate must be valid for one of the server names that the user
 * listed.
 */
function tlsFor(urls: readonly URL[]): TlsOptions {
  const listed = urls.map(({ hostname }) => hostname.replace(/^\[|\]$/g, ""));
  const check = (name: string, certificate: PeerCertificate): Error | undefined => {
    const errors = (name === "localhost" ? listed : [name]).map((host) => checkServerIdentity(host, certificate));
    return errors.every(Boolean) ? errors[0] : undefined;
  };
  // The NATS client passes all of its options to Node.js, though its type names only some.
  return { checkServerIdentity: check } as TlsOptions;
}
