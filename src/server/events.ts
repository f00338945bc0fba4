// Serves /api/events, the live updates of the dashboard. A caller names GET paths, and receives their responses as
// server-sent events, at once and whenever they change. path-watcher.ts finds the changes.
import { setTimeout as sleep } from "node:timers/promises";
import type { Handler } from "hono";
import { streamSSE } from "hono/streaming";
import { Notifier } from "../runtime/notifier.ts";
import type { PathWatcher, PathResponse } from "./path-watcher.ts";
import { ApiError } from "./api-error.ts";

export const eventLimits = { paths: 16, connections: 256 };
export const defaultPaths = ["/api/runs", "/api/cluster"];
/** An event is sent at least this often, so that a quiet connection stays open. */
const keepAliveMs = 15_000;
/** Responses that come within this time are sent in one write. */
const coalesceMs = 25;

function checkPaths(given: string[] = defaultPaths): string[] {
  const paths = [...new Set(given)];
  if (paths.length > eventLimits.paths)
    throw new ApiError(400, `at most ${eventLimits.paths} paths can be watched`, "watch");
  for (const path of paths) {
    // The parameter `wait` holds a request until its run ends, so such a path cannot be polled.
    if (path.startsWith("/api/") && !new URL(path, "http://localhost").searchParams.has("wait")) continue;
    throw new ApiError(400, "each path to watch must begin with /api/ and must not wait", "watch");
  }
  return paths;
}

export function eventsHandler(watcher: PathWatcher): Handler {
  let connections = 0;
  return (context) => {
    const paths = checkPaths(context.req.queries("watch"));
    if (connections >= eventLimits.connections)
      throw new ApiError(429, `${eventLimits.connections} event streams are open already`);
    // The body of a HEAD response is never read, so the stream would never notice that the caller has gone.
    if (context.req.method === "HEAD") throw new ApiError(405, "this path takes GET");
    // This header asks a proxy not to buffer the events.
    context.header("x-accel-buffering", "no");
    return streamSSE(context, async (stream) => {
      // A slow reader gets only the latest response for each path, so nothing piles up.
      const unsent = new Map<string, PathResponse>();
      const notifier = new Notifier();
      const unwatchers = paths.map((path) =>
        watcher.watch(path, (response) => {
          unsent.set(path, response);
          notifier.notify();
        }),
      );
      stream.onAbort(() => notifier.notify());
      connections++;
      try {
        for (; !stream.aborted && !context.req.raw.signal.aborted; await notifier.wait(keepAliveMs)) {
          await sleep(coalesceMs);
          // Every write ends with a "clock" event, which has the server's time and the current interval between
          // updates.
          const clock = JSON.stringify({ now: new Date(), everyMs: watcher.refreshRate.measureIntervalMs() });
          const messages = [...unsent].map(
            ([path, { status, body }]) =>
              `data: {"path":${JSON.stringify(path)},"status":${status},"body":${body}}\n\n`,
          );
          unsent.clear();
          await stream.write(`${messages.join("")}event: clock\ndata: ${clock}\n\n`);
        }
      } finally {
        connections--;
        for (const unwatch of unwatchers) unwatch();
      }
    });
  };
}
