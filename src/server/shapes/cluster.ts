import { z } from "zod";
import { instant } from "./runs.ts";

export const ClusterNode = z
  .object({
    name: z.string(),
    state: z.enum(["up", "draining", "unhealthy", "silent"]),
    problem: z.string().optional().describe("Why an unhealthy node cannot start workers"),
    joinedAt: instant,
    controller: z.boolean(),
    slots: z.int(),
    shards: z.int().describe("It is a navigator if it has any"),
    dispatchers: z.int(),
    processors: z.int(),
    running: z.int(),
    tasksPerSecond: z.number(),
    busySlots: z.number(),
    labels: z.array(z.string()),
    workflows: z.array(z.string()),
    run: z.string().optional().describe("The id of the `flyball run` that it is"),
  })
  .meta({ id: "ClusterNode" });
export type ClusterNode = z.infer<typeof ClusterNode>;

const RunsInNeed = z
  .object({
    count: z.int().describe("It stops at 10,000"),
    runs: z
      .array(z.object({ id: z.string(), workflow: z.string(), reason: z.string().optional() }))
      .describe("Up to 20 of them"),
  })
  .meta({ id: "RunsInNeed" });

export const Cluster = z
  .object({
    store: z.string(),
    nodes: z.array(ClusterNode),
    slotsWanted: z.int().optional(),
    attention: z
      .object({ stranded: RunsInNeed, inDoubt: RunsInNeed, owesUndo: RunsInNeed })
      .describe("The runs that need a person. A stranded run is one that no node can serve"),
    spaces: z
      .object({ events: z.int(), timers: z.int(), waiting: z.int(), limited: z.int(), running: z.int() })
      .describe("Each count stops at 100,000"),
    lanes: z
      .array(
        z.object({
          workflow: z.string(),
          task: z.string(),
          inFlight: z.int(),
          limit: z.number(),
          reason: z.string().optional(),
        }),
      )
      .describe("The busiest task names over all nodes, each with what sets its limit"),
  })
  .meta({ id: "Cluster" });
export type Cluster = z.infer<typeof Cluster>;

export const Decision = z
  .object({
    at: instant,
    kind: z.string(),
    text: z.string(),
    figures: z.record(z.string(), z.number().nullable()).optional(),
  })
  .meta({ id: "Decision" });
export type Decision = z.infer<typeof Decision>;

export const DecisionList = z
  .object({ decisions: z.array(Decision).describe("Newest first") })
  .meta({ id: "DecisionList" });
export type DecisionList = z.infer<typeof DecisionList>;

export const History = z
  .object({
    from: instant,
    stepMs: z.int(),
    steps: z.int(),
    series: z
      .record(z.string(), z.array(z.number().nullable()))
      .describe("By name, the mean of each step from `from` on. It is null where no node was up"),
  })
  .meta({ id: "History" });
export type History = z.infer<typeof History>;
