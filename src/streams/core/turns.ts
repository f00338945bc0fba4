// Orders the tasks of keyed scans and windows, and chooses where each runs. pipeline.ts and step.ts call it.
//
// A keyed step may be in a cluster with several replicas. Each item takes a turn at its key's state, and the turns of
// one key are in input order. The owner has the latest state of every key in use, so any replica can take the next
// turn, also under a new plan. While a key is busy, its turns are queued in one processor, which keeps the state and
// needs no message between them. An item whose own processor is another one then goes there as a guest, for that step.
// Keys are not hashed to processors, so even two keys keep two processors busy.
import { closedBetween, cutoffOf, type Lateness } from "../../policy/window.ts";
import { encode, peekAt, type Encoded } from "../../values/codec.ts";
import { INPUT } from "../../workflow/graph.ts";
import { fromKey, SINGLE_KEY, toKey } from "../../workflow/keyed.ts";
import type { TurnToOwner } from "../transport/turn-messages.ts";
import type { ItemEntry } from "./entry.ts";
import { forgetCopy, recordOf } from "./key-cache.ts";
import type { KeyedStep, KeyRecord, Turn } from "./keyed-state.ts";
import { countBytes } from "./routing.ts";
import { send, type ItemPass, type OwnerState, type ProcessorState } from "./state.ts";
import { recentItems } from "./throttle.ts";
import { loadOf } from "./layouts.ts";

/**
 * A processor is overloaded if it has this many times the busy keys of another replica. A lower factor balances more
 * exactly, but moves more states.
 */
const imbalance = 1.5;

/** The item's key in the first step that takes its key from the input. It is null if there is none, or it is not valid. */
export function inputKeyOf({ keyed }: OwnerState, entry: ItemEntry): string | null {
  if (entry.inputKey !== undefined) return entry.inputKey;
  const path = keyed?.steps.find(({ inputPath }) => inputPath)?.inputPath;
  return (entry.inputKey = (path && !entry.inputFailure && toKey(peekAt(entry.input, path))) || null);
}

/** The processor that last ran the item's key, as far as the input tells it. The item does best to go there too. */
export function usualProcessorOf(owner: OwnerState, entry: ItemEntry): ProcessorState | undefined {
  const key = owner.keyed && inputKeyOf(owner, entry);
  return key ? owner.keyed!.steps.find(({ inputPath }) => inputPath)!.records.get(key)?.holder : undefined;
}

/** Call this before the processors are sent the item. */
export function beginTurns(owner: OwnerState, { entry, route }: ItemPass): void {
  const { steps } = owner.keyed!;
  const closed = entry.closing && steps.find(({ name }) => name === entry.closing!.step)!;
  if (closed) for (const processor of route) announceClosing(owner, processor, entry);
  entry.turns = [];
  for (const step of steps) {
    if (closed && closed.closingRoles![step.index] !== "runs") continue;
    const turn: Turn = {
      item: entry.item,
      step,
      atMs: entry.idleMs!,
      phase: "pending",
      key: step === closed ? entry.closing!.key : knownKeyOf(owner, entry, step),
      record: undefined,
      home: undefined,
      guestAt: undefined,
      place: "home",
      args: undefined,
      result: undefined,
      before: undefined,
      isLate: false,
    };
    entry.turns.push(turn);
    step.unordered.push(turn);
    orderTurns(owner, step);
  }
}

/** The input's schema may change the key, so then only a processor can tell it. */
function knownKeyOf(owner: OwnerState, entry: ItemEntry, step: KeyedStep): string | undefined {
  if (step.hasSingleKey) return SINGLE_KEY;
  if (!step.inputPath || entry.closing || owner.graph.steps[INPUT]!.schema) return undefined;
  const isFirst = step === owner.keyed!.steps.find(({ inputPath }) => inputPath);
  return isFirst ? (inputKeyOf(owner, entry) ?? undefined) : toKey(peekAt(entry.input, step.inputPath));
}

function announceClosing(owner: OwnerState, processor: ProcessorState, { item, closing }: ItemEntry): void {
  const step = owner.keyed!.steps.find(({ name }) => name === closing!.step)!.index;
  send(owner, processor, ["closing", item, { id: closing!.id, step, key: closing!.key }]);
}

