// Sends a message to a run, for the library, the command line and the API. The value is stored as it was sent, because
// a worker applies the schema when a receive takes the message.
import { isDeepStrictEqual } from "node:util";
import type { CallerTransaction } from "../store/driver.ts";
import type { NewMessage } from "../store/mailbox-writer.ts";
import type { RunRecord } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { decode, encode, hasFiles, type Encoded } from "../values/codec.ts";
import { withoutStrippedFields } from "../values/stored-input.ts";
import { schemaOfStep, type WorkflowDefinition } from "../workflow/definition.ts";
import type { Step } from "../workflow/graph.ts";
import { MailboxFullError } from "./errors.ts";
import { findRun } from "./find-runs.ts";
import { checkMessage, findReceives } from "./message-checks.ts";
import { checkActive, stripIfDeployed } from "./sending.ts";
import type { SendResult } from "./types.ts";
import { storeInputFiles, withLocalFiles } from "../files/values.ts";
import { filesOf } from "./files.ts";

/** Throws unless the run's workflow receives messages of this name. */
export async function checkMessageName(store: Store, record: RunRecord, name: string): Promise<void> {
  findReceives(await store.runs.graph(record.graph), name);
}

export async function sendMessage(
  store: Store,
  record: RunRecord,
  message: NewMessage,
  definition?: WorkflowDefinition,
  tx?: CallerTransaction,
): Promise<SendResult> {
  let readable = message;
  if (hasFiles(message.value)) {
    await tx?.holdFiles();
    message = { ...message, value: await storeInputFiles(filesOf(store), message.value) };
    readable = { ...message, value: await withLocalFiles(filesOf(store), message.value) };
  }
  const receives = await checkMessage(await store.runs.graph(record.graph), readable, definition);
  const value = await valueToStore(store, record, receives, message.value, definition);
  // The store decides whether the run has ended, because a repeated id is ignored even then.
  for (;;) {
    const stored = { ...message, value };
    const outcome = await (tx
      ? store.mailboxWriter.sendIn(tx, record, stored)
      : store.mailboxWriter.send(record.key, stored));
    if (outcome === "full") throw new MailboxFullError(record.id);
    if (outcome !== "inactive") return { isNew: outcome === "stored" };
    // This throws, unless the run has just been retried, or was pruned and started again.
    const current = await findRun(store, record.id, tx);
    await checkActive(store, current, "message");
    if (current.key !== record.key) return sendMessage(store, current, message, definition, tx);
    record = current;
  }
}

/** Leaves out the fields that the schema drops, if all receives that may take the message drop the same fields. */
async function valueToStore(
  store: Store,
  record: RunRecord,
  receives: Step[],
  encoded: Encoded,
  definition: WorkflowDefinition | undefined,
): Promise<Encoded> {
  const { schema } = receives[0]!;
  if (!schema || !receives.every((step) => isDeepStrictEqual(step.schema, schema))) return encoded;
  const [validator, ...others] = new Set(receives.map((step) => schemaOfStep(definition, step)));
  const value = decode(encoded);
  const stripped =
    validator && others.length === 0
      ? withoutStrippedFields(validator, schema, value)
      : await stripIfDeployed(store, record, schema, value);
  return stripped === value ? encoded : encode(stripped);
}
