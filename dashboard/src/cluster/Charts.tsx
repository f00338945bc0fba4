import type { ReactNode } from "react";
import type { Series } from "../chart/Curves.tsx";
import { TimeChart } from "../chart/TimeChart.tsx";
import { figure } from "../lib/format.ts";
import type { ApiDecision, ApiHistory } from "../lib/schemas.ts";
import { Card } from "../parts/Layout.tsx";
import { Empty } from "../parts/Notices.tsx";

interface ChartsProps {
  history: ApiHistory;
  decisions: ApiDecision[];
  cursor: number | undefined;
  setCursor: (at: number | undefined) => void;
}

const lanesShown = 5;
const stepsLeast = 60;

/** The task names that had the most in flight, each with its limit. */
function laneSeries(names: string[], valuesOf: (name: string) => Series["values"]): Series[] {
  const load = (lane: string): number =>
    valuesOf(`inFlight:${lane}`).reduce<number>((sum, value) => sum + (value ?? 0), 0);
  const lanes = names.filter((name) => name.startsWith("limit:")).map((name) => name.slice("limit:".length));
  // By name in the end, so that a line keeps its colour while the loads change.
  return lanes
    .sort((a, b) => load(b) - load(a))
    .slice(0, lanesShown)
    .sort()
    .map((lane, index) => ({
      name: lane,
      tone: `hue-${index}`,
      values: valuesOf(`limit:${lane}`),
      note: (step) => ` (${figure(valuesOf(`inFlight:${lane}`)[step] ?? 0)} used)`,
    }));
}

/** Each from the step `first` on. */
function chartsOf(history: ApiHistory, first: number): [title: string, note: string, Series[], logarithmic?: true][] {
  const valuesOf = (name: string): Series["values"] => history.series[name]?.slice(first) ?? [];
  const line = (name: string, key: string, tone: string, style?: Series["style"]): Series => ({
    name,
    tone,
    style,
    values: valuesOf(key),
  });
  const streamed = valuesOf("itemsPerSecond").some(Boolean);
  return [
    [
      "Throughput",
      "a second",
      [
        line("tasks", "tasksPerSecond", "good", "area"),
        line("events", "eventsPerSecond", "plain", "dashed"),
        ...(streamed ? [line("items of streams", "itemsPerSecond", "processor")] : []),
      ],
    ],
    [
      "Spaces",
      "work in the store",
      [
        line("waiting", "waiting", "next"),
        line("behind limits", "limited", "held"),
        line("running", "running", "busy"),
        line("events", "events", "plain"),
      ],
      true,
    ],
    [
      "Slots by role",
      "",
      [
        line("dispatchers", "dispatchers", "dispatcher", "area"),
        line("processors", "processors", "processor", "area"),
        line("navigators", "navigators", "navigator"),
        line("slots", "slots", "plain"),
        { ...line("wanted", "slotsWanted", "plain", "dashed"), minor: true },
      ],
    ],
    ["In-flight limits", "as admission has learned them", laneSeries(Object.keys(history.series), valuesOf), true],
  ];
}

export function Charts({ history, ...shared }: ChartsProps): ReactNode {
  const begun = history.series.nodes?.findIndex((value) => value !== null) ?? -1;
  if (begun < 0)
    return (
      <div className="card">
        <Empty title="Nothing was measured in this time" command="flyball node workflow.ts">
          The controller takes a sample each second while a node is up. Choose a longer range, or start a node:
        </Empty>
      </div>
    );
  // A young cluster fills the charts, rather than their right edge.
  const first = Math.min(begun, history.steps - stepsLeast);
  const span = {
    from: Date.parse(history.from) + first * history.stepMs,
    stepMs: history.stepMs,
    steps: history.steps - first,
  };
  return (
    <div className="pair">
      {chartsOf(history, first).map(([title, note, series, logarithmic]) => (
        <Card key={title} title={title} note={note}>
          {series.length > 0 ? (
            <TimeChart title={title} span={span} series={series} logarithmic={logarithmic} {...shared} />
          ) : (
            <Empty title="No task ran in this time" />
          )}
        </Card>
      ))}
    </div>
  );
}