/** `payload` must be bytes that may be kept. */
export function onTurnMessage(owner: OwnerState, from: ProcessorState, message: TurnToOwner, payload: Encoded): void {
  const pass = owner.pipeline.passes.get(message[1])!;
  // An item that will restart has no turns.
  const turn = pass.entry.turns?.find(({ step }) => step.index === message[2]);
  if (!turn) return;
  switch (message[0]) {
    case "turn-result":
      return send(owner, turn.home!, message, payload);
    case "key":
      turn.key = message[3];
      break;
    case "turn-request":
      turn.key = message[3];
      turn.place = message[4];
      turn.phase = "requested";
      turn.home = from;
      turn.args = payload;
      countBytes(owner, pass, payload.length);
      from.parkedItems++;
      owner.keyed!.parkedItems++;
      break;
    case "turn-state":
      countBytes(owner, pass, payload.length);
      if (turn.step.sizeMs) turn.before = turn.record!.latest?.state;
      recordState(turn, payload, message[3], message[4]);
      endTurn(owner, turn);
      break;
    case "turn-passed":
      endTurn(owner, turn);
  }
  if (turn.record) giveTurns(owner, turn.record);
  else orderTurns(owner, turn.step);
}

/**
 * An item that is behind its key's time does not count as activity of the key. Otherwise, after one item with a time far
 * in the future, the key's later items would keep `idle` and `expire` from ever putting that right.
 */
function recordState(turn: Turn, state: Encoded, isOpen: boolean, lateness: Lateness): void {
  const record = turn.record!;
  record.isBehind = lateness !== "on-time";
  record.latest = turn.result = { state, seenMs: record.isBehind ? record.latest!.seenMs : turn.atMs, isOpen };
  turn.isLate = lateness === "late";
}

function nameWindow({ step, key }: Turn): { window: string; key?: string | number } {
  return { window: step.name, ...(key !== SINGLE_KEY && { key: fromKey(key!) }) };
}

/** The list of the windows for which a finished item came too late, or undefined if there are none. */
export function missedWindowsOf({ turns }: ItemEntry): Encoded | undefined {
  if (!turns?.some(({ isLate }) => isLate)) return undefined;
  const missed = turns.filter(({ isLate }) => isLate);
  return encode(missed.map((turn) => ({ ...nameWindow(turn), cutoff: cutoffOf(turn.result!.state) })));
}

/** The windows that a finished item has closed, each with the name of its step. */
export function closedWindowsOf({ turns = [] }: ItemEntry): { window: string }[] {
  return turns.flatMap((turn) => {
    const { step, before, result } = turn;
    const closed = before && closedBetween(step.sizeMs!, before, result!.state);
    return closed ? { ...nameWindow(turn), ...closed } : [];
  });
}

/** Takes back the turns of an item that restarts. Call it for all later items too, in input order. */
export function cancelTurns(owner: OwnerState, entry: ItemEntry): void {
  for (const turn of entry.turns ?? []) {
    const { record, step } = turn;
    endTurn(owner, turn);
    while ((step.unordered.at(-1)?.item ?? -Infinity) >= entry.item) step.unordered.pop();
    if (!record || (record.turns.at(-1)?.item ?? -Infinity) < entry.item) continue;
    record.turns.length = record.turns.findIndex(({ item }) => item >= entry.item);
    record.next = Math.min(record.next, record.turns.length);
    record.latest = record.turns.findLast(({ result }) => result)?.result ?? record.stored;
    // The processor's copy may include the cancelled turns.
    forgetCopy(owner, record);
  }
  entry.turns = undefined;
}

function endTurn(owner: OwnerState, turn: Turn): void {
  const { phase, record, home, guestAt } = turn;
  turn.phase = "ended";
  turn.args = undefined;
  if (phase === "pending" || phase === "ended") return;
  home!.parkedItems--;
  owner.keyed!.parkedItems--;
  if (guestAt) guestAt.parkedItems--;
  if (phase !== "given" || --record!.givenCount > 0) return;
  record!.holder!.activeKeys--;
  owner.keyed!.activeKeys--;
}

/** Adds turns to their keys, as far as the keys of all earlier items are known. */
function orderTurns(owner: OwnerState, step: KeyedStep): void {
  const { unordered } = step;
  for (let turn; (turn = unordered[0]) && (turn.key !== undefined || turn.phase === "ended");) {
    unordered.shift();
    if (turn.phase === "ended") continue;
    turn.record = recordOf(owner, step, turn.key!);
    turn.record.turns.push(turn);
    giveTurns(owner, turn.record);
  }
}

