import type { OutputLine } from "../../runs/dispatcher/dispatcher.ts";
import type { ToProcessor, ToOwner } from "./protocol.ts";

/** How a processor ended, other than by being let go. */
export interface ProcessorLoss {
  /** `crash`: its process died. `timeout`: it was killed for a task that blocked it. `cut`: no task is to blame. */
  kind: "crash" | "timeout" | "external";
  cause: string;
  /** The trace ids of the task that had the thread, and of the last that began, or 0. */
  activeId: number;
  lastStartedId: number;
  /** The trace ids of tasks that were still running past their timeouts, without blocking the thread. */
  timedOut?: number[];
}

export function externalLoss(cause: string): ProcessorLoss {
  return { kind: "external", cause, activeId: 0, lastStartedId: 0 };
}

/** None of these is called after the channel is closed, or before `open` has returned. */
export interface ChannelListener {
  onReady(): void;
  onMessages(messages: ToOwner[], blobs: Buffer[]): void;
  onLoss(loss: ProcessorLoss): void;
}

/** The way to one processor. */
export interface ProcessorChannel {
  send(messages: ToProcessor[], blobs: Buffer[]): void;
  /** `clean`: it holds no item and may serve again. Otherwise it is killed. */
  close(isReusable: boolean): void;
  /** The trace id of the task that has its thread, where that can be seen. */
  readonly activeId?: number;
}

/** What it takes to move a value from one processor to another. */
export interface LinkCost {
  fixedMs: number;
  msPerByte: number;
}

/** A node, as a place where one stream can have processors. */
export interface ProcessorHost {
  readonly name: string;
  /** The most that it could give. */
  readonly slots: number;
  /** What it gives now. */
  readonly share: number;
  /** The cost of one way between it and the owner. Absent for the owner's own node. */
  readonly linkCost?: LinkCost;
  request(processors: number): void;
  open(listener: ChannelListener): ProcessorChannel;
  /** Kills whatever is still open. */
  close(): void;
}

/** What a stream's code needs from the process around it. */
export interface NodeOutput {
  print: (printed: OutputLine) => void;
  notice: (message: string) => void;
}
