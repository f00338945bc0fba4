import { z } from "zod";
import { instant, RunSummary } from "./runs.ts";

export const JsonSchema = z.record(z.string(), z.unknown());

export const GraphStep = z
  .object({
    name: z.string(),
    verb: z.enum(["input", "task", "map", "call", "sleep", "signal", "scan"]),
    sources: z.array(z.int()).describe("The steps whose values it receives, by their place in `steps`"),
    after: z.array(z.int()).describe("The steps that it only waits for"),
    each: z.boolean().describe("Whether it is done for each element of a list"),
    batch: z.int().optional(),
    child: z.string().optional().describe("The workflow that it calls"),
    schema: JsonSchema.optional().describe("Of the input or the signal"),
    settings: z.record(z.string(), z.string()).describe("Its options, in words"),
  })
  .meta({ id: "GraphStep" });
export type GraphStep = z.infer<typeof GraphStep>;

export const Graph = z
  .object({
    name: z.string(),
    version: z.string().optional(),
    steps: z.array(GraphStep).describe("The input comes first"),
  })
  .meta({ id: "Graph" });
export type Graph = z.infer<typeof Graph>;

export const Workflow = z
  .object({
    name: z.string(),
    version: z.string().optional(),
    graph: z.string(),
    tasks: z.int(),
    startable: z.boolean().describe("False if no node has ever served it, or if it can only be a stream"),
    nodes: z.int().describe("How many nodes serve it now"),
    latest: z
      .array(RunSummary.pick({ id: true, state: true, createdAt: true }))
      .describe("Its last ten runs, newest first"),
    schedule: z.object({ cron: z.string(), timezone: z.string(), nextAt: instant.optional() }).optional(),
  })
  .meta({ id: "Workflow" });
export type Workflow = z.infer<typeof Workflow>;

export const WorkflowList = z.object({ workflows: z.array(Workflow) }).meta({ id: "WorkflowList" });
export type WorkflowList = z.infer<typeof WorkflowList>;

export const ScheduleList = z
  .object({
    schedules: z.array(
      z.object({
        workflow: z.string(),
        cron: z.string(),
        timezone: z.string(),
        nextAt: instant.optional().describe("Absent while no node serves the workflow"),
        lastRun: z.string().optional(),
        omitted: z
          .array(
            z.object({
              reason: z.enum(["skipped", "missed"]),
              first: instant,
              last: instant,
              count: z.int(),
              more: z.literal(true).optional().describe("There were more times than were counted"),
              run: z.string().optional().describe("For skipped times, the run that was unfinished"),
            }),
          )
          .describe("The last 50 spans of times that got no run, newest first"),
      }),
    ),
  })
  .meta({ id: "ScheduleList" });
