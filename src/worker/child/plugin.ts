import type { WorkflowDefinition } from "../../workflow/definition.ts";
import type { ThreadStatus } from "../thread-status.ts";

/** Takes a slot over for another role than running single tasks. The slot knows it only by the URL of its module. */
export interface WorkerPlugin {
  onMessages(messages: unknown[], blobs: Buffer[]): void;
  /** After each piece that is read: whether the rest of a message is still to come. */
  setReceiving(isHalfRead: boolean): void;
  /** Whether a task took the text as its own. */
  captureOutput(source: "stdout" | "stderr", text: string): boolean;
  /** Whether a running task took an uncaught error as its own. */
  captureError(error: unknown): boolean;
  /** It has nothing left to do, and another is moving in. */
  close(): void;
}

/** What the slot offers a guest. */
export interface PluginContext {
  definitions: WorkflowDefinition[];
  /** It blocks until the letters have left. */
  send(messages: unknown[], blobs: Buffer[]): void;
  writeStatus(status: ThreadStatus): void;
}

export interface PluginModule {
  createPlugin: (setup: unknown, context: PluginContext) => WorkerPlugin;
}
