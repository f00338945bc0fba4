// The run page's list of the latest events that the run's tasks have emitted. A run that has none shows nothing.
import type { ReactNode } from "react";
import { path } from "../lib/api.ts";
import { formatCount } from "../lib/format.ts";
import { useLive } from "../lib/live.ts";
import type { ApiEventList, ApiRun } from "../lib/schemas.ts";
import { Card } from "../components/Layout.tsx";

export function Events({ run }: { run: ApiRun }): ReactNode {
  const events = useLive<ApiEventList>(path`/api/runs/${run.id}/events/latest`).data?.events ?? [];
  if (events.length === 0) return null;
  const retractions = events.filter(({ retracted }) => retracted);
  return (
    <Card title="Events" note={`${formatCount(events.at(-1)!.id)} so far, newest first`}>
      <div className="logs events" tabIndex={0} role="group" aria-label="Events">
        {events.toReversed().map(({ id, task, attempt, name, value, retracted }) => {
          const isRetracted = retractions.some((by) => by.id > id && by.task === task && by.attempt === attempt);
          const Text = isRetracted ? "del" : "span";
          return (
            <div key={id} className={retracted ? "engine" : undefined}>
              <em>{id}</em>
              <em>{attempt > 1 ? `${task} #${attempt}` : task}</em>
              <Text>
                {retracted ? "retracted, because the attempt gave no result" : <b>{name}</b>}
                {value && ` ${value.text}${value.cut ? "…" : ""}`}
              </Text>
            </div>
          );
        })}
      </div>
    </Card>
  );
}
