// Collects messages, so that many of them share one write to a pipe or to the network. A stream's owner has an outbox
// for each processor, and each processor has one for its owner.
import { UNDEFINED } from "../../values/codec.ts";

/** A larger write saves no more time, and keeps the receiver waiting for its first message. */
const outboxMax = { messages: 256, bytes: 2 ** 20 };

export class Outbox<Message> {
  #messages: Message[] = [];
  #blobs: Buffer[] = [];
  #bytes = 0;
  #isFlushScheduled = false;
  readonly #send: (messages: Message[], blobs: Buffer[]) => void;

  constructor(send: (messages: Message[], blobs: Buffer[]) => void) {
    this.#send = send;
  }

  /** Whether waiting for more messages would save nothing. */
  get isFull(): boolean {
    return this.#messages.length >= outboxMax.messages || this.#bytes >= outboxMax.bytes;
  }

  /**
   * The message is sent by the end of this turn of the event loop. `blob` is the bytes that go with it, and is empty by
   * default.
   */
  add(message: Message, blob: Buffer = UNDEFINED): void {
    this.#messages.push(message);
    this.#blobs.push(blob);
    this.#bytes += blob.length;
    if (this.#isFlushScheduled) return;
    this.#isFlushScheduled = true;
    setImmediate(() => {
      this.#isFlushScheduled = false;
      this.flush();
    });
  }

  flush(): void {
    if (this.#messages.length === 0) return;
    const [messages, blobs] = [this.#messages, this.#blobs];
    this.#messages = [];
    this.#blobs = [];
    this.#bytes = 0;
    this.#send(messages, blobs);
  }
}
