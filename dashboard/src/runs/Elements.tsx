// The task panel's list of a map's or a block's elements,
// which can be filtered by state and is shown a page at a time.
import type { ReactNode, SubmitEvent } from "react";
import { withQuery } from "../lib/api.ts";
import { describeProgress, formatCount, formatDuration } from "../lib/format.ts";
import { useLive } from "../lib/live.ts";
import { urlWith, navigate, Link, runLink, useParams } from "../lib/router.tsx";
import type { ApiPartPage, ApiStep, ApiTaskSummary } from "../lib/schemas.ts";
import { Choices } from "../components/Layout.tsx";
import { Loaded } from "../components/Notices.tsx";
import { Progress, StateIcon, statesOf, stateLabel } from "../components/State.tsx";

const pageElements = 10;

interface Props {
  runId: string;
  /** The step's API path, and its label. */
  url: string;
  label: string;
  step: ApiStep;
  summary: ApiTaskSummary;
}

/** The bar of all elements, and a filter for each state. */
function Filters({ parts, isMap }: { parts: NonNullable<ApiTaskSummary["parts"]>; isMap: boolean }): ReactNode {
  const { show } = useParams();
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
          ...(isMap ? [["slowest", "slowest"] satisfies [string, ReactNode]] : []),
        ]}
      />
    </>
  );
}

/** An element of a map opens in the panel. One of a block has a graph of its own, so it opens on the page. */
export function Elements({ runId, url, label: own, step, summary: { parts, iteration } }: Props): ReactNode {
  const { show, from } = useParams();
  const page = useLive<ApiPartPage>(withQuery(`${url}/elements`, { show, from, limit: pageElements }));
  const hasKeys = step.verb === "each" && step.settings.has?.startsWith("key");
  const jump = (event: SubmitEvent<HTMLFormElement>): void => {
    event.preventDefault();
    const element = new FormData(event.currentTarget).get("element") as string;
    navigate(step.bodies ? runLink(runId, { task: `${own}[${element}]` }) : urlWith({ element }));
  };
  return (
    <>
      {parts && <Filters parts={parts} isMap={!step.bodies} />}
      <Loaded answer={page} what="the elements">
        {({ elements, next }) => (
          <>
            <ul className="elements">
              {elements.map(({ element, label, state, durationMs, error, attempt, child, progress }) => (
                <li key={element}>
                  <StateIcon state={state} />
                  {step.bodies && (state === "pending" || state === "skipped") ? (
                    <span>{step.name + label.slice(own.length)}</span>
                  ) : (
                    <Link to={step.bodies ? runLink(runId, { task: label }) : urlWith({ element })}>
                      {step.name + label.slice(own.length)}
                    </Link>
                  )}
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
            {(parts?.total ?? (iteration ?? 0) + 1) > pageElements && (
              <form className="pager" onSubmit={jump}>
                <input
                  name="element"
                  type={hasKeys ? "text" : "number"}
                  min={0}
                  required
                  aria-label={`Go to an element by its index${hasKeys ? " or key" : ""}`}
                  placeholder={hasKeys ? "Go to index or key" : "Go to index"}
                />
                {from && <Link to={urlWith({ from: undefined })}>{step.verb === "loop" ? "Latest" : "First"}</Link>}
                {next !== undefined && (
                  <Link to={urlWith({ from: next })}>{step.verb === "loop" ? "Earlier" : "Next"}</Link>
                )}
              </form>
            )}
          </>
        )}
      </Loaded>
    </>
  );
}
