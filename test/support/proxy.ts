import { once } from "node:events";
import { connect, createServer, type AddressInfo, type Socket } from "node:net";
import { batchParameters } from "../../src/store/postgres/encode.ts";

/** One connection through the proxy. */
export interface Link {
  /** All that the client has sent since its last COMMIT, as text. */
  said: string;
  /** Sends bytes on to the server. */
  forward(bytes: Buffer): void;
  /** From now on the server's answers are swallowed, and its end of the connection stays open. */
  mute(): void;
  /** Lets the server answer, and cuts the connection in place of passing the answer on. */
  loseReply(): void;
  /** Cuts the connection at once. */
  cut(): void;
}

/** Stands between the nodes of a test and its own PostgreSQL. `meddle` decides what becomes of each piece that a client sends. */
export async function startProxy(url: string) {
  const target = new URL(url);
  const sockets = new Set<Socket>();
  const server = createServer((client) => {
    const upstream = connect(proxy.port, "127.0.0.1");
    let onReply = (bytes: Buffer): unknown => client.write(bytes);
    let muted = false;
    const link: Link = {
      said: "",
      forward: (bytes) => void upstream.write(bytes),
      mute: () => void ((muted = true), (onReply = () => {})),
      loseReply: () => void (onReply = () => client.destroy()),
      cut: () => void client.destroy(),
    };
    for (const socket of [client, upstream]) sockets.add(socket.setNoDelay().on("error", () => {}));
    client.on("close", () => muted || upstream.destroy());
    upstream.on("close", () => muted || client.destroy()).on("data", (bytes) => onReply(bytes));
    client.on("data", (bytes) => {
      const text = bytes.toString("latin1");
      link.said = text.includes("BEGIN") ? text : link.said.slice(-10_000) + text;
      if (!muted) proxy.meddle(text, bytes, link);
    });
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const port = Number(target.port);
  target.port = String((server.address() as AddressInfo).port);
  const proxy = {
    url: target.href,
    /** The server's port, for new connections. */
    port,
    meddle: (_text: string, bytes: Buffer, link: Link): unknown => link.forward(bytes),
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
  return proxy;
}

/** Whether the bytes are a batch in which that list has rows. */
export function carries(bytes: Buffer, list: "claims" | "finished"): boolean {
  if (!bytes.includes("commit_batch(")) return false;
  // Past the Parse message, the head of the Bind message, its two empty names and the parameters' formats.
  let at = 1 + bytes.readInt32BE(1) + 7;
  at += 4 + 2 * bytes.readInt16BE(at);
  for (const parameter of batchParameters) {
    const size = bytes.readInt32BE(at);
    if (parameter.startsWith(`the_${list} `)) return size > 0;
    at += 4 + Math.max(0, size);
  }
  return false;
}
