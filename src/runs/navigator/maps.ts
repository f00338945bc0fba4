import { WHOLE } from "../../store/records.ts";
import { tooLarge } from "../../values/check.ts";
import { elementsOf, encodeList, withoutRunMark } from "../../values/codec.ts";
import { limits } from "../../values/limits.ts";
import { atHand, dropList, listAtHand, needsOf } from "./arguments.ts";
import { call } from "./children.ts";
import { begin, firstMode, partsWindow, remind } from "./jobs.ts";
import { isIdle, move, stepOf, trackOf, type Turn } from "./run.ts";

/** Starts more parts of a map or of a call with `each`, or gathers their results. False if a value had to be asked for. */
export function advanceParts(turn: Turn, step: number): boolean {
  const { run } = turn;
  const track = trackOf(run, step);
  if (!listAtHand(turn, step)) return false;
  if (track.bytes + 4 * track.settled >= limits.valueBytes)
    throw tooLarge(`the list of results of "${stepOf(run, step).name}"`);
  if (track.settled === track.count) return gather(turn, step);
  if (isIdle(track.whole)) move(turn, step, WHOLE, "waiting", { count: track.count });
  startParts(turn, step);
  return true;
}

function startParts(turn: Turn, step: number): void {
  const { run } = turn;
  const track = trackOf(run, step);
  const definition = stepOf(run, step);
  // Parts that may wait for days, or behind another key's limit, must not keep the rest out.
  const windowed = !definition.child && !definition.limit;
  let places = partsWindow - (windowed ? track.open : 0);
  if (places <= 0 || track.next === track.count) return;
  const needs = needsOf(run, step);
  for (; track.next < track.count! && places > 0 && turn.room >= 0; track.next++) {
    if (!isIdle(track.parts[track.next])) continue;
    if (definition.child) call(turn, step, track.next);
    else begin(turn, step, track.next, needs.copy().element(turn, step, track.next), firstMode(definition));
    places--;
  }
  if ((!windowed || places > 0) && track.next < track.count!) remind(turn, "wake", step, WHOLE, 0);
}

function gather(turn: Turn, step: number): boolean {
  const { run } = turn;
  const { count, parts } = trackOf(run, step);
  const indexes = Array.from({ length: count! }, (_, part) => part);
  if (indexes.filter((part) => !atHand(turn, step, part)).length > 0) return false;
  const values = indexes.map((part) => parts[part]!.value!);
  const value = encodeList(stepOf(run, step).batch ? values.flatMap(elementsOf).map(withoutRunMark) : values);
  move(turn, step, WHOLE, "done", { count, value });
  turn.room -= value.length;
  dropList(run, step);
  return true;
}
