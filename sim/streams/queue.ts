// A simulated source with positions, which the real `PositionedSource` reads. An item's position is its number. The queue
// fails now and then, has a real gap before every 17th item, and may have lost the items that the stream has stored.
import type { SourceCall, SourceListener, SourceRunner } from "../../src/streams/source-pump.ts";
import { toPositionedInput } from "../../src/streams/stored-inputs.ts";
import { decode, encode, type Encoded } from "../../src/values/codec.ts";
import type { StreamWorld } from "./world.ts";

const gapEvery = 17;

/** How many gaps the stream must have counted once it has all its items. */
export function gapsAmong(itemCount: number): number {
  return Math.floor(itemCount / gapEvery);
}

export class SimulatedQueue implements SourceRunner {
  readonly blockedMs = 0;
  readonly #world: StreamWorld;
  /** The position that the next call must get, if it is the first. */
  #committedPosition: number | undefined;
  /** The number of inputs in the store when this session began. */
  readonly #stored: number;
  #isClosed = false;

  constructor(world: StreamWorld) {
    this.#world = world;
    this.#committedPosition = world.checker.committed - 1;
    this.#stored = world.checker.storedInputs;
  }

  call(after: Encoded | undefined, _: unknown, listener: SourceListener): SourceCall {
    const world = this.#world;
    const position = after ? (decode(after) as number) : -1;
    if (position !== (this.#committedPosition ?? position))
      throw new Error(`the source was called with ${position}, and the last result is ${this.#committedPosition}`);
    this.#committedPosition = undefined;
    let next = position + 1;
    let isOpen = true;
    const emit: SourceListener = (...message) => void (isOpen && !this.#isClosed && listener(...message));
    const giveNext = (): void => {
      if (next < this.#stored) world.count("repeated input");
      if (next < this.#stored && world.injectFault("expired input", 0.2)) {
        next = this.#stored;
        emit(["gap", "the stream has these inputs, so this is no loss", null]);
      } else if (world.injectFault("failed source", 0.03)) emit(["failed", { name: "Error", message: "no route" }]);
      else if (next === world.recipe.itemCount) emit(["ended"]);
      else {
        if ((next + 1) % gapEvery === 0) emit(["gap", "expired", 1]);
        emit(["item"], toPositionedInput(world.recipe.inputOf(next), encode(next++), undefined));
      }
      if (isOpen && !this.#isClosed) schedule();
    };
    // The action is asynchronous, so that the clock stands still while the reader's promise settles.
    const schedule = (): void =>
      world.after(world.random.between(0, world.inputGapMs), () => Promise.resolve(giveNext()).then(world.settle));
    schedule();
    return { release: () => {}, close: () => void (isOpen = false) };
  }

  close(): void {
    this.#isClosed = true;
  }
}
