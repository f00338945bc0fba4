import { setTimeout as sleep } from "node:timers/promises";
import type { Handler } from "hono";
import { streamSSE } from "hono/streaming";
import { Bell } from "../node/bell.ts";
import type { Live, Reading } from "./live.ts";
import { Refusal } from "./refusal.ts";

export const eventLimits = { paths: 16, connections: 256 };
export const usualPaths = ["/api/runs", "/api/cluster"];
const beatMs = 15_000;
/** Answers that are this close together go out as one write. */
const gatherMs = 25;

function pathsOf(given: string[] = usualPaths): string[] {
  const paths = [...new Set(given)];
  if (paths.length > eventLimits.paths)
    throw new Refusal(400, `at most ${eventLimits.paths} paths can be watched`, "watch");
  for (const path of paths) {
    if (path.startsWith("/api/") && !new URL(path, "http://localhost").searchParams.has("wait")) continue;
    throw new Refusal(400, "each path to watch must begin with /api/ and must not wait", "watch");
  }
  return paths;
}

/** Server-sent events: the answers to the watched paths, at once and whenever they change. */
export function events(live: Live): Handler {
  let connections = 0;
  return (context) => {
    const paths = pathsOf(context.req.queries("watch"));
    if (connections >= eventLimits.connections)
      throw new Refusal(429, `${eventLimits.connections} event streams are open already`);
    // Its answer would never be read, and so never be seen to end.
    if (context.req.method === "HEAD") throw new Refusal(405, "this path takes GET");
    // Asks a proxy not to hold events back.
    context.header("x-accel-buffering", "no");
    return streamSSE(context, async (stream) => {
      // A slow reader gets only the latest of each, so nothing piles up for it.
      const unsent = new Map<string, Reading>();
      const bell = new Bell();
      const stops = paths.map((path) =>
        live.watch(path, (reading) => {
          unsent.set(path, reading);
          bell.ring();
        }),
      );
      stream.onAbort(() => bell.ring());
      connections++;
      try {
        for (; !stream.aborted && !context.req.raw.signal.aborted; await bell.wait(beatMs)) {
          await sleep(gatherMs);
          const clock = JSON.stringify({ now: new Date(), everyMs: live.pace.everyMs });
          const answers = [...unsent].map(
            ([path, { status, body }]) =>
              `data: {"path":${JSON.stringify(path)},"status":${status},"body":${body}}\n\n`,
          );
          unsent.clear();
          await stream.write(`${answers.join("")}event: clock\ndata: ${clock}\n\n`);
        }
      } finally {
        connections--;
        for (const stop of stops) stop();
      }
    });
  };
}
