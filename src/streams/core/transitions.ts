// The named states of a stream's owner and of the things that it tracks, with their legal transitions. Every file of
// this folder changes a state through `moveTo`, which throws if this table does not allow the change.

const transitions = {
  owner: {
    /** The owner reads its source (the user's iterable of inputs) and admits items. */
    running: ["draining", "reporting", "flushing"],
    /** The owner admits no new item, and finishes those in flight. */
    draining: ["reporting", "flushing"],
    /** No item is in flight, and the processors send their last measurements. */
    reporting: ["flushing"],
    /** The processors are closed, and the last results are being committed. */
    flushing: ["stopped"],
    stopped: [],
  },
  source: {
    unopened: ["reading", "ended"],
    reading: ["paused", "ended"],
    paused: ["reading", "ended"],
    ended: [],
  },
  processor: {
    starting: ["ready", "closed"],
    ready: ["retiring", "closed"],
    /** A task was told to stop and did not, so the processor gets no new item and is killed after its last item. */
    retiring: ["closed"],
    closed: [],
  },
  item: {
    /** The item has been read and is not yet admitted. An input that could not be encoded is finished at once. */
    waiting: ["active", "finished"],
    active: ["finished", "discarding"],
    /** The item must restart from its input because a processor was lost, but some processor is still working on it. */
    discarding: ["restarting"],
    restarting: ["active", "finished"],
    /** The item has a result. It restarts if the scan state behind that result is lost before the commit. */
    finished: ["restarting", "committed"],
    /** A live stream was behind and skipped the item. */
    dropped: ["committed"],
    committed: [],
  },
} as const;

type Subject = keyof typeof transitions;
export type StateOf<S extends Subject> = keyof (typeof transitions)[S] & string;

export function moveTo<S extends Subject>(subject: S, record: { state: StateOf<S> }, next: StateOf<S>): void {
  const legal = transitions[subject][record.state] as readonly string[];
  if (!legal.includes(next)) throw new Error(`a stream's ${subject} cannot go from "${record.state}" to "${next}"`);
  record.state = next;
}
