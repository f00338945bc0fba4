// The cluster page's list of the controller's decisions, each with the numbers that led to it.
import { memo, type ReactNode } from "react";
import { formatTime, formatDateTime, formatNumber, capitalize } from "../lib/format.ts";
import type { ApiDecision } from "../lib/schemas.ts";
import { Empty } from "../components/Notices.tsx";

interface DecisionsProps {
  decisions: ApiDecision[];
  /** Moves the charts' cursor to the time of the decision that has the pointer or the focus. */
  setCursor: (at: number | undefined) => void;
}

const titles: Record<string, string> = { heal: "recovery", admit: "in-flight limit", want: "slots wanted" };

function toWords(name: string): string {
  return name.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`).replaceAll("-", " ");
}

export const Decisions = memo(function Decisions({ decisions, setCursor }: DecisionsProps): ReactNode {
  if (decisions.length === 0)
    return <Empty title="The controller has decided nothing yet">Each change that it makes is explained here.</Empty>;
  const clearCursor = (): void => setCursor(undefined);
  return (
    <ol className="decisions" onPointerLeave={clearCursor} onBlur={clearCursor}>
      {decisions.map(({ at, kind, text, figures = {} }) => {
        const moveCursor = (): void => setCursor(Date.parse(at));
        return (
          <li
            key={at + text}
            className={kind === "heal" ? "recovery" : undefined}
            onPointerEnter={moveCursor}
            onFocus={moveCursor}
          >
            <details>
              <summary>
                <b>{titles[kind] ?? toWords(kind)}</b>
                <time dateTime={at}>{formatTime(at)}</time>
                <span>{capitalize(text)}</span>
              </summary>
              <p className="muted">
                {[
                  formatDateTime(at),
                  ...Object.entries(figures).map(
                    ([name, value]) => `${toWords(name)} ${value === null ? "–" : formatNumber(value)}`,
                  ),
                ].join(" · ")}
              </p>
            </details>
          </li>
        );
      })}
    </ol>
  );
});
