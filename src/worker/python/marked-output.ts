// Reads what a Python process prints on one of its outputs. The process writes a marker there after each call, and this
// class tells the text from the markers.
import { StringDecoder } from "node:string_decoder";

export class MarkedOutput {
  /** How many markers have arrived. */
  markerCount = 0;
  readonly #marker: string;
  readonly #onText: (text: string) => void;
  readonly #decoder = new StringDecoder();
  /** The end of the last chunk, if it may be the start of a marker. */
  #held = "";

  /** The marker's first character must occur only once in it. */
  constructor(marker: string, onText: (text: string) => void) {
    this.#marker = marker;
    this.#onText = onText;
  }

  write(chunk: Buffer): void {
    const texts = (this.#held + this.#decoder.write(chunk)).split(this.#marker);
    const last = texts.pop()!;
    const start = last.lastIndexOf(this.#marker[0]!);
    this.#held = start >= 0 && this.#marker.startsWith(last.slice(start)) ? last.slice(start) : "";
    this.markerCount += texts.length;
    const text = texts.join("") + last.slice(0, last.length - this.#held.length);
    if (text) this.#onText(text);
  }
}
