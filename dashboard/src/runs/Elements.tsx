import type { ReactNode, SubmitEvent } from "react";
import { withQuery } from "../lib/api.ts";
import { count, duration } from "../lib/format.ts";
import { useLive } from "../lib/live.ts";
import { changed, go, Link, runLink, useParams } from "../lib/router.tsx";
import type { ApiPartPage, ApiTaskSummary } from "../lib/schemas.ts";
import { Choices } from "../parts/Layout.tsx";
import { Loaded } from "../parts/Notices.tsx";
import { Progress, StateIcon, statesOf, wordFor } from "../parts/State.tsx";

const pageElements = 10;

function jump(event: SubmitEvent<HTMLFormElement>): void {
  event.preventDefault();
  go(changed({ element: new FormData(event.currentTarget).get("element") as string }));
}

/** A map's elements, a page at a time. `url` is that of its task. */
export function Elements({ url, parts }: { url: string; parts: NonNullable<ApiTaskSummary["parts"]> }): ReactNode {
  const { show, from } = useParams();
  const page = useLive<ApiPartPage>(withQuery(`${url}/elements`, { show, from, limit: pageElements }));
  const states = statesOf(parts).map(([state, amount]): [string, ReactNode] => [
    state,
    <>
      {wordFor(state)} <b>{count(amount)}</b>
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
              all <b>{count(parts.total)}</b>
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
              {elements.map(({ element, label, state, durationMs, error, attempt, child }) => (
                <li key={element}>
                  <StateIcon state={state} />
                  <Link to={changed({ element })}>{label}</Link>
                  <span className="muted" title={error?.message}>
                    {error?.message ?? (attempt > 1 && `attempt ${attempt}`)}
                  </span>
                  {child ? (
                    <Link to={runLink(child)}>child run</Link>
                  ) : (
                    durationMs !== undefined && duration(durationMs)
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
                {from && <Link to={changed({ from: undefined })}>First</Link>}
                {next !== undefined && <Link to={changed({ from: next })}>Next</Link>}
              </form>
            )}
          </>
        )}
      </Loaded>
    </>
  );
}
