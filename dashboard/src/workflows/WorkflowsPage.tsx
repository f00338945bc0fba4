import type { ReactNode } from "react";
import { path, withQuery } from "../lib/api.ts";
import { count, plural } from "../lib/format.ts";
import { useLive } from "../lib/live.ts";
import { Link, runLink } from "../lib/router.tsx";
import type { ApiWorkflow, ApiWorkflowList } from "../lib/schemas.ts";
import { Ago, Heading, Table } from "../parts/Layout.tsx";
import { Empty, Loaded } from "../parts/Notices.tsx";
import { StateIcon, wordFor } from "../parts/State.tsx";
import { StartButton } from "../runs/StartButton.tsx";

export function servedBy({ nodes }: ApiWorkflow): string {
  return nodes > 0 ? plural(nodes, "node") : "no node";
}

export function Schedule({ of: { cron, timezone, nextAt } }: { of: NonNullable<ApiWorkflow["schedule"]> }): ReactNode {
  return (
    <>
      <code>{cron}</code> {timezone}
      {nextAt && (
        <>
          , next <Ago at={nextAt} />
        </>
      )}
    </>
  );
}

function Latest({ runs }: { runs: ApiWorkflow["latest"] }): ReactNode {
  return (
    <span className="latest">
      {runs.toReversed().map(({ id, state }) => (
        <Link key={id} to={runLink(id)} title={`${id}: ${wordFor(state)}`} tabIndex={-1}>
          <StateIcon state={state} />
        </Link>
      ))}
    </span>
  );
}

export function WorkflowsPage(): ReactNode {
  return (
    <>
      <Heading title="Workflows">
        <StartButton />
      </Heading>
      <div className="card">
        <Loaded answer={useLive<ApiWorkflowList>("/api/workflows")} what="the workflows">
          {({ workflows }) =>
            workflows.length === 0 ? (
              <Empty title="No workflows yet" command="flyball node workflow.ts">
                A workflow appears here once a node serves it or it has a run.
              </Empty>
            ) : (
              <Table columns={["Workflow", "Latest runs", "Last started", ">Tasks", "Served by", "Schedule", "Runs"]}>
                {workflows.map((workflow) => (
                  <tr key={workflow.name}>
                    <td className="id">
                      <Link to={path`/workflows/${workflow.name}`}>{workflow.name}</Link>{" "}
                      {workflow.version && <span className="tag">{workflow.version}</span>}
                    </td>
                    <td>
                      <Latest runs={workflow.latest} />
                    </td>
                    <td className="muted">
                      {workflow.latest[0] ? <Ago at={workflow.latest[0].createdAt} /> : "never"}
                    </td>
                    <td className="figure">{count(workflow.tasks)}</td>
                    <td className={workflow.nodes > 0 ? undefined : "muted"}>{servedBy(workflow)}</td>
                    <td className="rest">{workflow.schedule && <Schedule of={workflow.schedule} />}</td>
                    <td>
                      <Link to={withQuery("/runs", { workflow: workflow.name })}>Show runs</Link>
                    </td>
                  </tr>
                ))}
              </Table>
            )
          }
        </Loaded>
      </div>
    </>
  );
}
