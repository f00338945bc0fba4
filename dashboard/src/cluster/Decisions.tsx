import { memo, type ReactNode } from "react";
import { clockTime, dateTime, figure, sentence } from "../lib/format.ts";
import type { ApiDecision } from "../lib/schemas.ts";
import { Empty } from "../parts/Notices.tsx";

interface DecisionsProps {
  decisions: ApiDecision[];
  /** Points the charts at the time of the one that is looked at. */
  setCursor: (at: number | undefined) => void;
}

const titles: Record<string, string> = { heal: "healing", admit: "in-flight limit", want: "slots wanted" };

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
                <b>{titles[kind] ?? words(kind)}</b>
                <time dateTime={at}>{clockTime(at)}</time>
                <span>{sentence(text)}</span>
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
