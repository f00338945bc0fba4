// Puts a message into a run's mailbox, for client/message.ts. A navigator takes it out (see mailbox-reader.ts).
// The body of the "message" event is the message's number, in digits.
import { randomUUID } from "node:crypto";
import { shareGroupOf } from "../policy/share-group.ts";
import type { Encoded } from "../values/codec.ts";
import { limits } from "../values/limits.ts";
import type { CallerTransaction, Select } from "./driver.ts";
import { Queries } from "./queries.ts";
import { activeStates, type RunRecord, type RunState } from "./records.ts";
import { inputColumns } from "./row-codec.ts";

export interface NewMessage {
  name: string;
  key?: string;
  /** The id that the sender gave, by which a repeat is recognized. */
  id?: string;
  value: Encoded;
}

/** A message is a "repeat" if an earlier call has stored one with its id. "inactive" includes a run that is pruned. */
export type SendOutcome = "stored" | "repeat" | "inactive" | "full";

const waiting = "FROM flyball.messages WHERE run = $1 AND step IS NULL";
const withSenderId = "FROM flyball.messages WHERE run = $1 AND sender_id = $2";
const isActive = `state IN (${activeStates.map((state) => `'${state}'`).join(", ")})`;

/**
 * SQL for how full the mailbox would be with the new message. Each message's row records such a total. Messages may
 * have been taken since, so the total of the newest waiting message is an upper bound. The mailbox is counted only when
 * that bound would pass the limit, and a navigator has no counter to update.
 */
function totalWith(added: string, column: string, aggregate: string, max: number): string {
  const bound = `coalesce((SELECT ${column} FROM newest), 0) + ${added}`;
  return `CASE WHEN ${bound} <= ${max} THEN ${bound} ELSE (SELECT coalesce(${aggregate}, 0) ${waiting}) + ${added} END`;
}

const size = "CAST($7 AS integer)";
const insertMessage = `
  WITH newest AS (SELECT mailbox_count, mailbox_bytes ${waiting} ORDER BY step DESC, id DESC LIMIT 1),
    totals AS MATERIALIZED (SELECT
      ${totalWith("1", "mailbox_count", "count(*)", limits.mailboxMessages)} AS count,
      ${totalWith(size, "mailbox_bytes", "sum(size)", limits.mailboxBytes)} AS bytes)
  INSERT INTO flyball.messages (run, sender_id, nonce, name, key, value, size, at, mailbox_count, mailbox_bytes)
  SELECT runs.key, $2, $3, $4, $5, $6, ${size}, flyball.now_ms(), count, bytes FROM flyball.runs, totals
  WHERE runs.key = $1 AND ${isActive} AND NOT EXISTS (SELECT 1 ${withSenderId})
    AND count <= ${limits.mailboxMessages} AND bytes <= ${limits.mailboxBytes}`;

const eventBody = "CAST(CAST(id AS text) AS bytea)";
const insertEvent = `INSERT INTO flyball.events (pool, shard, due, type, run, step, part, body, share_group)
  SELECT pool, shard, flyball.now_ms(), 'message', key, ${inputColumns.step}, ${inputColumns.part},
    (SELECT ${eventBody} ${withSenderId}), share_group FROM flyball.runs
  WHERE key = $1 AND (SELECT nonce ${withSenderId}) = $3`;

const selectNewestTotals: Select = (only) =>
  `SELECT mailbox_count AS count, mailbox_bytes AS bytes ${waiting} AND ${only} ORDER BY step DESC, id DESC LIMIT 1`;
const selectTotals: Select = (only) =>
  `SELECT count(*) AS count, coalesce(sum(size), 0) AS bytes ${waiting} AND ${only}`;

interface Totals {
  count: number;
  bytes: number;
}

function fits({ count, bytes }: Totals): boolean {
  return count <= limits.mailboxMessages && bytes <= limits.mailboxBytes;
}

/** Without this lock, a sender would wait for a caller's uncommitted message with its id while it locks the run's row. */
function keysToLock(run: number, id: string | undefined): string[] {
  return id === undefined ? [] : [`message~${run}~${id}`];
}

export class MailboxWriter extends Queries {
  /**
   * The driver repeats the transaction if its reply is lost. The nonce, a random text that is new in each call, shows
   * that this same call has stored the message. It also stands in for a missing id, with a "~" that no user's id has.
   */
  async send(run: number, { name, key, id, value }: NewMessage): Promise<SendOutcome> {
    const nonce = randomUUID();
    const senderId = id ?? `~${nonce}`;
    const results = await this.sql.transact(
      [
        // This update only locks the run's row, so that the numbers of its messages rise in the order of their commits.
        ["UPDATE flyball.runs SET shard = shard WHERE key = $1", run],
        [insertMessage, run, senderId, nonce, name, key ?? null, value, value.length],
        [insertEvent, run, senderId, nonce],
        [`SELECT state, (SELECT nonce ${withSenderId}) AS nonce FROM flyball.runs WHERE key = $1`, run, senderId],
      ],
      { wake: true, locksKeys: keysToLock(run, id) },
    );
    const [found] = results.at(-1) as { state: RunState; nonce: string | null }[];
    if (found?.nonce) return found.nonce === nonce ? "stored" : "repeat";
    return found && activeStates.includes(found.state) ? "full" : "inactive";
  }

  /**
   * Sends inside the caller's transaction, which must not lock the run's row. So the messages of other open transactions
   * do not count towards the mailbox's limits, and messages may commit out of the order of their numbers.
   */
  async sendIn(tx: CallerTransaction, run: RunRecord, { name, key, id, value }: NewMessage): Promise<SendOutcome> {
    for (const lock of keysToLock(run.key, id)) {
      await tx.lockKey(lock);
      if ((await tx.read((only) => `SELECT 1 ${withSenderId} AND ${only}`, run.key, id)).length > 0) return "repeat";
    }
    if (!activeStates.includes(run.state)) return "inactive";
    const totalWithMessage = async (select: Select): Promise<Totals> =>
      (await tx.read<Totals>(select, run.key)).reduce(
        (sum, { count, bytes }) => ({ count: sum.count + count, bytes: sum.bytes + bytes }),
        { count: 1, bytes: value.length },
      );
    const bound = await totalWithMessage(selectNewestTotals);
    const totals = fits(bound) ? bound : await totalWithMessage(selectTotals);
    if (!fits(totals)) return "full";
    await tx.write(
      `WITH stored AS (
         INSERT INTO flyball.messages (run, sender_id, nonce, name, key, value, size, at, mailbox_count, mailbox_bytes)
         SELECT $1, $2, $3, $4, $5, $6, $7, flyball.now_ms(), $8, $9 WHERE ${tx.guard} RETURNING id, run)
       INSERT INTO flyball.events (pool, shard, due, type, run, step, part, body, share_group)
       SELECT $10, $11, flyball.now_ms(), 'message', run, ${inputColumns.step}, ${inputColumns.part}, ${eventBody}, $12 FROM stored`,
      ...[
        run.key,
        id,
        randomUUID(),
        name,
        key,
        value,
        value.length,
        totals.count,
        totals.bytes,
        run.pool,
        run.shard,
        shareGroupOf(run),
      ],
    );
    return "stored";
  }
}
