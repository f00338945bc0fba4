// The page at /runs/ID. It shows one run's state, what the run waits for, and tabs for its tasks, logs and values.
import type { ReactNode } from "react";
import { describeStartOptions } from "../../../src/values/start-text.ts";
import { path, useFetch, withQuery } from "../lib/api.ts";
import { describeRoleTask, formatDateTime, formatDuration, capitalize } from "../lib/format.ts";
import { useLive } from "../lib/live.ts";
import { Link, runLink, useParams } from "../lib/router.tsx";
import type { ApiFailure, ApiGraph, ApiRun } from "../lib/schemas.ts";
import { Card, Choices, Facts, Heading, Elapsed } from "../components/Layout.tsx";
import { Explanation, Banner, Empty, Loaded } from "../components/Notices.tsx";
import { Badge } from "../components/State.tsx";
import { Download, Value } from "../components/Value.tsx";
import { allSteps } from "./blocks.ts";
import { Logs } from "./Logs.tsx";
import { RunActions } from "./RunActions.tsx";
import { RunTasks } from "./RunTasks.tsx";

const reasonsShown = 4;

function FailureBanner({ run, error, what }: { run: ApiRun; error: ApiFailure; what: string }): ReactNode {
  const role = error.task && describeRoleTask(error.task);
  return (
    <Banner tone="bad" icon="cross">
      {!role && `${what} `}
      <Link to={runLink(error.runId ?? run.id, { task: error.task })}>{role ? capitalize(role) : error.task}</Link>
      {error.runId && ` of the child run ${error.runId}`} failed{error.attempt ? ` on attempt ${error.attempt}` : ""}:{" "}
      <span className="clamp">{error.message}</span>
      {error.noRetry && ` It was not retried, because ${error.noRetry}.`}
    </Banner>
  );
}

/** Says what the run waits for. Tasks that are running or about to run are left out, because the graph shows them. */
function WaitingBanner({ run }: { run: ApiRun }): ReactNode {
  const reasons = run.waitingFor.filter(({ kind }) => !["running", "queued", "navigator"].includes(kind));
  if (reasons.length === 0) return null;
  const needsPerson = reasons.some(({ kind }) =>
    ["no-node", "unserved", "stranded", "in-doubt", "owed"].includes(kind),
  );
  return (
    <Banner tone={needsPerson ? "held" : "plain"} icon={needsPerson ? "warning" : "clock"}>
      {reasons.slice(0, reasonsShown).map(({ text, task, run: child }, index) => (
        <Explanation key={index} text={text}>
          {task?.includes("]/") && (
            <>
              {" "}
              <Link to={runLink(child ?? run.id, { task })}>Open</Link>
            </>
          )}
        </Explanation>
      ))}
      {reasons.length > reasonsShown && (
        <p className="muted">and {reasons.length - reasonsShown} more; each task says what it waits for</p>
      )}
    </Banner>
  );
}

function RunValue({ run, name }: { run: ApiRun; name: "input" | "output" }): ReactNode {
  const url = path`/api/runs/${run.id}/${name === "input" ? name : "result"}`;
  return (
    <Card title={capitalize(name)}>
      {run.omitted.includes(name) ? (
        <Empty title="Too large to show here">
          <Download url={url} name={name} />
        </Empty>
      ) : run[name] === undefined ? (
        <Empty title={name === "output" && !run.endedAt ? "None yet" : "None"} />
      ) : (
        <Value text={JSON.stringify(run[name], null, 2)} />
      )}
    </Card>
  );
}

function RunView({ run, graph }: { run: ApiRun; graph: ApiGraph }): ReactNode {
  const { tab } = useParams();
  return (
    <>
      <Heading title={run.id} under={["Runs", "/runs"]} badge={<Badge state={run.state} />}>
        <RunActions run={run} graph={graph} />
      </Heading>
      <Facts
        className="facts inline"
        of={{
          Workflow: <Link to={path`/workflows/${run.workflow}`}>{run.workflow}</Link>,
          Version: run.version,
          Started: formatDateTime(run.createdAt),
          [run.endedAt ? "Took" : "So far"]: <Elapsed {...run} />,
          "Called by": run.parent && <Link to={runLink(run.parent)}>{run.parent}</Link>,
          Children: allSteps(graph.steps).some(({ child }) => child) && (
            <Link to={withQuery("/runs", { prefix: `${run.id}~` })}>list them</Link>
          ),
          ...describeStartOptions(run, formatDuration),
          Trace: <span className="mono">{run.traceId}</span>,
        }}
      />
      {run.error && <FailureBanner run={run} error={run.error} what="The task" />}
      {run.undoError && <FailureBanner run={run} error={run.undoError} what="The undo of" />}
      {run.onFailureError && <Banner tone="bad">The onFailure function failed: {run.onFailureError.message}</Banner>}
      <WaitingBanner run={run} />
      <Choices
        label="Parts of the run"
        className="tabs"
        param="tab"
        current={tab}
        choices={[
          ["tasks", "Tasks"],
          ["logs", "Logs"],
          ["values", "Input and output"],
        ]}
      />
      {tab === "logs" ? (
        <div className="card">
          <Logs run={run} />
        </div>
      ) : tab === "values" ? (
        <div className="pair">
          <RunValue run={run} name="input" />
          <RunValue run={run} name="output" />
        </div>
      ) : (
        <RunTasks run={run} graph={graph} />
      )}
    </>
  );
}

export function RunPage({ id }: { id: string }): ReactNode {
  const run = useLive<ApiRun>(path`/api/runs/${id}`);
  const graph = useFetch<ApiGraph>(run.data && path`/api/graphs/${run.data.graph}`);
  if (run.data && graph.data) return <RunView run={run.data} graph={graph.data} />;
  return (
    <>
      <Heading title={id} under={["Runs", "/runs"]} />
      <div className="card">
        <Loaded answer={{ problem: run.problem ?? graph.problem }} what="the run">
          {() => null}
        </Loaded>
      </div>
    </>
  );
}
