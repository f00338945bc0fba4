import { isUndoRow } from "../../store/row-codec.ts";
import type { WorkerTask } from "../../worker/parent/worker-handle.ts";
import type { Catalog } from "../../worker/protocol.ts";
import type { StopRequest } from "../../store/batch.ts";
import type { Job } from "../../store/records.ts";
import { hasLabels, queueIdOf, signature, undoSignature, type Step } from "../../workflow/graph.ts";
import type { AttemptSpec } from "../../workflow/attempt.ts";
import type { Grant } from "../../admission/adaptive-limit.ts";

/** A task that this node has the code and the labels for. */
export interface TaskQueue {
  id: number;
  signature: string;
  workflow: string;
  /** Its name in reports. */
  task: string;
  /** From this node's code, not from any run's stored graph: a new timeout or label holds from the deploy on. */
  step: Step;
  /** Its jobs that are claimed and have not ended. */
  inFlight: number;
}

/** A claimed job, from its claim to its end. */
export interface ClaimedTask extends WorkerTask {
  job: Job;
  queue: TaskQueue;
  spec: AttemptSpec;
  args: readonly Buffer[];
  grant: Grant;
}

export function queuesOf(graphs: Catalog["graphs"], pool: number, labels: readonly string[]): TaskQueue[] {
  return graphs.flatMap(({ graph }) =>
    graph.steps
      .filter((step) => hasLabels(step, labels))
      .flatMap((step) => {
        const queue = (stepSignature: string, task: string, step: Step): TaskQueue => {
          return {
            id: queueIdOf(pool, stepSignature),
            signature: stepSignature,
            workflow: graph.name,
            task,
            step,
            inFlight: 0,
          };
        };
        const stepSignature = signature(graph, step);
        // Also where this code has no undo: a run that began with one then fails with the reason, and does not wait.
        return [
          queue(stepSignature, step.name, step),
          queue(undoSignature(stepSignature), `${step.name} (undo)`, { ...step, via: undefined }),
        ];
      }),
  );
}

/** Whether the task may be killed to free its slot. */
export function isRepeatable({ queue, spec }: ClaimedTask): boolean {
  return !spec.once && (queue.step.effect === "none" || queue.step.effect === "idempotent");
}

/** A halt spares undos, and unless it aborts, also the tasks that run again to give an undo its result. */
export function isStoppedBy({ run, abort }: StopRequest, { job, spec }: Pick<ClaimedTask, "job" | "spec">): boolean {
  return job.run === run && !isUndoRow(job) && (abort || !spec.forUndo);
}
