// A run's waiting messages, and the receives that wait for one, as the navigator holds them in memory. The store has
// the messages. The receives register again after the run is read.
import type { WaitingMessage } from "../../store/records.ts";
import { addressKey, type TaskAddress } from "../../workflow/address.ts";

export interface MailboxMessage extends WaitingMessage {
  /** A worker is checking the message against a schema. Until it has, no other receive looks at the message. */
  isChecking?: boolean;
}

/** The messages that one name and key select, and the receives that ask for them. Both are in order of arrival. */
interface Channel {
  messages: Set<MailboxMessage>;
  receives: Map<string, TaskAddress>;
}

/** A rough size of one message in memory, without its value. */
const messageBytes = 300;

export class Mailbox {
  /** The highest number of any message that has been added. */
  lastId = 0;
  bytes = 0;
  readonly #byId = new Map<number, MailboxMessage>();
  /** A message with a key is in two channels, since a receive with no key takes any message of the name. */
  readonly #channels = new Map<string, Channel>();

  get size(): number {
    return this.#byId.size;
  }

  get(id: number): MailboxMessage | undefined {
    return this.#byId.get(id);
  }

  add(message: MailboxMessage): void {
    this.lastId = Math.max(this.lastId, message.id);
    this.#byId.set(message.id, message);
    this.bytes += messageBytes + (message.value?.length ?? 0);
    for (const key of keysOf(message.key)) this.#change(message.name, key, ({ messages }) => messages.add(message));
  }

  /** Sets a large value, which was not read with its message. */
  supplyValue(message: MailboxMessage, value: Buffer): void {
    message.value = value;
    this.bytes += value.length;
  }

  remove(message: MailboxMessage): void {
    this.#byId.delete(message.id);
    this.bytes -= messageBytes + (message.value?.length ?? 0);
    for (const key of keysOf(message.key)) this.#change(message.name, key, ({ messages }) => messages.delete(message));
  }

  /** The message that a receive with this key, or with none, would take. */
  next(name: string, key: string | null): MailboxMessage | undefined {
    const [first] = this.#channels.get(channelName(name, key))?.messages ?? [];
    return first;
  }

  addReceive(name: string, key: string | null, receive: TaskAddress): void {
    this.#change(name, key, ({ receives }) => receives.set(addressKey(receive), receive));
  }

  removeReceive(name: string, key: string | null, receive: TaskAddress): void {
    this.#change(name, key, ({ receives }) => receives.delete(addressKey(receive)));
  }

  /** The longest-waiting receive with this key, and the same with no key, if there is a message for them. */
  receivesToWake(name: string, key: string | null): TaskAddress[] {
    return keysOf(key).flatMap((key) => {
      const channel = this.#channels.get(channelName(name, key));
      const [first] = channel?.messages.size ? channel.receives.values() : [];
      return first ? [first] : [];
    });
  }

  #change(name: string, key: string | null, change: (channel: Channel) => void): void {
    const id = channelName(name, key);
    const channel = this.#channels.get(id) ?? { messages: new Set(), receives: new Map() };
    change(channel);
    if (channel.messages.size + channel.receives.size > 0) this.#channels.set(id, channel);
    else this.#channels.delete(id);
  }
}

function keysOf(key: string | null): (string | null)[] {
  return key === null ? [null] : [key, null];
}

/** A name has no "~", so two channels cannot get the same text. */
function channelName(name: string, key: string | null): string {
  return key === null ? name : `${name}~${key}`;
}
