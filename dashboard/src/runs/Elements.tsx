// The task panel's list of a map's elements, which can be filtered by state and is shown a page at a time.
import type { ReactNode, SubmitEvent } from "react";
import { withQuery } from "../lib/api.ts";
import { describeProgress, formatCount, formatDuration } from "../lib/format.ts";
import { useLive } from "../lib/live.ts";
import { urlWith, navigate, Link, runLink, useParams } from "../lib/router.tsx";
import type { ApiPartPage, ApiTaskSummary } from "../lib/schemas.ts";
import { Choices } from "../components/Layout.tsx";
import { Loaded } from "../components/Notices.tsx";
import { Progress, StateIcon, statesOf, stateLabel } from "../components/State.tsx";

const pageElements = 10;

function jump(event: SubmitEvent<HTMLFormElement>): void {
  event.preventDefault();
  navigate(urlWith({ element: new FormData(event.currentTarget).get("element") as string }));
}

/** `url` is the API path of the map's step. */
export function Elements({ url, parts }: { url: string; parts: NonNullable<ApiTaskSummary["parts"]> }): ReactNode {
  const { show, from } = useParams();
  const page = useLive<ApiPartPage>(withQuery(`${url}/elements`, { show, from, limit: pageElements }));
  const states = statesOf(parts).map(([state, amount]): [string, ReactNode] => [
    state,
    <>
      {stateLabel(state)} <b>{formatCount(amount)}</b>
    </>,
  ]);
  return (
    <>
      <Progress parts={parts} />
      <Choices
        label="Which elements"
        className="chips"
        param="show"
        clears="from"
        current={show}
        choices={[
          [
            "",
            <>
              all <b>{formatCount(parts.total)}</b>
            </>,
          ],
          ...states,
          ["slowest", "slowest"],
        ]}
      />
      <Loaded answer={page} what="the elements">
        {({ elements, next }) => (
          <>
            <ul className="elements">
              {elements.map(({ element, label, state, durationMs, error, attempt, child, progress }) => (
                <li key={element}>
                  <StateIcon state={state} />
                  <Link to={urlWith({ element })}>{label}</Link>
                  <span className="muted" title={error?.message}>
                    {error?.message ?? (progress ? describeProgress(progress) : attempt > 1 && `attempt ${attempt}`)}
                  </span>
                  {child ? (
                    <Link to={runLink(child)}>child run</Link>
                  ) : (
                    durationMs !== undefined && formatDuration(durationMs)
                  )}
                </li>
              ))}
              {elements.length === 0 && <li className="muted">None.</li>}
            </ul>
            {parts.total > pageElements && (
              <form className="pager" onSubmit={jump}>
                <input
                  name="element"
                  type="number"
                  min={0}
                  required
                  aria-label="Go to an element by its index"
                  placeholder="Go to index"
                />
                {from && <Link to={urlWith({ from: undefined })}>First</Link>}
                {next !== undefined && <Link to={urlWith({ from: next })}>Next</Link>}
              </form>
            )}
          </>
        )}
      </Loaded>
    </>
  );
}
