import { z } from "zod";

// What the API says of runs. The dashboard takes its types from here.

export const instant = z.iso.datetime();

export const runStates = ["running", "in-doubt", "failing", "cancelling", "completed", "failed", "cancelled"] as const;
export const RunState = z.enum(runStates).meta({ id: "RunState" });
export type RunState = z.infer<typeof RunState>;

export const TaskState = z
  .enum([
    "pending",
    "queued",
    "running",
    "waiting",
    "done",
    "skipped",
    "fallback",
    "failed",
    "stopped",
    "in-doubt",
    "owed",
    "undone",
  ])
  .meta({ id: "TaskState" });
export type TaskState = z.infer<typeof TaskState>;

const Cause = z
  .object({
    name: z.string(),
    message: z.string(),
    fields: z.record(z.string(), z.union([z.string(), z.number(), z.boolean()])).optional(),
    get cause(): z.ZodOptional<typeof Cause> {
      return Cause.optional();
    },
    get errors(): z.ZodOptional<z.ZodArray<typeof Cause>> {
      return z.array(Cause).optional().describe("The members of an AggregateError");
    },
    errorsLeftOut: z.int().optional(),
  })
  .meta({ id: "Cause" });

export const Failure = z
  .object({
    ...Cause.shape,
    message: z.string().describe("The error's message, followed by those of its causes"),
    ownMessage: z.string().optional().describe("The error's message alone, if it has causes"),
    stack: z.string().optional(),
    task: z.string().optional(),
    attempt: z.int().optional(),
    runId: z.string().optional().describe("The child run in which it happened"),
  })
  .meta({ id: "Failure" });
export type Failure = z.infer<typeof Failure>;

export const RunSummary = z
  .object({
    id: z.string(),
    workflow: z.string(),
    state: RunState,
    createdAt: instant,
    endedAt: instant.optional(),
    error: Failure.optional(),
    undoError: Failure.optional(),
    parent: z.string().optional().describe("The run that called it"),
  })
  .meta({ id: "RunSummary" });
export type RunSummary = z.infer<typeof RunSummary>;

export const next = z.int().optional().describe("Give it as `before` to go on. Without it, there are no more");

export const RunPage = z.object({ runs: z.array(RunSummary), next }).meta({ id: "RunPage" });
export type RunPage = z.infer<typeof RunPage>;

export const RunCounts = z.record(RunState, z.int()).meta({ id: "RunCounts" });
export type RunCounts = z.infer<typeof RunCounts>;

export const RunResult = RunSummary.extend({ output: z.unknown().optional() }).meta({ id: "RunResult" });
export type RunResult = z.infer<typeof RunResult>;

export const Reason = z
  .object({
    kind: z.string(),
    task: z.string().optional(),
    run: z.string().optional().describe("The child run that it is about"),
    text: z.string(),
  })
  .meta({ id: "Reason" });
export type Reason = z.infer<typeof Reason>;

export const Unsettled = z
  .object({
    run: z.string(),
    task: z.string(),
    kind: z.enum(["doubt", "owed-undo", "undo-in-doubt", "failed-undo"]),
    cause: z.string().optional().describe("What happened to the last attempt"),
    repeatable: z.boolean().describe("Whether `repeat` is one of the ways to settle it"),
    assumed: z.boolean().describe("The undo failed on a result that a person gave"),
  })
  .meta({ id: "Unsettled" });
export type Unsettled = z.infer<typeof Unsettled>;

const sinceStart = z.number().optional().describe("Milliseconds since the run was created");

export const TaskSummary = z
  .object({
    name: z.string(),
    state: TaskState,
    attempt: z.int(),
    durationMs: z.number().optional(),
    error: Failure.optional(),
    parts: z
      .object({ total: z.int() })
      .extend(
        Object.fromEntries(TaskState.options.map((state) => [state, z.int().optional()])) as Record<
          TaskState,
          z.ZodOptional<z.ZodInt>
        >,
      )
      .optional()
      .describe("For a map: its elements or batches, by state"),
    undo: z.object({ state: TaskState, startMs: sinceStart, endMs: sinceStart }).optional(),
    readyMs: sinceStart,
    startMs: sinceStart,
    endMs: sinceStart,
  })
  .meta({ id: "TaskSummary" });
export type TaskSummary = z.infer<typeof TaskSummary>;

export const Run = RunSummary.extend({
  version: z.string().optional(),
  graph: z.string().describe("The hash under which /api/graphs has its graph"),
  input: z.unknown().optional(),
  output: z.unknown().optional(),
  omitted: z.array(z.enum(["input", "output"])).describe("Too large to be given here; see /input and /result"),
  tasks: z.array(TaskSummary),
  criticalPath: z.array(z.string()),
  waitingFor: z.array(Reason),
  unsettled: z.array(Unsettled).describe("What only a person can settle, in the run and its children"),
  traceId: z.string(),
}).meta({ id: "Run" });
export type Run = z.infer<typeof Run>;

export const Part = z
  .object({
    label: z.string(),
    element: z.int().optional().describe("Its index in the map's list; for a batch, that of its first element"),
    state: TaskState,
    attempt: z.int(),
    durationMs: z.number().optional(),
    error: Failure.optional(),
    node: z.string().optional().describe("Where it runs or ran, while that node is up"),
    child: z.string().optional().describe("The run that it called"),
  })
  .meta({ id: "Part" });
export type Part = z.infer<typeof Part>;

export const PartPage = z.object({ elements: z.array(Part), next: z.int().optional() }).meta({ id: "PartPage" });
export type PartPage = z.infer<typeof PartPage>;

export const Task = Part.extend({
  attempts: z
    .array(z.object({ attempt: z.int(), at: instant, undo: z.boolean(), text: z.string() }))
    .describe("What became of each attempt that gave no result"),
}).meta({ id: "Task" });
export type Task = z.infer<typeof Task>;

export const Preview = z
  .object({ text: z.string().describe("The value as JSON, or the start of that"), cut: z.boolean() })
  .meta({ id: "Preview" });
export type Preview = z.infer<typeof Preview>;

export const TaskValues = z
  .object({
    inputs: z.array(z.object({ name: z.string(), from: z.string(), value: Preview.optional() })),
    output: Preview.optional(),
  })
  .meta({ id: "TaskValues" });
export type TaskValues = z.infer<typeof TaskValues>;

export const LogPage = z
  .object({
    lines: z.array(
      z.object({
        id: z.int(),
        at: instant,
        task: z.string(),
        undo: z.boolean(),
        attempt: z.int(),
        source: z.enum(["log", "stdout", "stderr", "engine"]),
        text: z.string(),
      }),
    ),
    next: z.int().optional().describe("Give it as `before` for older lines"),
  })
  .meta({ id: "LogPage" });
export type LogPage = z.infer<typeof LogPage>;
