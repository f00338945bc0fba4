// Decides which inputs of a source with positions are in the store. The source can give its inputs again, so they are
// stored only to keep their item numbers, on which the idempotency keys depend, and only until they have results.
import type { StreamChunk, StreamCommit, StreamCounts, StreamRecord } from "../store/streams.ts";
import type { Encoded } from "../values/codec.ts";
import type { WorkflowGraph } from "../workflow/graph.ts";
import { hasNoEffects } from "../workflow/modes.ts";
import { inputChunks } from "./chunks.ts";

export class PositionedInputs {
  /** False if nothing depends on the numbers of unfinished items, or if the stream is live and cannot wait for a store. */
  readonly areStored: boolean;
  /** For each stored chunk (a row of consecutive inputs), the number of the item that follows it. */
  readonly #chunkEnds: number[] = [];
  /** The chunks that begin before this item have been deleted. */
  #droppedTo = 0;
  /** A stream that has become live may have inputs left from before. */
  readonly #hasLeftovers: boolean;

  constructor({ live, stored, committed }: StreamRecord, graph: WorkflowGraph) {
    this.areStored = !live && (stored > committed || !hasNoEffects(graph));
    this.#hasLeftovers = live && stored > committed;
  }

  /** Call this with the stored chunks in the order of their items. */
  track({ first, count }: StreamChunk): void {
    this.#chunkEnds.push(first + count);
  }

  /** The chunks for a commit with these new inputs, which leaves `committed` results in the store. */
  chunksFor(first: number, inputs: readonly Encoded[], committed: number): StreamChunk[] {
    if (!this.areStored) return [];
    const finishedCount = Math.max(0, committed - first);
    const chunks = inputChunks(first + finishedCount, inputs.slice(finishedCount));
    for (const chunk of chunks) this.track(chunk);
    return chunks;
  }

  /** What a commit with these counts must store and delete. */
  commitFields({ stored, committed }: StreamCounts): Pick<StreamCommit, "stored" | "droppedInputs"> {
    const from = this.#droppedTo;
    while (this.#chunkEnds.length > 0 && this.#chunkEnds[0]! <= committed) this.#droppedTo = this.#chunkEnds.shift()!;
    const to = this.#hasLeftovers ? Number.MAX_SAFE_INTEGER : this.#droppedTo;
    return { stored: this.areStored ? stored : committed, droppedInputs: to > from ? { from, to } : undefined };
  }
}
