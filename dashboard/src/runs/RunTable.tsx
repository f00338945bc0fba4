// The table of runs on the runs page and on a workflow's page. A row renders again only when its run's state changes.
import { memo, type ReactNode } from "react";
import { path } from "../lib/api.ts";
import { Link, runLink } from "../lib/router.tsx";
import type { ApiRunSummary } from "../lib/schemas.ts";
import { Icon } from "../components/Icon.tsx";
import { TimeAgo, Table, Elapsed } from "../components/Layout.tsx";
import { Badge } from "../components/State.tsx";
import { RunLabels } from "./RunLabels.tsx";

const Row = memo(
  function Row({ hasLabels, ...run }: ApiRunSummary & { hasLabels: boolean }): ReactNode {
    const { id, workflow, state, createdAt, parent } = run;
    const error = run.error ?? run.undoError;
    return (
      <tr>
        <td>
          <Badge state={state} />
        </td>
        <td className="id" title={id}>
          {parent && <Icon name="child" />}
          <Link to={runLink(id)}>{id}</Link>
        </td>
        <td>
          <Link className="plain-link" to={path`/workflows/${workflow}`}>
            {workflow}
          </Link>
        </td>
        {hasLabels && (
          <td className="labels">
            <RunLabels {...run} />
          </td>
        )}
        <td className="muted">
          <TimeAgo at={createdAt} />
        </td>
        <td className="figure">
          <Elapsed {...run} />
        </td>
        <td className="rest muted" title={error?.message}>
          {error && `${error.task}: ${error.message}`}
        </td>
      </tr>
    );
  },
  (before, after) =>
    before.state === after.state && before.endedAt === after.endedAt && before.hasLabels === after.hasLabels,
);

export function RunTable({ runs }: { runs: ApiRunSummary[] }): ReactNode {
  const hasLabels = runs.some(({ tenant, tags }) => tenant ?? tags);
  return (
    <Table
      kind="runs"
      columns={["State", "Run", "Workflow", ...(hasLabels ? ["Tenant and tags"] : []), "Started", ">Took", "Error"]}
    >
      {runs.map((run) => (
        <Row key={run.id} {...run} hasLabels={hasLabels} />
      ))}
    </Table>
  );
}
