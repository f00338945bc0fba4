// The list of a map or an `each` for one item: which parts have begun, and their results so far. task-tracker.ts
// decides when the next part begins.
import * as maps from "../../policy/map.ts";
import { encodeList, UNDEFINED, type Encoded } from "../../values/codec.ts";
import { limits } from "../../values/limits.ts";
import { tooLargeError, ValueError } from "../../values/storable.ts";
import { formatBytes } from "../../values/units.ts";
import type { Step } from "../../workflow/graph.ts";
import type { ListUse } from "./step-table.ts";

/** The elements of a list. Those of an earlier map or `each` are not decoded, since that list may be very large. */
export type ListElements = { values: unknown } | { encoded: Encoded[] };

export class StepList {
  /** The number of parts, and the next one to begin. */
  readonly count: number;
  next = 0;
  /** The size of the results that are kept. */
  bytes = 0;
  readonly #step: Step;
  readonly #use: ListUse;
  readonly #elements: unknown[];
  readonly #isEncoded: boolean;
  /**
   * A small result is kept as Latin-1 text. As a buffer, it would keep alive all of the shared block of memory (Node's
   * buffer pool) that it was cut from.
   */
  readonly #results: (Encoded | string)[] = [];
  #resultCount = 0;

  /** Throws if the value is not a list, or has too many elements. */
  constructor(step: Step, use: ListUse, elements: ListElements) {
    this.#step = step;
    this.#use = use;
    this.#isEncoded = "encoded" in elements;
    this.#elements = maps.checkList(step, "encoded" in elements ? elements.encoded : elements.values);
    this.count = maps.countParts(step, this.#elements);
  }

  /** One element, or with `batch` a list of elements. Throws if that list is too large for one task. */
  argument(part: number): Encoded {
    if (!this.#isEncoded) return maps.partArgument(this.#step, this.#elements, part);
    const { batch, name } = this.#step;
    const elements = this.#elements as Encoded[];
    if (!batch) return elements[part]!;
    const list = encodeList(elements.slice(part * batch, (part + 1) * batch));
    if (list.length > limits.valueBytes) throw tooLargeError(`a batch of "${name}"`);
    return list;
  }

  /** Returns how many more bytes are now kept. Results that nothing reads are not kept. */
  addResult(part: number, value: Encoded): number {
    if (this.#use === "none") return 0;
    this.#results[part] = value.length < Buffer.poolSize / 2 ? value.toString("latin1") : value;
    this.#resultCount++;
    this.bytes += value.length;
    return value.length;
  }

  /** Throws as soon as the results so far are too large for their use. */
  checkSize(): void {
    if (this.#use === "whole") return maps.checkResultBytes(this.#step, this.bytes, this.#resultCount);
    if (this.bytes <= limits.streamBytes) return;
    throw new ValueError(
      `the results of "${this.#step.name}" are larger than ${formatBytes(limits.streamBytes)}, which is the memory of a stream. Put the steps that use them into one flow.each, or write files and pass their paths`,
    );
  }

  gather(): Encoded {
    if (this.#use === "none") return UNDEFINED;
    const results = this.#results.map((result) =>
      typeof result === "string" ? Buffer.from(result, "latin1") : result,
    );
    return maps.gatherResults(this.#step, results);
  }
}
