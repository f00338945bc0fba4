// Reads the messages that wait in the mailboxes of runs, for navigators. A navigator's batch takes them out.
import type { Encoded } from "../values/codec.ts";
import { Queries } from "./queries.ts";
import { inlineBytesMax, type WaitingMessage } from "./records.ts";

export class MailboxReader extends Queries {
  /** The waiting messages whose numbers are above `afterId`, in the order in which they were sent. */
  async waiting(runs: readonly number[], afterId: number): Promise<WaitingMessage[]> {
    const messages = await this.sql.query<WaitingMessage>(
      `SELECT run, id, name, key, at, CASE WHEN size <= ${inlineBytesMax} THEN value END AS value
       FROM flyball.messages WHERE run = ANY($1) AND step IS NULL AND id > $2`,
      ...[runs, afterId],
    );
    return messages.sort((a, b) => a.id - b.id);
  }

  async value(id: number): Promise<Encoded | undefined> {
    return (
      (await this.firstRow<{ value: Encoded | null }>("SELECT value FROM flyball.messages WHERE id = $1", id))?.value ??
      undefined
    );
  }
}
