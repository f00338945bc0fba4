// One call of the source `jetstream`: it connects, reads the stream through a temporary pull consumer, and reports
// gaps. The position that Flyball commits is the only record of progress, so nothing is acknowledged to the server. On
// any failure the reader throws, and the stream's owner calls the source again.
import { randomUUID } from "node:crypto";
import { Readable } from "node:stream";
import { AckPolicy, DeliverPolicy, jetstreamManager, RetentionPolicy } from "@nats-io/jetstream";
import type { Consumer, JetStreamManager, JsMsg } from "@nats-io/jetstream";
import { nanos } from "@nats-io/transport-node";
import { onAbort, untilAborted } from "../runtime/abort.ts";
import { connectTo } from "../streams/transport/nats/connect.ts";
import { FlyballError, InputError, messageOf } from "../values/errors.ts";
import type { SourceContext, SourceFailure, SourceItem } from "../workflow/source.ts";
import type { Decoder, JetStreamMessage } from "./decode.ts";
import { covers, deletedListedMax, gapIn, startOf } from "./gaps.ts";
import type { Gap, JetStreamPosition, Progress, Start, StreamState } from "./gaps.ts";

export interface ReaderSettings {
  url: string;
  stream: string;
  subject: string | undefined;
  decode: Decoder;
  progress: Progress;
}

type Item = SourceItem<unknown, JetStreamPosition> | SourceFailure<JetStreamPosition>;

/**
 * One request asks for about `bytes`, judged by the last messages. It asks for so few that `bytesMax` holds even if all
 * are as large as the server allows. Larger requests need fewer round trips.
 */
const batch = { messagesMax: 256, bytes: 4 * 2 ** 20, bytesMax: 64 * 2 ** 20 };
/** A request waits this long for messages. A gap that no message follows is found when it ends. */
const requestMs = 2000;
/** The reader was waiting when a request ended if it sees that within this time. Otherwise the stream was holding it up. */
const promptMs = 250;
/** The server deletes a consumer that has had no request for this long, such as that of a process which was killed. */
const inactiveMs = 10_000;
/** How long the reader waits for the server to confirm that the consumer is deleted. */
const deleteMs = 500;

export async function* readStream(
  settings: ReaderSettings,
  after: JetStreamPosition | undefined,
  ctx: SourceContext,
): AsyncGenerator<Item> {
  const { connection, hosts } = await connectTo(settings.url, { reconnect: false });
  let reader: StreamReader | undefined;
  try {
    const manager = await jetstreamManager(connection, { checkAPI: false });
    reader = new StreamReader(manager, settings, ctx, connection.info!.max_payload);
    yield* reader.read(after);
  } catch (error) {
    if (ctx.signal.aborted) return;
    ctx.setCaughtUp(false);
    if (error instanceof FlyballError) throw error;
    const cause = connection.isClosed() ? "the connection was lost" : messageOf(error);
    // The original error is left out, so that nothing of the client's settings can reach a log.
    // eslint-disable-next-line preserve-caught-error
    throw new Error(`cannot read the JetStream stream ${settings.stream} at ${hosts}: ${cause}`);
  } finally {
    await reader?.deleteConsumer();
    await connection.close();
  }
}

class StreamReader {
  readonly #manager: JetStreamManager;
  readonly #settings: ReaderSettings;
  readonly #ctx: SourceContext;
  readonly #messagesMax: number;
  /** `delivered` counts the messages that the consumer has given, and `usedAt` is the time of its last request. */
  #consumer: { handle: Consumer; delivered: number; usedAt: number } | undefined;
  #consumerName: string | undefined;
  /** The last message that was yielded, and the sequence number that a new consumer starts after. */
  #position: JetStreamPosition | undefined;
  #after = 0;
  /** No gap up to this sequence number remains to be reported. */
  #checked = 0;
  #largestBytes = Infinity;
  #lastGapMessage: string | undefined;

