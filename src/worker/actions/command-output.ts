// Collects the stdout of a command, in memory or in a file, and keeps its start and its end to explain a failure.
// `command.ts` creates the collector, and `pipeline.ts` feeds it.
import { createWriteStream, openSync, type WriteStream } from "node:fs";
import { basename } from "node:path";
import { finished } from "node:stream/promises";
import { tooLargeError } from "../../values/storable.ts";
import { limits } from "../../values/limits.ts";
import type { ProgramOutput } from "./pipe-reader.ts";

const MiB = 2 ** 20;
/**
 * How much output may wait for a slow disk before the program is paused. The higher `ending` limit applies once the
 * programs have exited, because the rest must then be read at once, and a pipe can hold up to a MiB.
 */
const unwrittenBytesMax = { running: MiB, ending: 4 * MiB };
/**
 * An excerpt is the start and the end of the output, which a failed command writes to its log. This is the most lines
 * at each end. Thousands of lines would push the end of stderr out of the attempt's log.
 */
const excerptLines = 500;

export class CommandOutput {
  /** Set if the output could not be collected whole. The programs have then been killed. */
  error: Error | undefined;
  #bytes = 0;
  /** All of the output, or only its start if the output goes to a file. */
  readonly #chunks: Buffer[] = [];
  /** The latest chunks, which hold at least the bytes of an excerpt. */
  readonly #tail: Buffer[] = [];
  #tailBytes = 0;
  readonly #file: WriteStream | undefined;
  readonly #isInMemory: boolean;
  #unwrittenBytesMax = unwrittenBytesMax.running;
  #stdout: ProgramOutput | undefined;
  #kill = (): void => {};

  /** With a path, the output goes into a new file there. Without `isKept`, only its excerpt is collected. */
  constructor(path: string | undefined, isKept = true) {
    this.#isInMemory = isKept && path === undefined;
    if (path === undefined) return;
    // The file is opened at once, so that no program starts if the worker has run out of file descriptors.
    const fd = openSync(path, "wx");
    // The path will be stored as the task's result, so the file must be flushed to the disk too.
    this.#file = createWriteStream(path, { fd, flush: true })
      .on("drain", () => this.#stdout?.resume())
      .on("error", (cause) =>
        this.#fail(new Error(`the command's output cannot be written to its file "${basename(path)}"`, { cause })),
      );
  }

  /** `kill` kills the programs. It is called if the output cannot be collected. */
  read(stdout: ProgramOutput, kill: () => void): void {
    this.#stdout = stdout;
    this.#kill = kill;
    if (this.error) kill();
    stdout.on("data", (chunk: Buffer) => this.#onChunk(chunk));
  }

  /** Called once the programs are gone, when the rest of their output must be read without a pause. */
  stopBackpressure(): void {
    this.#unwrittenBytesMax = unwrittenBytesMax.ending;
    this.#stdout?.resume();
  }

  /** Resolves once the file, if there is one, is on the disk or `error` is set. */
  async close(): Promise<void> {
    if (this.#file) await finished(this.#file.end()).catch(() => {});
  }

  /** All of the output, if it has no file. */
  get bytes(): Buffer {
    return Buffer.concat(this.#chunks);
  }

  /** The output as text for a person. `isWhole` is false if it is binary, or if its middle is left out. */
  excerpt(): { start: string; end: string; isWhole: boolean } {
    const head = Buffer.concat(this.#chunks, Math.min(this.#bytes, limits.stdoutExcerptBytes));
    if (head.includes(0)) return { start: "", end: "", isWhole: false };
    const lines = head.toString().split("\n");
    if (head.length === this.#bytes && lines.length <= 2 * excerptLines)
      return { start: "", end: head.toString(), isWhole: true };
    const tailLines = Buffer.concat(this.#tail).subarray(-limits.stdoutExcerptBytes).toString().split("\n");
    const [start, end] = [lines.slice(0, excerptLines), tailLines.slice(-excerptLines)];
    return { start: start.join("\n"), end: end.join("\n"), isWhole: false };
  }

  #onChunk(chunk: Buffer): void {
    if (this.error) return;
    if (this.#isInMemory || this.#bytes < limits.stdoutExcerptBytes) this.#chunks.push(chunk);
    this.#bytes += chunk.length;
    this.#tail.push(chunk);
    this.#tailBytes += chunk.length;
    while (this.#tailBytes - this.#tail[0]!.length >= limits.stdoutExcerptBytes)
      this.#tailBytes -= this.#tail.shift()!.length;
    this.#file?.write(chunk);
    if (this.#file && this.#file.writableLength > this.#unwrittenBytesMax) this.#stdout!.pause();
    if (this.#isInMemory && this.#bytes > limits.valueBytes)
      this.#fail(tooLargeError('the command\'s output (see stdout: "file")'));
  }

  #fail(error: Error): void {
    this.error ??= error;
    this.#kill();
    this.#stdout?.resume();
  }
}
