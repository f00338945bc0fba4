// The page at /schedules, which lists the schedules in files and those made at run time, a page at a time.
import type { ReactNode } from "react";
import { path, withQuery } from "../lib/api.ts";
import { useLive } from "../lib/live.ts";
import { Link, runLink, urlWith, useParams } from "../lib/router.tsx";
import type { ApiSchedule, ApiScheduleList } from "../lib/schemas.ts";
import { Heading, Table, TimeAgo } from "../components/Layout.tsx";
import { Empty, Loaded } from "../components/Notices.tsx";
import { StateIcon, stateLabel } from "../components/State.tsx";

const pageSize = 50;

/** Says why the schedule does not run, or else when it last left a time out. */
function Note({ of: { problem, omitted } }: { of: ApiSchedule }): ReactNode {
  const [latest] = omitted;
  if (problem || !latest) return problem;
  return (
    <span className="muted">
      last {latest.reason} a time <TimeAgo at={latest.last} />
    </span>
  );
}

function Row({ schedule }: { schedule: ApiSchedule }): ReactNode {
  const { id, workflow, inFile, tenant, cron, timezone, paused, nextAt, lastRun, lastRunState } = schedule;
  return (
    <tr>
      <td className="id">
        {id} {inFile && <span className="tag">in its file</span>} {tenant && <span className="tag">{tenant}</span>}
      </td>
      <td>
        <Link to={path`/workflows/${workflow}`}>{workflow}</Link>
      </td>
      <td>
        <code>{cron}</code> {timezone}
      </td>
      <td>{paused ? "paused" : nextAt && <TimeAgo at={nextAt} />}</td>
      <td>
        {lastRun && lastRunState && (
          <Link to={runLink(lastRun)} title={lastRun}>
            <StateIcon state={lastRunState} /> {stateLabel(lastRunState)}
          </Link>
        )}
      </td>
      <td className="rest">
        <Note of={schedule} />
      </td>
    </tr>
  );
}

export function SchedulesPage(): ReactNode {
  const { workflow, after } = useParams();
  const answer = useLive<ApiScheduleList>(withQuery("/api/schedules", { workflow, after, limit: pageSize }));
  return (
    <>
      <Heading title="Schedules" />
      <div className="card">
        <Loaded answer={answer} what="the schedules">
          {({ schedules, next }) => (
            <>
              {schedules.length === 0 ? (
                <Empty title="No schedules" command="flyball schedules set ID WORKFLOW --cron '0 6 * * *'">
                  Give a workflow the option <code>schedule</code>, or make one while the nodes run:
                </Empty>
              ) : (
                <Table columns={["Schedule", "Workflow", "When", "Next", "Last run", "Note"]}>
                  {schedules.map((schedule) => (
                    <Row key={schedule.id} schedule={schedule} />
                  ))}
                </Table>
              )}
              {(after ?? next) && (
                <nav className="pager" aria-label="Pages">
                  {after && <Link to={urlWith({ after: undefined })}>First</Link>}
                  {next && <Link to={urlWith({ after: next })}>Next</Link>}
                </nav>
              )}
            </>
          )}
        </Loaded>
      </div>
    </>
  );
}
