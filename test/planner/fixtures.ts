import fc from "fast-check";
import type { Edge, Graph, Task } from "../../src/planner/index.ts";

/** `graph({ a: 1, b: { time: 2, ordered: true } }, { "a b": 5 })` */
export function graph(
  tasks: Record<string, number | Omit<Task, "id">>,
  edges: Record<string, number | Omit<Edge, "from" | "to">> = {},
): Graph {
  const fields = <T>(value: number | T): T | { time: number } => (typeof value === "number" ? { time: value } : value);
  return {
    tasks: Object.entries(tasks).map(([id, task]) => ({ id, ...fields(task) })),
    edges: Object.entries(edges).map(([ends, edge]) => {
      const [from = "", to = ""] = ends.split(" ");
      return { from, to, ...fields(edge) };
    }),
  };
}

/** A cheap source whose result is slow to send, and two long branches. */
export const FORK = graph(
  { load: 1, left: 10, right: 10, join: 1 },
  { "load left": 30, "load right": 30, "left join": 1, "right join": 1 },
);

export const LOW = { effort: "low" } as const;

export const workOf = ({ tasks }: Graph): number => tasks.reduce((work, task) => work + task.time, 0);

const time = fc.oneof(
  fc.integer({ min: 0, max: 12 }),
  fc.integer({ min: 1, max: 40_000 }).map((n) => n / 997),
);
const rarely = <T>(value: fc.Arbitrary<T>): fc.Arbitrary<T | undefined> =>
  fc.oneof({ arbitrary: fc.constant(undefined), weight: 3 }, value);
const share = rarely(fc.constantFrom(0.1, 0.5, 1));

/** Graphs with every feature of the model. The first task always takes time, so there is a highest rate. */
export function anyGraph(tasksMax: number): fc.Arbitrary<Graph> {
  const input = fc.record({
    pick: fc.nat(),
    time,
    send: share,
    receive: share,
    value: rarely(fc.constantFrom("x", "y")),
  });
  const task = fc.record({
    time,
    wait: rarely(time),
    ordered: rarely(fc.boolean()),
    duplicable: rarely(fc.boolean()),
    inputs: fc.array(input, { maxLength: 3 }),
  });
  return fc.array(task, { minLength: 1, maxLength: tasksMax, size: "max" }).map((tasks) => ({
    tasks: tasks.map(({ inputs, time, ...rest }, i) => ({ id: `t${i}`, time: i === 0 ? time + 1 : time, ...rest })),
    edges: tasks.flatMap(({ inputs }, i) =>
      [...new Map(i === 0 ? [] : inputs.map((each) => [each.pick % i, each]))].map(
        ([from, { time, send = 0, receive = 0, value }]) => ({
          from: `t${from}`,
          to: `t${i}`,
          time,
          send: send * time,
          receive: receive * time,
          value,
        }),
      ),
    ),
  }));
}

export const anyMachine = fc.record({
  processors: fc.constantFrom(1, 2, 3, 5, 8, 40),
  ports: fc.integer({ min: 1, max: 3 }),
});
