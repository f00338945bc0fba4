import { memo, type ReactNode } from "react";
import { clockTime, dateTime, figure } from "../lib/format.ts";
import type { Decision } from "../lib/shapes.ts";
import { Empty } from "../parts/Notices.tsx";

interface DecisionsProps {
  decisions: Decision[];
  /** Points the charts at the time of the one that is looked at. */
  setCursor: (at: number | undefined) => void;
}

function words(name: string): string {
  return name.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`).replaceAll("-", " ");
}

export const Decisions = memo(function Decisions({ decisions, setCursor }: DecisionsProps): ReactNode {
  if (decisions.length === 0)
    return <Empty title="Nothing is decided yet">The controller explains here each change that it makes.</Empty>;
  const leave = (): void => setCursor(undefined);
  return (
    <ol className="decisions" onPointerLeave={leave} onBlur={leave}>
      {decisions.map(({ at, kind, text, figures = {} }) => {
        const point = (): void => setCursor(Date.parse(at));
        return (
          <li
            key={at + text}
            className={kind === "heal" ? "healing" : undefined}
            onPointerEnter={point}
            onFocus={point}
          >
            <details>
              <summary>
                <b>{kind === "heal" ? "healing" : words(kind)}</b>
                <time dateTime={at}>{clockTime(at)}</time>
                <span>{text}</span>
              </summary>
              <p className="muted">
                {[
                  dateTime(at),
                  ...Object.entries(figures).map(
                    ([name, value]) => `${words(name)} ${value === null ? "–" : figure(value)}`,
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
