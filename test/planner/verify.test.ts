import { expect, it } from "vitest";
import { type Graph, type Timetable, verify } from "../../src/planner/index.ts";
import { graph } from "./fixtures.ts";

const TASKS = { a: 4, b: 3, c: { time: 2, wait: 1 } };
const EDGES = { "a b": { time: 4, send: 1, receive: 1 }, "a c": 4 };
const MACHINE = { processors: 2, ports: 2 };

function timetable({ b = 8, c = 11, sent = 4, throughput = 0.1, replicas = 1 } = {}): Timetable {
  return {
    throughput,
    latency: Math.max(b + 3, c + 3),
    clusters: [
      { replicas, tasks: [{ id: "a", start: 0 }] },
      {
        replicas: 1,
        tasks: [
          { id: "b", start: b },
          { id: "c", start: c },
        ],
      },
    ],
    transfers: ["b", "c"].map((to) => ({ from: "a", to, fromCluster: 0, toCluster: 1, start: sent })),
  };
}

const GRAPH = graph(TASKS, EDGES);
const GOOD = timetable();
const ordered = (id: "a" | "c", wait = 0): Graph =>
  graph({ ...TASKS, [id]: { time: id === "a" ? 4 : 2, wait, ordered: true } }, EDGES);
const twice = { ...GOOD, clusters: [...GOOD.clusters, GOOD.clusters[0]!] };

it("accepts a valid timetable", () => {
  expect(verify(GRAPH, GOOD, MACHINE, { throughput: 0.1, latency: 14 })).toEqual([]);
});

it.each<[string, Timetable, Graph?]>([
  ["two things on its processor", timetable({ c: 10 })],
  ["two things on its processor", timetable({ c: 19 })],
  ["two things on its processor", timetable({ c: 16 })],
  ["two things on its processor", timetable({ throughput: 0.21 })],
  ["`b` starts before it has the result of `a`", timetable({ b: 7.999 })],
  ["`c` starts before it has", { ...GOOD, transfers: GOOD.transfers.slice(0, 1) }],
  ["starts before its value is made", timetable({ sent: 3 })],
  ["takes longer than the time between two items of a replica", timetable({ throughput: 0.3 })],
  ["uses 3 processors", timetable({ replicas: 2 })],
  ["has 1.5 replicas", timetable({ replicas: 1.5 })],
  ["`a` is ordered", timetable({ replicas: 2 }), ordered("a")],
  ["`c` is ordered", GOOD, ordered("c", 9)],
  ["`a` may not be duplicated", twice, graph({ ...TASKS, a: { time: 4, duplicable: false } }, EDGES)],
  ["`d` is in no cluster", GOOD, graph({ ...TASKS, d: 1 }, EDGES)],
  ["is not an edge between two clusters", GOOD, graph(TASKS, { "a b": 4 })],
  ["unknown, repeated or has no start", timetable({ c: -1 })],
  ["its latency is 14, not 13", { ...GOOD, latency: 13 }],
  ["the latency is not a time", { ...GOOD, latency: NaN }],
  ["throughput is not a positive number", timetable({ throughput: NaN })],
])("finds: %s (%#)", (fault, plan, of = GRAPH) => {
  expect(verify(of, plan, MACHINE).join("\n")).toContain(fault);
});

it("counts ports, and holds a plan to its objective", () => {
  expect(verify(GRAPH, GOOD, { ...MACHINE, ports: 1 })).toContain("cluster 0 has more than 1 transfer at once");
  expect(verify(GRAPH, GOOD, MACHINE, { throughput: 0.11, latency: 13 })).toHaveLength(2);
});

it("lets one transfer serve edges with the same value", () => {
  const shared = { ...GRAPH, edges: GRAPH.edges.map((edge) => ({ ...edge, value: 1 })) };
  expect(verify(shared, { ...GOOD, transfers: GOOD.transfers.slice(0, 1) }, MACHINE)).toEqual([]);
});
