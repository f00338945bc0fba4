// The building blocks that all pages share: headings, cards, tables, groups of links, and times that update.
import type { ReactNode } from "react";
import { useTime } from "../lib/clock.ts";
import { formatAgo, formatDateTime, formatDuration, formatSeconds } from "../lib/format.ts";
import { urlWith, Link, useTitle } from "../lib/router.tsx";

interface HeadingProps {
  title: string;
  /** The list page that the breadcrumb links to. */
  under?: [name: string, to: string];
  badge?: ReactNode;
  children?: ReactNode;
}

export function Heading({ title, under, badge, children }: HeadingProps): ReactNode {
  useTitle(title);
  return (
    <div className="heading">
      {under && (
        <Link className="crumb" to={under[1]}>
          {under[0]}
        </Link>
      )}
      <h1>{title}</h1>
      {badge}
      <div className="tools">{children}</div>
    </div>
  );
}

export function Card(props: { title: string; note?: ReactNode; tools?: ReactNode; children: ReactNode }): ReactNode {
  return (
    <section className="card" aria-label={props.title}>
      <header>
        <h2>{props.title}</h2>
        {props.note && <span className="muted">{props.note}</span>}
        {props.tools && <div className="tools">{props.tools}</div>}
      </header>
      {props.children}
    </section>
  );
}

/** Shows names with their values, and leaves out the names that have no value. */
export function Facts({ of, className = "facts" }: { of: Record<string, ReactNode>; className?: string }): ReactNode {
  return (
    <dl className={className}>
      {Object.entries(of).map(
        ([name, value]) =>
          !!value && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

/** A column whose name begins with ">" holds numbers, and is aligned to the right. */
export function Table({
  columns,
  kind = "",
  children,
}: {
  columns: string[];
  kind?: string;
  children: ReactNode;
}): ReactNode {
  return (
    <div className={`table ${kind}`}>
      <table>
        <thead>
          <tr>
            {columns.map((name) => (
              <th key={name} className={name.startsWith(">") ? "figure" : undefined}>
                {name.replace(/^>/, "")}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </div>
  );
}

interface ChoicesProps {
  label: string;
  param: string;
  current: string | undefined;
  /** The first choice is the default, and is not written into the URL. */
  choices: [value: string, text: ReactNode][];
  className?: "tabs" | "segments" | "chips";
  /** A parameter to remove when the choice changes, such as a position in a list. */
  clears?: string;
}

/** A group of links that each set one parameter of the URL. */
export function Choices({ label, param, current, choices, className = "segments", clears }: ChoicesProps): ReactNode {
  return (
    <nav className={className} aria-label={label}>
      {choices.map(([value, text], index) => (
        <Link
          key={value}
          to={urlWith({ [param]: index > 0 ? value : undefined, ...(clears && { [clears]: undefined }) })}
          aria-current={value === (current ?? choices[0]![0])}
        >
          {text}
        </Link>
      ))}
    </nav>
  );
}

export function TimeAgo({ at }: { at: string }): ReactNode {
  return (
    <time dateTime={at} title={formatDateTime(at)}>
      {useTime((now) => formatAgo(now - Date.parse(at)))}
    </time>
  );
}

/** Shows a duration, which keeps growing until `endedAt` is set. */
export function Elapsed({ createdAt, endedAt }: { createdAt: string; endedAt?: string }): ReactNode {
  const start = Date.parse(createdAt);
  return useTime((now) => {
    if (endedAt) return formatDuration(Date.parse(endedAt) - start);
    const whole = Math.round((now - start) / 1000);
    return whole > 0 ? formatSeconds(whole) : "0 s";
  });
}
