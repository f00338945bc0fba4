// Shows the latest log lines of a run, a task or an element, on the run page and in the task panel. The list follows
// new lines unless the user has scrolled up.
import { useLayoutEffect, useRef, useState, type ReactNode } from "react";
import { path, withQuery } from "../lib/api.ts";
import { formatTime } from "../lib/format.ts";
import { useLive } from "../lib/live.ts";
import { Link, runLink } from "../lib/router.tsx";
import type { ApiLogPage, ApiRun } from "../lib/schemas.ts";
import { Loaded } from "../components/Notices.tsx";

/** A terminal's colour codes are removed, because a page would show them as text. */
const colourCodes = /\p{Cc}\[[\d;]*m/gu;

interface LogsProps {
  run: Pick<ApiRun, "id">;
  task?: string;
  element?: string;
  /** Set if the lines belong to one task, whose name and attempts the page already shows. */
  single?: boolean;
}

export function Logs({ run, task, element, single }: LogsProps): ReactNode {
  const [cursors, setCursors] = useState<number[]>([]);
  const page = useLive<ApiLogPage>(
    withQuery(path`/api/runs/${run.id}/logs`, { task, element, before: cursors.at(-1) }),
  );
  const lines = page.data?.lines.filter(({ source }) => !single || source !== "engine") ?? [];
  const list = useRef<HTMLDivElement>(null);
  const following = useRef(true);
  useLayoutEffect(() => {
    if (following.current) list.current?.scrollTo(0, list.current.scrollHeight);
  }, [page.data]);
  const onScroll = (): void => {
    const { scrollHeight, scrollTop, clientHeight } = list.current!;
    following.current = scrollHeight - scrollTop - clientHeight < 20;
  };
  const goToPage = (others: number[]): void => {
    following.current = true;
    setCursors(others);
  };
  return (
    <Loaded answer={page} what="the logs">
      {({ next }) =>
        lines.length === 0 && next === undefined && cursors.length === 0 ? (
          <p className={task ? "muted" : "empty"}>
            <span>
              Nothing is logged. What a task prints or gives to <code>ctx.log</code> appears here.
            </span>
          </p>
        ) : (
          <>
            <div className="logs" ref={list} onScroll={onScroll} tabIndex={0} role="group" aria-label="Log lines">
              {lines.map((line) => (
                <div key={line.id} className={line.source}>
                  <time title={line.at}>{formatTime(line.at)}</time>
                  {!single && <Link to={runLink(run.id, { task: line.task })}>{line.task}</Link>}
                  <span>
                    {(line.undo || line.attempt > 1) && <em>{line.undo ? "undo " : `#${line.attempt} `}</em>}
                    {line.text.replace(colourCodes, "")}
                  </span>
                </div>
              ))}
            </div>
            {(next !== undefined || cursors.length > 0) && (
              <div className="pager">
                <button type="button" disabled={next === undefined} onClick={() => goToPage([...cursors, next!])}>
                  Older
                </button>
                <button type="button" disabled={cursors.length === 0} onClick={() => goToPage(cursors.slice(0, -1))}>
                  Newer
                </button>
              </div>
            )}
          </>
        )
      }
    </Loaded>
  );
}