/** Gives as many of the key's turns to processors as can go now. */
export function giveTurns(owner: OwnerState, record: KeyRecord): void {
  for (let turn; (turn = record.turns[record.next]); record.next++) {
    if (turn.phase === "ended") continue;
    if (turn.phase !== "requested" || record.latest === undefined) return;
    const pass = owner.pipeline.passes.get(turn.item)!;
    const { entry } = pass;
    const isClosing = entry.closing?.step === turn.step.name;
    if (isClosing && record.givenCount > 0) return;
    if (isClosing && (!record.latest?.isOpen || record.latest.seenMs !== entry.closing!.seenMs)) {
      entry.isVoid = true;
      endTurn(owner, turn);
      send(owner, turn.home!, ["turn-result", turn.item, turn.step.index, "skipped"]);
      continue;
    }
    const processor = record.givenCount > 0 ? queueBehind(owner, pass, turn) : chooseProcessor(pass, turn);
    if (!processor) return;
    giveTurn(owner, pass, turn, processor);
  }
}

/** The replicas that could run the turn. A processor can hold an item only once, so it cannot be a guest twice there. */
function mayRun({ layout, route }: ItemPass, { home, place, item }: Turn, processor: ProcessorState): boolean {
  if (processor === home) return true;
  if (place === "home" || processor.state !== "ready" || processor.items.has(item)) return false;
  return layout.clusters[route.indexOf(home!)]!.replicas.includes(processor);
}

/** The replica with the fewest busy keys, among those that may run the turn. */
function leastBusy(pass: ItemPass, turn: Turn): ProcessorState {
  let best = turn.home!;
  for (const other of pass.layout.clusters[pass.route.indexOf(best)]!.replicas)
    if ((other.activeKeys - best.activeKeys || loadOf(other) - loadOf(best)) < 0 && mayRun(pass, turn, other))
      best = other;
  return best;
}

/** For a key with no turn under way. It moves the arguments or the state, whichever is less, unless that overloads. */
function chooseProcessor(pass: ItemPass, turn: Turn): ProcessorState {
  const { holder, holderLayout, latest } = turn.record!;
  const hasLargerState = holderLayout === pass.layout.id && (latest?.state.length ?? 0) > turn.args!.length + 4096;
  const cheapest = hasLargerState && mayRun(pass, turn, holder!) ? holder! : turn.home!;
  if (turn.place !== "any") return cheapest;
  const best = leastBusy(pass, turn);
  return cheapest.activeKeys <= imbalance * best.activeKeys ? cheapest : best;
}

/** For a busy key: its processor, or undefined if the turn must wait until the earlier ones have ended. */
function queueBehind(owner: OwnerState, pass: ItemPass, turn: Turn): ProcessorState | undefined {
  const { holder, holderLayout, givenCount, latest, turns } = turn.record!;
  if (holderLayout !== pass.layout.id || !mayRun(pass, turn, holder!)) return undefined;
  // Only the ended turns tell whether the key has expired.
  if (turn.atMs - (latest?.seenMs ?? turns[0]!.atMs) >= (turn.step.expireMs ?? Infinity)) return undefined;
  if (turn.place !== "any") return holder;
  // A longer queue would delay a move of the key, and a shorter one would leave the processor waiting for the owner.
  if (givenCount > 2 * pass.layout.processors.length + recentItems(owner)) return undefined;
  return holder!.activeKeys > imbalance * leastBusy(pass, turn).activeKeys + 1 ? undefined : holder;
}

function giveTurn(owner: OwnerState, pass: ItemPass, turn: Turn, processor: ProcessorState): void {
  const { entry, layout } = pass;
  const { item, step, args, atMs } = turn;
  const record = turn.record!;
  if (processor !== turn.home) {
    turn.guestAt = processor;
    processor.items.add(item);
    processor.parkedItems++;
    pass.unfinished++;
    (pass.guests ??= []).push(processor);
    if (entry.closing) announceClosing(owner, processor, entry);
    const history = entry.history ? { restarts: entry.history.restarts, crashes: entry.history.crashes } : null;
    send(
      owner,
      processor,
      ["guest", item, step.index, layout.id, Math.round(entry.admittedAt), history, entry.salt ?? null],
      args,
    );
  }
  turn.phase = "given";
  const { latest, givenCount } = record;
  const isExpired = !!latest && !latest.isOpen && atMs - latest.seenMs >= (step.expireMs ?? Infinity);
  const isHolder = record.holder === processor && record.holderLayout === layout.id;
  if (!isHolder) forgetCopy(owner, record);
  const source = givenCount > 0 ? "kept" : !latest || isExpired ? "initial" : isHolder ? "kept" : "given";
  send(owner, processor, ["turn", item, step.index, record.id, source], source === "given" ? latest!.state : undefined);
  record.holder = processor;
  record.holderLayout = layout.id;
  if (record.givenCount++ > 0) return;
  processor.activeKeys++;
  owner.keyed!.activeKeys++;
}