  constructor(manager: JetStreamManager, settings: ReaderSettings, ctx: SourceContext, payloadBytesMax: number) {
    this.#manager = manager;
    this.#settings = settings;
    this.#ctx = ctx;
    this.#messagesMax = Math.min(batch.messagesMax, batch.bytesMax / payloadBytesMax);
  }

  async *read(after: JetStreamPosition | undefined): AsyncGenerator<Item> {
    const { created } = await this.#start(after);
    let ended: { state: StreamState; wasWaiting: boolean } | undefined;
    while (!this.#ctx.signal.aborted) {
      if (performance.now() - this.#consumer!.usedAt > inactiveMs / 2)
        await this.#createConsumer({ after: this.#after });
      const state = await this.#readState();
      if (state.created !== created) throw new Error("it was deleted and made again");
      // The server has answered since the last request ended, so that request did not end with the connection.
      if (ended) {
        this.#passTo(ended.state.last, ended.state);
        // A message that was published while the request was open would have been delivered if it had the subject.
        if (ended.wasWaiting && !state.isAllRead) this.#setChecked(state.last);
        if (state.last <= this.#checked) this.#ctx.setCaughtUp(true);
      }
      const startedAt = performance.now();
      const isDrained = yield* this.#request(state);
      ended = isDrained ? { state, wasWaiting: performance.now() - startedAt < requestMs + promptMs } : undefined;
    }
  }

  async deleteConsumer(): Promise<void> {
    const name = this.#consumerName;
    this.#consumerName = undefined;
    if (name === undefined) return;
    const request = (): Promise<boolean> => this.#manager.consumers.delete(this.#settings.stream, name);
    // If this fails, the server deletes the consumer after `inactiveMs`.
    await untilAborted(AbortSignal.timeout(deleteMs), request).catch(() => {});
  }

  async #start(after: JetStreamPosition | undefined): Promise<StreamState> {
    const { stream, progress } = this.#settings;
    if (after !== undefined && (typeof after?.sequence !== "number" || typeof after.created !== "string"))
      throw new InputError("the stream's stored position is of another kind of source; jetstream needs a new stream");
    const state = await this.#readState(false);
    const stored = after && (await this.#manager.streams.getMessage(stream, { seq: after.sequence }));
    const start: Start = after
      ? startOf(after, state, stored?.time.getTime())
      : { after: Math.max(0, state.first - 1) };
    this.#report(start.gap);
    const { num_pending, delivered } = await (await this.#createConsumer(start)).info(true);
    this.#after = "after" in start ? start.after : delivered.stream_seq;
    const isKnown =
      after &&
      !start.gap &&
      progress.position?.created === after.created &&
      progress.position.sequence === after.sequence;
    this.#position = start.gap ? undefined : after;
    this.#setChecked(isKnown ? progress.checked! : this.#after);
    if (num_pending === 0) this.#ctx.setCaughtUp(true);
    return state;
  }

  /** Yields the messages of one request. Returns whether the request ended because there were no more. */
  async *#request(state: StreamState): AsyncGenerator<Item, boolean> {
    const consumer = this.#consumer!;
    const { signal, setCaughtUp } = this.#ctx;
    const wanted = Math.max(1, Math.floor(Math.min(this.#messagesMax, batch.bytes / this.#largestBytes)));
    consumer.usedAt = performance.now();
    const messages = await consumer.handle.fetch({ max_messages: wanted, expires: requestMs });
    const stopListening = onAbort(signal, () => messages.stop());
    let [count, largestBytes] = [0, 0];
    try {
      signal.throwIfAborted();
      // The client ends a request only when its messages are taken, and fails it if that takes long. So they are taken
      // at once, and wait here while the stream is behind.
      for await (const message of Readable.from(messages, { highWaterMark: wanted + 1 }) as AsyncIterable<JsMsg>) {
        const { deliverySequence, pending } = message.info;
        if (deliverySequence !== ++consumer.delivered) throw new Error("a message was lost on its way from the server");
        count++;
        this.#largestBytes = largestBytes = Math.max(largestBytes, message.data.length);
        if (pending > 0) setCaughtUp(false);
        yield await this.#toItem(message, state);
        if (pending === 0) setCaughtUp(true);
      }
    } finally {
      stopListening();
      messages.stop();
    }
    return count < wanted;
  }

  async #toItem(message: JsMsg, state: StreamState): Promise<Item> {
    const { seq: sequence, subject, data, time, headers } = message;
    this.#passTo(sequence - 1, state);
    const position = { stream: state.name, created: state.created, sequence, time: time.getTime() };
    [this.#position, this.#after] = [position, sequence];
    this.#setChecked(sequence);
    const plain: JetStreamMessage = { subject, data, sequence, time, headers: Object.fromEntries(headers ?? []) };
    try {
      return { value: await this.#settings.decode(plain), position };
    } catch (error) {
      return { error, position };
    }
  }

  /** The server has delivered all that it will up to this sequence number. */
  #passTo(sequence: number, state: StreamState): void {
    this.#report(gapIn(this.#checked + 1, sequence, state, this.#settings.subject));
    this.#setChecked(sequence);
  }

  #setChecked(sequence: number): void {
    this.#checked = Math.max(this.#checked, sequence);
    Object.assign(this.#settings.progress, { position: this.#position, checked: this.#checked });
  }

  /** A gap without numbers would be found again after every message. */
  #report(gap: Gap | undefined): void {
    if (!gap || gap.message === this.#lastGapMessage) return;
    this.#lastGapMessage = gap.message;
    // The next call reports the gap again, in case this report is never stored.
    this.#position = undefined;
    this.#ctx.reportGap(gap.message, { missing: gap.missing });
  }

  async #createConsumer(start: Start): Promise<Consumer> {
    const { stream, subject } = this.#settings;
    await this.deleteConsumer();
    this.#consumerName = `flyball-${randomUUID()}`;
    const info = await this.#manager.consumers.add(stream, {
      name: this.#consumerName,
      filter_subject: subject,
      ack_policy: AckPolicy.None,
      inactive_threshold: nanos(inactiveMs),
      mem_storage: true,
      num_replicas: 1,
      ...("after" in start
        ? { deliver_policy: DeliverPolicy.StartSequence, opt_start_seq: start.after + 1 }
        : { deliver_policy: DeliverPolicy.StartTime, opt_start_time: new Date(start.afterTime + 1).toISOString() }),
    });
    const handle = this.#manager.jetstream().consumers.getConsumerFromInfo(info);
    this.#consumer = { handle, delivered: 0, usedAt: performance.now() };
    return handle;
  }

  async #readState(listsDeleted = true): Promise<StreamState> {
    const { stream, subject } = this.#settings;
    const { streams } = this.#manager;
    let info = await streams.info(stream);
    const { retention, subjects, sources } = info.config;
    if (retention !== RetentionPolicy.Limits)
      throw new InputError(
        `the JetStream stream ${stream} has the retention "${retention}", which deletes a message before its result is stored; jetstream needs "limits"`,
      );
    const isAllRead =
      !subject || subject === ">" || (!sources?.length && !!subjects?.every((one) => covers(subject, one)));
    const deletedCount = info.state.num_deleted ?? 0;
    const needsList = listsDeleted && !isAllRead && deletedCount > 0 && this.#checked < info.state.last_seq;
    const isListed = needsList && deletedCount <= deletedListedMax;
    if (isListed) info = await streams.info(stream, { deleted_details: true });
    const { first_seq: first, last_seq: last, messages, first_ts, deleted = [] } = info.state;
    return {
      name: stream,
      created: info.created,
      first,
      last,
      firstTime: messages > 0 ? Date.parse(first_ts) : undefined,
      isAllRead,
      deleted: needsList && !isListed ? undefined : deleted.toSorted((a, b) => a - b),
    };
  }
}
