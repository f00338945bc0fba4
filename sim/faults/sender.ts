// Sends messages to runs of a recipe, for the fault simulator and for the tests that kill real processes.
import { sendMessage } from "../../src/client/message.ts";
import type { RunRecord } from "../../src/store/records.ts";
import { isWholeRow, stepOfRow } from "../../src/store/row-codec.ts";
import type { Store } from "../../src/store/store.ts";
import { decode, encode } from "../../src/values/codec.ts";
import type { SeededRandom } from "../random.ts";
import type { MessageValue } from "./recipe.ts";

export class MessageSender {
  readonly #store: Store;
  readonly #random: SeededRandom;
  #serial = 0;

  constructor(store: Store, random: SeededRandom) {
    this.#store = store;
    this.#random = random;
  }

  /**
   * Answers the waiting receives of the run and its children. A receive gets no second message while one waits for it, so
   * a receive that overlooks its message waits for ever. With `sendsEarly`, a message may also come before its receive.
   */
  async answer(root: RunRecord, sendsEarly: boolean): Promise<void> {
    const [store, random] = [this.#store, this.#random];
    for (const record of [root, ...(await store.history.runs({ idPrefix: `${root.id}~`, unfinished: true }, 100))]) {
      const { steps } = await store.runs.graph(record.graph);
      const names = steps.flatMap(({ message }) => message ?? []);
      if (names.length === 0 || !["running", "in-doubt"].includes(record.state)) continue;
      const waiting = await store.runs.mailboxes.waiting([record.key]);
      for (const row of (await store.runs.load([record.key])).tasks) {
        const { message: name } = steps[stepOfRow(row)]!;
        if (!name || row.state !== "waiting" || !isWholeRow(row)) continue;
        const key = decode(row.value!) as string | null;
        const isAnswered = waiting.some((message) => message.name === name && (key === null || message.key === key));
        if (!isAnswered && random.chance(0.6)) await this.#send(record, name, key ?? random.pick([null, "k"]));
      }
      while (sendsEarly && random.chance(0.3)) await this.#send(record, random.pick(names), random.pick([null, "k"]));
    }
  }

  async #send(record: RunRecord, name: string, key: string | null): Promise<void> {
    const random = this.#random;
    const serial = ++this.#serial;
    const value: MessageValue = { serial, name, key, padding: ".".repeat(random.pick([0, 0, 2100])) };
    const message = { name, key: key ?? undefined, id: `m${serial}`, value: encode(value) };
    // A second message with the same id must be ignored.
    for (let count = random.pick([1, 1, 2]); count > 0; count--) await sendMessage(this.#store, record, message);
  }
}
