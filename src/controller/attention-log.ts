// Logs the runs that need a person, each of them once: those that are stranded, are in doubt or owe an undo. The node
// that is the controller of the shared pool (pool 0) calls `tick` after each heartbeat.
import type { PoolView } from "../store/cluster.ts";
import { SHARED_POOL } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { attentionCountMax, attentionLabels, formatRunCount, readAttention, type Attention } from "./attention.ts";
import { sharedNodes } from "./liveness.ts";
import { Pacer } from "./pacer.ts";

/** How many runs of each kind are read at a time, and how many of them a message names. */
const listedMax = 20;
const shownMax = 3;

/** A failed `onFailure` is left out, because the node that stores the failure logs it. */
type LoggedKind = Exclude<keyof Attention, "onFailureFailed">;

export class AttentionLog {
  readonly #store: Store;
  readonly #notice: (message: string) => void;
  /** After a check, the next waits for 2 s, or for 100 times as long as the check took if that is longer. */
  readonly #pacer = new Pacer(2000, 100);
  readonly #logged = { stranded: new Set<string>(), inDoubt: new Set<string>(), owesUndo: new Set<string>() };
  #lastStranded = new Set<string>();

  constructor(store: Store, notice: (message: string) => void) {
    this.#store = store;
    this.#notice = notice;
  }

  /**
   * Starts a check and does not wait for it, because a long query must not delay the recovery of dead nodes. `members`
   * are the nodes of all pools, and `sharedNodes` picks those of pool 0.
   */
  async tick({ members }: PoolView): Promise<void> {
    if (!this.#pacer.isDue) return;
    this.#pacer
      .run(() => readAttention(this.#store, sharedNodes(members), listedMax, SHARED_POOL))
      .then((attention) => this.#log(attention))
      // The node already reports store errors, so they are ignored here.
      .catch(() => {});
  }

  #log({ stranded, inDoubt, owesUndo }: Attention): void {
    // A run must be stranded in two checks in a row, since its node may only be restarting.
    const lastStranded = this.#lastStranded;
    this.#lastStranded = new Set(stranded.runs.map(({ id }) => id));
    this.#logNew("stranded", stranded, (id) => lastStranded.has(id));
    this.#logNew("inDoubt", inDoubt);
    this.#logNew("owesUndo", owesUndo);
  }

  /** `list.runs` has at most `listedMax` runs, and `list.count` counts all of them, up to `attentionCountMax`. */
  #logNew(kind: LoggedKind, list: Attention[typeof kind], isConfirmed = (_id: string) => true): void {
    const logged = this.#logged[kind];
    const unlogged = list.runs.filter(({ id }) => !logged.has(id) && isConfirmed(id));
    // A run that no longer needs a person is forgotten, so that it can be logged again later. Only a complete list
    // shows which runs those are, but a set that has grown too large is trimmed in any case.
    if (list.count === list.runs.length || logged.size > attentionCountMax)
      for (const id of logged) if (!list.runs.some((run) => run.id === id)) logged.delete(id);
    for (const { id } of unlogged) logged.add(id);
    if (unlogged.length === 0) return;
    const shown = unlogged.slice(0, shownMax).map(({ id, reason }) => (reason ? `${id} (${reason})` : id));
    const subject = list.count === 1 ? "1 run is" : `${formatRunCount(list)} runs are`;
    const separator = list.count > shown.length ? ", among them" : ":";
    this.#notice(`${subject} ${attentionLabels[kind]}${separator} ${shown.join(", ")}. See: flyball status`);
  }
}
