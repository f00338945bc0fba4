import type { Panel } from "../plot.ts";
import type { Moment } from "./testbed.ts";

/** The waiting events, the waiting tasks and the roles over time. */
export function timeline(title: string, moments: Moment[]): Panel[] {
  const panel = (yLabel: string, keys: (keyof Moment)[]): Panel => ({
    kind: "line",
    title: `${title}: ${yLabel === "waiting" ? "spaces" : "roles"}`,
    xLabel: "seconds",
    yLabel,
    x: moments.map(({ second }) => second),
    series: keys.map((name) => ({ name, values: moments.map((moment) => moment[name]) })),
  });
  return [panel("waiting", ["events", "tasks"]), panel("slots", ["navigators", "dispatchers", "nodes"])];
}
