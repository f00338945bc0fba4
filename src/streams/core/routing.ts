// Says how each value gets from one processor to another, and counts it against the stream's memory while a processor
// holds it. pipeline.ts calls it. The owner relays only the values that begin or end on its own node. The other nodes
// pass the rest among themselves (../transport/value-router.ts), and tell the owner the sizes.
import { largeValueBytes, recipientsOf, type DirectTarget, type ValueMessage } from "../transport/value-messages.ts";
import type { Payload } from "./events.ts";
import { send, type HostState, type ItemPass, type OwnerState, type ProcessorState } from "./state.ts";

/**
 * After a link between two other nodes has broken, the owner relays their values for this long. So a stream goes on
 * even if those two nodes cannot reach each other.
 */
const relayMs = 30_000;

/** Tells the other nodes where the item's values go. Call it before the processors are sent the item. */
export function sendRoutes(owner: OwnerState, pass: ItemPass): void {
  const { layout, route, entry } = pass;
  // Only a host other than the owner's own node has a `linkCost`.
  if (route.length < 2 || route.filter(({ host }) => host.linkCost).length < 2) return;
  const number = ++owner.pipeline.routedPasses;
  const isDirect = (from: HostState, to: HostState): boolean =>
    !!to.linkCost && owner.now >= (from.relayedUntil?.get(to.id) ?? -Infinity);
  pass.directTargets = route.map((from, index) => {
    if (!from.host.linkCost) return [];
    const targets = layout.clusters[index]!.targets.flatMap((cluster): DirectTarget[] => {
      const to = route[cluster];
      return to && isDirect(from.host, to.host) ? [[cluster, to.id, to.host.id]] : [];
    });
    send(owner, from, ["route", entry.item, number, targets]);
    return targets;
  });
}

/** Returns whether the link was in use for new items. */
export function recordBrokenLink({ now }: OwnerState, from: HostState, to: string): boolean {
  const wasDirect = now >= (from.relayedUntil?.get(to) ?? -Infinity);
  (from.relayedUntil ??= new Map()).set(to, now + relayMs);
  return wasDirect;
}

/** Relays the value to the recipients that have not got it directly. `payload` is empty if none of those needs it. */
export function passOn(
  owner: OwnerState,
  pass: ItemPass,
  from: ProcessorState,
  message: ValueMessage,
  { bytes, payload }: { bytes: number; payload: Payload },
): void {
  const { layout, route, entry } = pass;
  const [sender, step] = [route.indexOf(from), message[2]];
  const recipients = recipientsOf(message, layout.clusters[sender]!.recipients.get(step));
  for (const { cluster, needsValue } of recipients)
    if (!pass.directTargets?.[sender]!.some(([direct]) => direct === cluster))
      send(owner, route[cluster]!, message, needsValue ? payload : undefined);
  if (bytes < largeValueBytes) return countBytes(owner, pass, bytes);

  // A recipient's node may report that it has used the value before the sender's node reports having sent it.
  const holders = recipients
    .filter(({ cluster, needsValue }) => needsValue && !pass.freed?.has(`${step}>${cluster}`))
    .map(({ cluster }) => route[cluster]!)
    .filter(({ items }) => items.has(entry.item));
  if (holders.length === 0) return;
  (pass.heldValues ??= new Set()).add({ step, bytes, holders: new Set(holders) });
  countBytes(owner, pass, bytes);
}

/** The processor no longer holds the step's value. Without a step, it holds none of the item's values. */
export function freeValues(owner: OwnerState, pass: ItemPass, holder: ProcessorState, step?: number): void {
  if (step !== undefined && pass.directTargets) (pass.freed ??= new Set()).add(`${step}>${pass.route.indexOf(holder)}`);
  if (!pass.heldValues) return;
  for (const value of pass.heldValues) {
    if (value.step !== (step ?? value.step) || !value.holders.delete(holder) || value.holders.size > 0) continue;
    pass.heldValues.delete(value);
    countBytes(owner, pass, -value.bytes);
  }
}

export function countBytes({ pipeline }: OwnerState, pass: ItemPass, change: number): void {
  pipeline.bytes += change;
  pass.bytes += change;
  pass.peakBytes = Math.max(pass.peakBytes, pass.bytes);
}
