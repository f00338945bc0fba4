// Decides which holder gets the copies that a task needs, and which holder must go to make room. The functions are pure,
// and `ResourcePool` carries out their decisions.
//
// Two rules hold for every plan. No resource gets more copies than its `copies`, and the shares of one GPU add up to at
// most 1. A copy counts from when it is planned until it is closed or its holder's process has ended.
import type { ResourceSettings } from "../../workflow/graph.ts";
import type { Need } from "./messages.ts";

export interface PlannedCopy {
  settings: ResourceSettings;
  /** The index of the copy's GPU among the node's. */
  device?: number;
  isClosing?: boolean;
}

export interface HolderState {
  copies: ReadonlyMap<string, PlannedCopy>;
  /** The GPU that the holder's own process sees. It never changes, because CUDA reads it only once. */
  device: number | undefined;
  /** The shares of that GPU which running tasks have. */
  taskShares: number;
  /** The holder takes no more tasks, and will exit. */
  isEnding: boolean;
}

/** Copies to add to a holder, or to a new one if `holder` is undefined. */
export interface Extension<H> {
  holder: H | undefined;
  device: number | undefined;
  copies: PlannedCopy[];
}

/** Shares such as 0.1 have no exact binary form, and ten of them must still fit. */
const roundingError = 1e-9;

export function fits(share: number, free: number | undefined): boolean {
  return share <= (free ?? -1) + roundingError;
}

/** What is left of each GPU. Without `withTasks`, it is what will be left once the running tasks have ended. */
export function freeShares(holders: readonly HolderState[], deviceCount: number, withTasks: boolean): number[] {
  const free = Array<number>(deviceCount).fill(1);
  for (const { copies, device, taskShares } of holders) {
    if (withTasks && device !== undefined) free[device]! -= taskShares;
    for (const copy of copies.values()) if (copy.device !== undefined) free[copy.device]! -= copy.settings.gpu!;
  }
  return free;
}

export function needsGpu({ uses, gpu }: Need): boolean {
  return gpu > 0 || uses.some((settings) => settings.gpu);
}

/** The holders that can run such tasks, now or once they are ready and have room. */
export function coveringHolders<H extends HolderState>(need: Need, holders: readonly H[], deviceCount: number): H[] {
  const free = need.gpu > 0 ? freeShares(holders, deviceCount, false) : undefined;
  return holders.filter(
    ({ copies, device, isEnding }) =>
      !isEnding &&
      (need.uses.length > 0 || copies.size === 0) &&
      need.uses.every(({ name }) => copies.has(name) && !copies.get(name)!.isClosing) &&
      (!free || (device !== undefined && fits(need.gpu, free[device]))),
  );
}

function isAtMax({ name, copies = Infinity }: ResourceSettings, holders: readonly HolderState[]): boolean {
  return holders.filter((holder) => holder.copies.has(name)).length >= copies;
}

function extend<H extends HolderState>(
  need: Need,
  holder: H | undefined,
  holders: readonly H[],
  freeBefore: readonly number[],
): Extension<H> | undefined {
  const missing = need.uses.filter(({ name }) => !holder?.copies.has(name));
  if (missing.some((settings) => isAtMax(settings, holders))) return undefined;
  const free = [...freeBefore];
  const take = (share: number, device = free.indexOf(Math.max(...free))): number | undefined => {
    if (!fits(share, free[device])) return undefined;
    free[device]! -= share;
    return device;
  };
  // Python has a process of its own, so it may have any GPU. All else in a holder sees the same one.
  const ownShare = missing.reduce((sum, { gpu = 0, isPython }) => sum + (isPython ? 0 : gpu), need.gpu);
  const device = ownShare > 0 ? take(ownShare, holder?.device) : holder?.device;
  if (ownShare > 0 && device === undefined) return undefined;
  const copies = missing
    .sort((a, b) => (b.gpu ?? 0) - (a.gpu ?? 0))
    .map((settings) => ({ settings, device: settings.gpu && (settings.isPython ? take(settings.gpu) : device) }));
  return copies.some((copy) => copy.settings.gpu && copy.device === undefined) ? undefined : { holder, device, copies };
}

export interface PlanOptions {
  /** What is left of each GPU; see `freeShares`. */
  free: readonly number[];
  /** Whether another copy of the resource would cost so much that its holder should rather get the other resources. */
  isCostly: (settings: ResourceSettings) => boolean;
  /** The node has so many holders that unrelated resources should share one. */
  isCrowded: boolean;
}

/** Plans one more holder that can run such tasks. Returns undefined if a `copies` or the GPUs leave no room for one. */
export function planExtension<H extends HolderState>(
  need: Need,
  holders: readonly H[],
  { free, isCostly, isCrowded }: PlanOptions,
): Extension<H> | undefined {
  const covering = coveringHolders(need, holders, free.length);
  const costlyIn = ({ copies }: H): number =>
    need.uses.filter((use) => copies.has(use.name) && (use.copies ?? use.gpu ?? isCostly(use))).length;
  const mayShare = isCrowded && covering.length === 0 && need.uses.length > 0;
  const candidates = holders
    .filter((holder) => !holder.isEnding && !covering.includes(holder) && (costlyIn(holder) > 0 || mayShare))
    .filter(({ copies }) => !need.uses.some(({ name }) => copies.get(name)?.isClosing))
    .sort((a, b) => costlyIn(b) - costlyIn(a) || a.copies.size - b.copies.size);
  for (const holder of [...candidates, undefined]) {
    const extension = extend(need, holder, holders, free);
    if (extension) return extension;
  }
  return undefined;
}

/** Whether such a task could run on a node that held nothing else. */
export function fitsEmptyNode(need: Need, deviceCount: number): boolean {
  return !!extend(need, undefined, [], freeShares([], deviceCount, false));
}

/**
 * The holders whose copies may be what keeps a task from having a holder. Those that have none of the task's own
 * resources come first, and otherwise the order stays.
 */
export function holdersInTheWay<H extends HolderState>(need: Need, holders: readonly H[]): H[] {
  const ownIn = ({ copies }: H): ResourceSettings[] => need.uses.filter(({ name }) => copies.has(name));
  const hasGpuCopy = ({ copies }: H): boolean => [...copies.values()].some(({ device }) => device !== undefined);
  return holders
    .filter((holder) => ownIn(holder).some((use) => isAtMax(use, holders)) || (needsGpu(need) && hasGpuCopy(holder)))
    .sort((a, b) => ownIn(a).length - ownIn(b).length);
}

/** A copy is kept for `min` milliseconds, or for `perSetUpMs` times as long as its set-up took, if that is longer. */
const idleMs = { min: 60_000, perSetUpMs: 20 };

export function idleMsOf(setUpMs: number): number {
  return Math.max(idleMs.min, idleMs.perSetUpMs * setUpMs);
}
