// The list of a map or an `each` for one item: which parts have begun, and their results so far. task-tracker.ts
// decides when the next part begins.
import * as maps from "../../policy/map.ts";
import { encodeList, UNDEFINED, type Encoded } from "../../values/codec.ts";
import { limits } from "../../values/limits.ts";
import { tooLargeError, ValueError } from "../../values/storable.ts";
import { formatBytes } from "../../values/units.ts";
import type { Step } from "../../workflow/graph.ts";
import type { PlannedStep } from "../transport/protocol.ts";
import type { ListShare } from "../transport/value-messages.ts";
import type { ListUse } from "./step-table.ts";

/** The elements of a list. Those of an earlier map or `each` are not decoded, since that list may be very large. */
export type ListElements = { values: unknown } | { encoded: Encoded[] };

/**
 * Says which of an item's parts belong to a share. The slices take the parts in turn, and each item begins where the
 * one before would have ended, so that short lists do not all go to the first slices.
 */
export function partFilter({ count, slices }: ListShare, item: number, partCount: number): (part: number) => boolean {
  const first = (Math.floor(item) % count) * partCount;
  return (part) => slices.includes((first + part) % count);
}

export class StepList {
  /** The number of parts, and the next one that this cluster will begin. */
  readonly count: number;
  next = -1;
  /** The size and the number of the results that are kept. */
  bytes = 0;
  resultCount = 0;
  /** For a split list: how many other clusters have yet to send their last results, and whether one has failed. */
  helpersLeft: number;
  lacksValue = false;
  readonly #isOwn: ((part: number) => boolean) | undefined;
  /** The parts whose results are kept, in a cluster that sends its results to another. */
  readonly #unsent: number[] | undefined;
  readonly #step: Step;
  readonly #use: ListUse;
  readonly #elements: unknown[];
  readonly #isEncoded: boolean;
  /**
   * A small result is kept as Latin-1 text. As a buffer, it would keep alive all of the shared block of memory (Node's
   * buffer pool) that it was cut from.
   */
  readonly #results: (Encoded | string)[] = [];

  /** Throws if the value is not a list, or has too many elements. */
  constructor(step: Step, use: ListUse, elements: ListElements, share?: PlannedStep["share"], item = 0) {
    this.#step = step;
    this.#use = use;
    this.#isEncoded = "encoded" in elements;
    this.#elements = maps.checkList(step, "encoded" in elements ? elements.encoded : elements.values);
    this.count = maps.countParts(step, this.#elements);
    this.helpersLeft = share?.helpers ?? 0;
    this.#isOwn = share && partFilter(share, item, this.count);
    this.#unsent = share?.gatherer === undefined ? undefined : [];
    this.takePart();
  }

  /** Returns `next`, and moves it on. */
  takePart(): number {
    const part = this.next++;
    while (this.#isOwn && this.next < this.count && !this.#isOwn(this.next)) this.next++;
    return part;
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
    const at = this.#unsent ? this.#unsent.push(part) - 1 : part;
    this.#results[at] = value.length < Buffer.poolSize / 2 ? value.toString("latin1") : value;
    this.resultCount++;
    this.bytes += value.length;
    return value.length;
  }

  /** Throws as soon as the results so far are too large for their use. */
  checkSize(): void {
    if (this.#use === "whole") return maps.checkResultBytes(this.#step, this.bytes, this.resultCount);
    if (this.bytes <= limits.streamBytes) return;
    throw new ValueError(
      `the results of "${this.#step.name}" are larger than ${formatBytes(limits.streamBytes)}, which is the memory of a stream. Put the steps that use them into one flow.each, or write files and pass their paths`,
    );
  }

  /** Removes the results that are kept, so that they can be sent to the gathering cluster. */
  takeResults(): { parts: number[]; results: Encoded[] } {
    this.bytes = this.resultCount = 0;
    return { parts: this.#unsent!.splice(0), results: this.#results.splice(0).map(toBuffer) };
  }

  /** The step's value. A cluster that sends its results to another has none. */
  gather(): Encoded {
    if (this.#use === "none" || this.#unsent) return UNDEFINED;
    return maps.gatherResults(
      this.#step,
      this.#results.map(toBuffer).filter((result) => !isLeftOut(result)),
    );
  }
}

/** Stands in the results of an `each` for an element whose output is skipped. No encoded value is this one byte. */
export const LEFT_OUT: Encoded = Buffer.of(0);

function isLeftOut(result: Encoded): boolean {
  return result.length === 1 && result[0] === LEFT_OUT[0];
}

function toBuffer(result: Encoded | string): Encoded {
  return typeof result === "string" ? Buffer.from(result, "latin1") : result;
}
