// Shares the parts of a map or an `each` among processors, when the plan splits that step. Each cluster runs its share
// of the parts, and one cluster gathers the results. The other clusters are called helpers. task-tracker.ts calls this.
import { checkList } from "../../policy/map.ts";
import { elementsOf, encode, encodeList, UNDEFINED, type Encoded } from "../../values/codec.ts";
import type { Step } from "../../workflow/graph.ts";
import { largeValueBytes, type PartResults, type ValueMessage } from "../transport/value-messages.ts";
import { listIn } from "./scope.ts";
import type { TaskGroup } from "./state.ts";
import { partFilter, type ListElements } from "./step-list.ts";

type Send = (message: ValueMessage, blob: Encoded) => void;

/**
 * A helper sends its results once it has this many, or this many bytes. Larger messages cost less, but the gathering
 * cluster then learns later that the results have passed their bound.
 */
const resultsMax = { count: 1024, bytes: 2 ** 20 };
/** A list whose elements are smaller than this on average is sent whole, which is quicker than cutting it. */
const cutElementBytesMin = 256;

export function isHelper({ planned }: TaskGroup): boolean {
  return planned.share?.gatherer !== undefined;
}

/** Sends the step's value to each cluster that runs a share of a list in it, without the other clusters' elements. */
export function sendElements({ item, planned }: TaskGroup, steps: readonly Step[], value: Encoded, send: Send): void {
  const lists = new Map<number, ListElements | undefined>();
  for (const { cluster, listOf } of planned.recipients!) {
    if (!listOf) continue;
    const step = steps[listOf.step]!;
    if (!lists.has(listOf.step)) lists.set(listOf.step, listToCut(step, value));
    const list = lists.get(listOf.step);
    let blob = value;
    if (list) {
      const { batch = 1 } = step;
      const elements = "encoded" in list ? list.encoded : (list.values as unknown[]);
      const isOwn = partFilter(listOf, item.number, Math.ceil(elements.length / batch));
      const encoded = (element: unknown): Encoded => ("encoded" in list ? (element as Encoded) : encode(element));
      blob = encodeList(Array.from(elements, (one, at) => (isOwn(Math.floor(at / batch)) ? encoded(one) : UNDEFINED)));
    }
    send(["elements", item.number, planned.step, cluster, !!list], blob);
  }
}

function listToCut(step: Step, value: Encoded): ListElements | undefined {
  if (value.length < largeValueBytes) return undefined;
  try {
    const list = listIn(value, step.list!.path);
    const { length } = checkList(step, "encoded" in list ? list.encoded : list.values);
    return value.length >= length * cutElementBytesMin ? list : undefined;
  } catch {
    // The recipient gets the whole value, meets the same error, and reports it as a failure of the list's step.
    return undefined;
  }
}

/** A helper sends its results if it has many, and the gatherer takes those that have come. Returns the change in bytes. */
export function exchangeResults(group: TaskGroup, send: Send): number {
  const { item, planned } = group;
  const list = group.list!;
  const before = list.bytes;
  if (isHelper(group)) {
    if (list.bytes >= resultsMax.bytes || list.resultCount >= resultsMax.count) sendResults(group, send);
    return list.bytes - before;
  }
  for (const [{ parts, end }, blob] of item.arrivedResults?.get(planned.step)?.splice(0) ?? []) {
    elementsOf(blob).forEach((result, index) => list.addResult(parts[index]!, result));
    if (!end) continue;
    list.helpersLeft--;
    list.lacksValue ||= !end.hasValue;
    group.isSkipped ??= end.isSkipped;
    group.timeMs += end.timeMs;
    group.waitMs = Math.max(group.waitMs, end.waitMs);
    group.wasDelayed ||= end.wasDelayed;
    group.partCount = Math.max(group.partCount, end.partCount);
  }
  return list.bytes - before;
}

/** The gatherer adds the helpers' costs to its own, so that a step has the same cost under any plan. */
export function sendLastResults(group: TaskGroup, hasValue: boolean, send: Send): void {
  const { timeMs, waitMs, wasDelayed, partCount, isSkipped } = group;
  sendResults(group, send, { hasValue, isSkipped, timeMs, waitMs, wasDelayed, partCount });
}

function sendResults({ item, planned, list }: TaskGroup, send: Send, end?: PartResults["end"]): void {
  const { parts = [], results = [] } = (end?.hasValue !== false && list?.takeResults()) || {};
  send(["results", item.number, planned.step, planned.share!.gatherer!, { parts, end }], encodeList(results));
}
