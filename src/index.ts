import type { ConnectOptions, Engine, OpenOptions } from "./client/types.ts";

export { workflow, type WorkflowOptions } from "./workflow/workflow.ts";
export { command, http, Overloaded, type CommandSpec, type HttpSpec } from "./workflow/actions.ts";
export { FlyballError, InputError } from "./values/errors.ts";
export { ItemError, RunError, type Unsettled } from "./client/errors.ts";
export type { Workflow } from "./workflow/definition.ts";
export type { Context, Flow, LimitOption, RetryPolicy, TaskOptions } from "./workflow/flow.ts";
export type { Effect } from "./workflow/graph.ts";
export type { Handle } from "./workflow/handle.ts";
export type { Duration } from "./values/units.ts";
export type { TelemetryOptions } from "./telemetry/settings.ts";
export { strategyNames } from "./values/strategy-names.ts";
export type * from "./controller/strategies.ts";
export type { TuningOptions } from "./node/tuning.ts";
export type { RetryOptions } from "./client/retry.ts";
export type { RunStatus, TaskStatus } from "./client/status.ts";
export type { Stream, StreamOptions, StreamResult, StreamStatus } from "./client/stream.ts";
export type { ConnectOptions, Engine, OpenOptions, Run, StartOptions } from "./client/types.ts";

// The engine is loaded on first use, so that a workflow file, which every slot loads, costs only the builder.

/** Makes this process a node that serves the workflows, and gives a client. */
export async function open(options: OpenOptions): Promise<Engine> {
  return (await import("./client/open.ts")).open(options);
}

/** Gives a client that runs no task. */
export async function connect(options?: ConnectOptions): Promise<Engine> {
  return (await import("./client/open.ts")).connect(options);
}
