// The log lines of a stream's tasks that are not stored yet. processor-pool.ts adds them, and each commit takes them.
// The client reads them back with `logLinesIn`. Of a long log, only the first lines (the head) and the last lines (the
// tail) are stored.
import { LogTail, toStoredLine } from "../worker/log.ts";
import type { TaskLogLine } from "./transport/protocol.ts";

/**
 * Part of the store's format: a commit's lines are one JSON list of these. A line has its task's label and not its
 * step's index, because a stream may be resumed with another graph.
 */
export interface StreamLogLine extends TaskLogLine {
  at: number;
}

/**
 * The pending lines cause a commit when they have `due` characters. `max` bounds their memory while the store does not
 * answer.
 */
const pendingChars = { due: 2 ** 20, max: 16 * 2 ** 20 };
/** The estimated size of a line's fields other than its text. */
const charsPerLine = 100;

export class PendingLog {
  readonly #lines: StreamLogLine[] = [];
  #chars = 0;
  /** The tails of running attempts' logs, by processor, and then by item and task. */
  readonly #tails = new Map<object, Map<string, LogTail<StreamLogLine>>>();

  get isDue(): boolean {
    return this.#chars > pendingChars.due;
  }

  add(line: StreamLogLine): void {
    if (this.#chars > pendingChars.max) return;
    const text = toStoredLine(line.text);
    this.#lines.push({ ...line, text });
    this.#chars += text.length + charsPerLine;
    if (this.#chars > pendingChars.max)
      // The source "engine" marks a line that Flyball wrote, and not the task.
      this.#lines.push({ ...line, source: "engine", text: "the store is behind, and lines from here on are missing" });
  }

  /** Keeps a line that came after the head of its log, until the attempt is over and the tail is known. */
  hold(processor: object, line: StreamLogLine): void {
    const tails = this.#tails.get(processor) ?? new Map<string, LogTail<StreamLogLine>>();
    const key = `${line.item} ${line.task}`;
    const tail = tails.get(key) ?? new LogTail();
    this.#tails.set(processor, tails.set(key, tail));
    tail.add({ ...line, text: toStoredLine(line.text) });
  }

  /** Adds the lines that are held for an attempt which is over, or for all attempts of a processor which is gone. */
  release(processor: object, attempt?: Pick<StreamLogLine, "item" | "task">): void {
    const tails = this.#tails.get(processor);
    if (!tails) return;
    for (const key of attempt ? [`${attempt.item} ${attempt.task}`] : tails.keys()) {
      for (const line of tails.get(key)?.lines ?? []) this.add(line);
      tails.delete(key);
    }
    if (tails.size === 0) this.#tails.delete(processor);
  }

  take(): Buffer | undefined {
    this.#chars = 0;
    return this.#lines.length === 0 ? undefined : Buffer.from(JSON.stringify(this.#lines.splice(0)));
  }
}

export function logLinesIn(data: Buffer): StreamLogLine[] {
  return JSON.parse(String(data)) as StreamLogLine[];
}
