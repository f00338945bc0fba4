// The part of the stream owner's state that serves keyed scans and windows. turns.ts, key-cache.ts and closings.ts
// maintain it. Times whose names end in `Ms` are on the idle clock, which runs only while the source is caught up.
import type { Closing, KeyValue } from "../../store/stream-keys.ts";
import type { Encoded } from "../../values/codec.ts";
import type { Path } from "../../values/path.ts";
import { closingRolesOf, type ClosingRole } from "../../workflow/closing-steps.ts";
import type { KeyedSettings, WorkflowGraph } from "../../workflow/graph.ts";
import { inputKeyPath, optionRef } from "../../workflow/keyed.ts";
import type { TurnPlace } from "../transport/turn-messages.ts";
import type { ProcessorState } from "./pool-state.ts";

/** One item's use of one key's state. */
export interface Turn {
  item: number;
  step: KeyedStep;
  /** When the item arrived. */
  atMs: number;
  /** "pending" lasts until the item's processor asks for the turn. A "given" turn is running or queued in a processor. */
  phase: "pending" | "requested" | "given" | "ended";
  key: string | undefined;
  /** Set once the keys of all earlier items are known, which gives the turn its place in the key's order. */
  record: KeyRecord | undefined;
  home: ProcessorState | undefined;
  /** The processor that runs the turn, if that is not the home. */
  guestAt: ProcessorState | undefined;
  place: TurnPlace;
  args: Buffer | undefined;
  /** Set if the turn has left a new state. */
  result: KeyValue | undefined;
  /** For a window that has a `result`: the state before the turn, if there was one. */
  before: Buffer | undefined;
  isLate: boolean;
}

export interface KeyRecord {
  id: number;
  key: string;
  /** The state in the store, and the state after the turns that have ended. Null for a key with no state. */
  stored: KeyValue | null | undefined;
  latest: KeyValue | null | undefined;
  /** The turns that are not committed, in input order, and the index of the first that is not given yet. */
  turns: Turn[];
  next: number;
  givenCount: number;
  /** The processor of the key's last turn, and the layout under which it keeps the latest state, or 0 if it does not. */
  holder: ProcessorState | undefined;
  holderLayout: number;
  /** Whether the key's last turn was behind its window's time. */
  isBehind?: boolean;
}

export interface KeyedStep extends KeyedSettings {
  index: number;
  name: string;
  /** Where the input has the key, if it comes from there. */
  inputPath: Path | undefined;
  hasSingleKey: boolean;
  /** The turns whose place is not known, because the key of the first is not. */
  unordered: Turn[];
  /** The keys that are in use or were used recently, the oldest first. */
  records: Map<string, KeyRecord>;
  /** Whether `records` has every key that the store has, so that a new key needs no look-up. */
  isComplete: boolean;
  toLoad: string[];
  /** By key: how many of the recent items had it. `hottestShare` is the result of the count so far, or of the last. */
  counts: Map<string, number>;
  counted: { items: number; hottest: number; isRepeat: boolean };
  hottestShare: number | undefined;
  /** For a window, by step: what the step does for the window's closing items. */
  closingRoles: ClosingRole[] | undefined;
  /** When the store was last searched for this window's idle keys. */
  searchedMs: number;
}

export interface KeyedState {
  steps: KeyedStep[];
  lastKeyId: number;
  /** The size of the stored states in all steps' `records`. */
  cachedBytes: number;
  /** The sums of the processors' figures, with each item counted once. */
  activeKeys: number;
  parkedItems: number;
  /** The copies of states that processors have yet to be told to forget. */
  toForget: { record: KeyRecord; processor: ProcessorState; layout: number }[];
  /** The closing items that have no committed result: all of them, those not yet queued, and those not yet stored. */
  openClosings: number;
  unplaced: Closing[];
  unstored: Closing[];
  nextClosingId: number;
  /** How many of the open closing items have been queued. */
  placedCount: number;
  isSearching: boolean;
  /** The last late item that this owner has committed, with the windows that it missed. */
  lastLate?: { item: number; late: Encoded };
  /** At the end of the input: how many of `steps` are known to have no open window. */
  emptiedSteps: number;
  /** The idle clock, and the time at which it was last advanced. */
  idleMs: number;
  idleAt: number;
}

/** Undefined for a graph with no keyed step. */
export function createKeyedState(
  graph: WorkflowGraph,
  { committed, closings = 0, idleMs = 0 }: { committed: number; closings?: number; idleMs?: number },
  unfinishedClosings: readonly Closing[],
  now: number,
): KeyedState | undefined {
  const steps = graph.steps.flatMap((step, index): KeyedStep[] => {
    if (!step.keyed) return [];
    const key = { inputPath: inputKeyPath(step), hasSingleKey: !optionRef(step, "key") };
    const cache = { records: new Map(), isComplete: committed === 0, toLoad: [] };
    const statistics = {
      counts: new Map(),
      counted: { items: 0, hottest: 0, isRepeat: false },
      hottestShare: undefined,
    };
    const closing = {
      closingRoles: step.verb === "window" ? closingRolesOf(graph, index) : undefined,
      searchedMs: -Infinity,
    };
    return [{ ...step.keyed, index, name: step.name, ...key, unordered: [], ...cache, ...statistics, ...closing }];
  });
  if (steps.length === 0) return undefined;
  return {
    steps,
    lastKeyId: 0,
    cachedBytes: 0,
    activeKeys: 0,
    parkedItems: 0,
    toForget: [],
    openClosings: unfinishedClosings.length,
    unplaced: [...unfinishedClosings],
    unstored: [],
    nextClosingId: closings,
    placedCount: 0,
    isSearching: false,
    emptiedSteps: 0,
    idleMs,
    idleAt: now,
  };
}
