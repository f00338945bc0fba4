// Helpers for the tests that run the examples against their local services.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { root } from "../support/project.ts";

export const example = (path) => join(root, "examples", path);

/** Starts one of an example's servers, and gives its URL. */
export async function serve(path, cwd, env = {}) {
  const child = spawn(process.execPath, [join(root, "node_modules/.bin/jiti"), example(path)], {
    cwd,
    env: { ...process.env, PORT: "0", ...env },
    stdio: ["ignore", "pipe", "inherit"],
  });
  onTestFinished(() => void child.kill());
  return String(await once(child.stdout, "data")).trim();
}

export const get = async (url, method = "GET", body = undefined) =>
  (await fetch(url, { method, body: JSON.stringify(body) })).json();

/**
 * Passes requests on to a service. The first answer to a path that ends with `stallAt` stops halfway and never ends, so
 * that a test can kill a node at a known point.
 */
export async function startStallingProxy(service: string, stallAt: string) {
  const proxy = { url: "", hasStalled: false, requests: [] };
  const server = createServer(async (request, response) => {
    const { url, method, headers } = request;
    const body = await text(request);
    proxy.requests.push({ headers, body });
    const key = headers["idempotency-key"];
    const answer = await fetch(service + url, {
      method,
      headers: key && { "idempotency-key": key },
      body: body || undefined,
    });
    const content = await answer.text();
    response.writeHead(answer.status, { "content-type": answer.headers.get("content-type") ?? "text/plain" });
    if (proxy.hasStalled || !url.endsWith(stallAt)) return response.end(content);
    proxy.hasStalled = true;
    response.write(content.slice(0, content.length / 2));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  proxy.url = `http://127.0.0.1:${server.address().port}`;
  return proxy;
}
