import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { evaluate, type Placement, unroll, verify } from "../../src/planner/index.ts";
import { ReservationTable } from "../../src/planner/timetable/reservation-table.ts";
import { graph } from "./fixtures.ts";

/** `placed("a b", "c*2")` is two clusters, the second with two replicas. */
function placed(...clusters: string[]): Placement {
  return {
    clusters: clusters.map((cluster) => {
      const [ids = "", replicas = 1] = cluster.split("*");
      return { replicas: Number(replicas), tasks: ids.split(" ").map((id) => ({ id })) };
    }),
  };
}

it("finds the same room in a reservation table as counting each time unit does", () => {
  const bookings = fc.array(fc.tuple(fc.nat(50), fc.integer({ min: 1, max: 9 })), { maxLength: 40, size: "max" });
  const property = fc.property(
    fc.integer({ min: 9, max: 80 }),
    fc.integer({ min: 1, max: 3 }),
    bookings,
    (cycle, capacity, wanted) => {
      const table = new ReservationTable(capacity, 1e-9, { spent: 0 });
      table.reset(cycle);
      const slots = new Array<number>(cycle).fill(0);
      for (const [earliest, length] of wanted) {
        const covered = (start: number): number[] => Array.from({ length }, (_, i) => (start + i) % cycle);
        const start = slots
          .map((_, i) => earliest + i)
          .find((each) => covered(each).every((slot) => slots[slot]! < capacity));
        expect(table.fit(earliest, length)).toBe(start ?? Infinity);
        if (start === undefined) continue;
        table.book(start, length);
        for (const slot of covered(start)) slots[slot]!++;
      }
    },
  );
  fc.assert(property, { seed: 1, numRuns: 150 });
});

describe("evaluate", () => {
  it("asks for a throughput if nothing limits the rate", () => {
    expect(() => evaluate(graph({ a: 0 }), placed("a"))).toThrow("nothing in this placement limits the rate");
  });

  const spread = graph({ a: 1, b: 1, c: 1 }, { "a b": 4, "a c": 4 });

  it("queues transfers for a port", () => {
    const latency = (ports: number): number =>
      evaluate(spread, placed("a", "b", "c"), { ports, throughput: 0.1 }).latency;
    expect([latency(1), latency(2)]).toEqual([10, 6]);
  });

  it("gives the highest rate and its bottleneck", () => {
    expect(evaluate(spread, placed("a", "b", "c"), { ports: 1 })).toMatchObject({
      throughput: 1 / 8,
      computationRate: 1,
      communicationRate: 1 / 8,
      bottleneck: { kind: "ports", cluster: 0 },
    });
    expect(evaluate(spread, placed("a b c*2"), { throughput: 5 })).toMatchObject({
      throughput: 2 / 3,
      communicationRate: null,
      bottleneck: { kind: "processor" },
    });
  });

  it("sends a shared value once", () => {
    const shared = { ...spread, edges: spread.edges.map((edge) => ({ ...edge, value: "photo" })) };
    const transfers = (of: typeof spread): number =>
      evaluate(of, placed("a", "b c"), { throughput: 0.1 }).transfers.length;
    expect([transfers(shared), transfers(spread)]).toEqual([1, 2]);
  });

  it("holds both processors for encoding and decoding", () => {
    const coded = graph({ a: 2, b: 2 }, { "a b": { time: 4, send: 3, receive: 1 } });
    const found = evaluate(coded, placed("a", "b"));
    expect(found).toMatchObject({
      throughput: 1 / 5,
      latency: 8,
      clusters: [{ utilisation: 1 }, { utilisation: expect.closeTo(0.6) }],
    });
    const second = unroll(coded, found, 2).filter((bar) => bar.item === 1 && bar.kind !== "transfer");
    expect(second.map(({ kind, cluster, start, end }) => [kind, cluster, start, end])).toEqual([
      ["task", 0, 5, 7],
      ["send", 0, 7, 10],
      ["receive", 1, 10, 11],
      ["task", 1, 11, 13],
    ]);
  });

  it("makes an item wait where the next one holds the processor", () => {
    const loop = graph({ a: 4, b: 5, c: 3 }, { "a b": 1, "b c": 1 });
    const latency = (home: string): number => evaluate(loop, placed(home, "b"), { throughput: 0.1 }).latency;
    expect([latency("a c"), latency("a c*2")]).toEqual([17, 14]);
  });

  it("fills a cycle completely, where starting early would leave useless gaps", () => {
    const waits = graph({ a: { time: 3, wait: 1 }, b: { time: 3, wait: 1 }, c: 4 }, { "a b": 0, "b c": 0 });
    const found = evaluate(waits, placed("a b c"), { throughput: 0.1 });
    expect(found.throughput).toBe(0.1);
    expect(verify(waits, found, { processors: 1 })).toEqual([]);
  });

  it.each([
    [["a b"], "`c` is in no cluster"],
    [["a b c d"], "`d` is not in the graph"],
    [["a b c*2"], "`c` is ordered"],
    [["a b c", "b"], "`b` may not be duplicated"],
    [["a b*0", "c"], "replicas of cluster 0"],
  ])("refuses %j", (clusters, message) => {
    const strict = graph({ a: 1, b: { time: 1, duplicable: false }, c: { time: 1, ordered: true } });
    expect(() => evaluate(strict, placed(...clusters))).toThrow(message);
  });
});
