// The run page's graph, in which each step's box shows its state and the critical path is highlighted.
import { memo, useMemo, type ReactNode } from "react";
import { GraphView, kindOf, nameOf } from "../graph/GraphView.tsx";
import { describeProgress, formatCount, formatDuration, plural } from "../lib/format.ts";
import { Link, runLink } from "../lib/router.tsx";
import type { ApiGraph, ApiStep, ApiTaskState, ApiTaskSummary } from "../lib/schemas.ts";
import { Card } from "../components/Layout.tsx";
import { FractionBar, Progress, formatProgress, StateIcon, toneOf, stateLabel } from "../components/State.tsx";
import { describeBlock, type ShownPart } from "./blocks.ts";

/** The state to show, which is "undone" once the task's undo has succeeded. */
export function shownState({ state, undo }: ApiTaskSummary): ApiTaskState {
  return undo?.state === "done" ? "undone" : state;
}

function detailOf(step: ApiStep, task: ApiTaskSummary): string {
  const { state, parts, attempt, durationMs, undo } = task;
  if (undo) return undo.state === "done" ? "undone" : `undo ${stateLabel(undo.state)}`;
  if (parts) return formatProgress(parts) + (parts.failed ? ` · ${formatCount(parts.failed)} failed` : "");
  const block = describeBlock(task);
  if (block) return block;
  if (task.progress) return describeProgress(task.progress);
  const tries = attempt > 1 ? ` · attempt ${attempt}` : "";
  if (state === "done" && durationMs !== undefined && step.verb === "task") return formatDuration(durationMs) + tries;
  return state === "pending" || state === "done" || state === "waiting" ? kindOf(step) : stateLabel(state) + tries;
}

interface BoxProps {
  /** Where a click leads. */
  to: string;
  step: ApiStep;
  task: ApiTaskSummary | undefined;
  selected: boolean;
  /** Whether the Tab key stops at this box. It skips a large graph and goes to the timeline, which has a search. */
  tabbed: boolean;
}

const Box = memo(
  function Box({ to, step, task, selected, tabbed }: BoxProps): ReactNode {
    const state = task ? shownState(task) : "done";
    return (
      <Link
        to={to}
        className={`box ${task ? `${toneOf(state)} ${state}` : "input"} ${step.each || step.verb === "loop" ? "many" : ""} ${step.bodies ? "block" : ""}`}
        aria-current={selected}
        title={step.name}
        draggable={false}
        tabIndex={tabbed ? undefined : -1}
      >
        {task && <StateIcon state={state} />}
        <strong>{nameOf(step)}</strong>
        {task && <small>{detailOf(step, task)}</small>}
        {task?.parts ? <Progress parts={task.parts} /> : task?.progress && <FractionBar {...task.progress} />}
      </Link>
    );
  },
  (before, after) => before.selected === after.selected && JSON.stringify(before.task) === JSON.stringify(after.task),
);

const tabStopsMax = 40;
const focusStates: ApiTaskState[] = ["failed", "in-doubt", "running", "waiting"];

function summarize(tasks: ApiTaskSummary[]): string {
  const counts = new Map<ApiTaskState, number>();
  for (const task of tasks) counts.set(shownState(task), (counts.get(shownState(task)) ?? 0) + 1);
  return `${plural(tasks.length, "task")}${counts.size > 0 ? ":" : ""} ${[...counts].map(([state, amount]) => `${formatCount(amount)} ${stateLabel(state)}`).join(", ")}`;
}

export interface DrawingProps {
  run: ShownPart;
  graph: ApiGraph;
  /** The step whose panel is open. */
  selected: number | undefined;
}

/** `home` is the label of the element or the iteration that is drawn, if it is not the run itself. */
export function RunGraph({ run, graph, selected, home }: DrawingProps & { home?: string }): ReactNode {
  const edgeClass = useMemo(() => {
    const before = new Map(
      run.criticalPath.map((name, index) => [name, run.criticalPath[index - 1] ?? graph.steps[0]!.name]),
    );
    return (from: number, to: number) =>
      before.get(graph.steps[to]!.name) === graph.steps[from]!.name ? "critical" : undefined;
  }, [graph, run.criticalPath.join("~")]);
  const focus = focusStates.map((state) => run.tasks.findIndex((task) => task.state === state) + 1).find(Boolean);
  return (
    <Card title="Graph" note={summarize(run.tasks)}>
      <GraphView graph={graph} selected={selected} focus={selected ?? focus} edgeClass={edgeClass}>
        {(step, index) => (
          <Box
            to={runLink(
              run.id,
              home && index === 0 ? { task: home, element: "own" } : { task: (run.prefix ?? "") + step.name },
            )}
            step={step}
            task={run.tasks[index - 1]}
            selected={index === selected}
            tabbed={run.tasks.length <= tabStopsMax}
          />
        )}
      </GraphView>
    </Card>
  );
}
