import { useState, type ReactNode } from "react";
import { withQuery } from "../lib/api.ts";
import { capped, count, figure, plural } from "../lib/format.ts";
import { useLive } from "../lib/live.ts";
import { useParams } from "../lib/router.tsx";
import type { ApiCluster, ApiDecisionList, ApiHistory } from "../lib/schemas.ts";
import { Card, Choices, Heading } from "../parts/Layout.tsx";
import { Loaded } from "../parts/Notices.tsx";
import { Charts } from "./Charts.tsx";
import { Decisions } from "./Decisions.tsx";
import { Lanes } from "./Lanes.tsx";
import { Nodes } from "./Nodes.tsx";

const ranges: [string, string][] = [
  ["5m", "5 min"],
  ["1h", "1 hour"],
  ["24h", "24 hours"],
  ["7d", "7 days"],
];

function Tiles({ cluster: { nodes, slotsWanted, spaces } }: { cluster: ApiCluster }): ReactNode {
  const up = nodes.filter(({ state }) => state !== "silent");
  const sum = (name: "slots" | "tasksPerSecond" | "busySlots"): number =>
    up.reduce((total, node) => total + node[name], 0);
  const troubles = ["silent", "unhealthy"].flatMap((trouble) => {
    const amount = nodes.filter(({ state }) => state === trouble).length;
    return amount > 0 ? `${amount} ${trouble}` : [];
  });
  const tiles = [
    ["Nodes", count(up.length), troubles.join(", ") || (up.length > 0 ? "all up" : "none up")],
    ["Slots", count(sum("slots")), slotsWanted === undefined ? "" : `${count(slotsWanted)} wanted`],
    ["Tasks a second", figure(sum("tasksPerSecond")), `${figure(sum("busySlots"))} slots busy`],
    ["Running", capped(spaces.running), "tasks in flight"],
    ["Waiting", capped(spaces.waiting), spaces.limited > 0 ? `+ ${capped(spaces.limited)} behind limits` : "tasks"],
    ["Events", capped(spaces.events), `due, and ${plural(spaces.timers, "timer")}`],
  ];
  return (
    <dl className="tiles">
      {tiles.map(([name, value, note]) => (
        <div key={name} className="card">
          <dt>{name}</dt>
          <dd>
            <b>{value}</b> <span className="muted">{note}</span>
          </dd>
        </div>
      ))}
    </dl>
  );
}

export function ClusterPage(): ReactNode {
  const { range } = useParams();
  const cluster = useLive<ApiCluster>("/api/cluster");
  const history = useLive<ApiHistory>(withQuery("/api/cluster/history", { range }));
  const decisions = useLive<ApiDecisionList>(withQuery("/api/cluster/decisions", { limit: range ? 1000 : 200 }));
  const [cursor, setCursor] = useState<number>();
  return (
    <>
      <Heading title="Cluster" badge={<span className="muted mono store">{cluster.data?.store}</span>}>
        <Choices label="Time range" param="range" current={range} choices={ranges} />
      </Heading>
      <Loaded answer={cluster} what="the cluster">
        {(data) => (
          <>
            <Tiles cluster={data} />
            <div className="beside">
              <Loaded answer={history} what="the history">
                {(past) => (
                  <Charts
                    history={past}
                    decisions={decisions.data?.decisions ?? []}
                    cursor={cursor}
                    setCursor={setCursor}
                  />
                )}
              </Loaded>
              <Card title="Decisions" note="and healings, newest first">
                <Loaded answer={decisions} what="the decisions">
                  {(list) => <Decisions decisions={list.decisions} setCursor={setCursor} />}
                </Loaded>
              </Card>
            </div>
            <Nodes nodes={data.nodes} />
            <Lanes lanes={data.lanes} />
          </>
        )}
      </Loaded>
    </>
  );
}
