import { setTimeout as sleep } from "node:timers/promises";
import { SHARED_POOL } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import type { NewStream, StreamRecord } from "../store/streams.ts";
import { FlyballError, InputError } from "../values/errors.ts";
import { describeCodeChange } from "../workflow/code-change.ts";
import type { WorkflowGraph } from "../workflow/graph.ts";
import type { CommitDraft } from "./core/reorder-buffer.ts";

export interface OwnerNode {
  store: Store;
  /** The digests of the node's code, by the hash of the graph. */
  codeDigests: Record<string, string>;
  /** The node's present lease. */
  lease(): number;
  notice(message: string): void;
}

const pollMs = 50;
/** An owner that renews its lease this often while it is watched is alive. */
const heartbeatsToProveAlive = 3;
const silentNoticeMs = 1000;

/** A node's hold on a stream. Its lease fences every commit. */
export class Ownership {
  /** As it was found. */
  readonly record: StreamRecord;
  /** A commit has found it cancelled. */
  isCancelled = false;
  readonly #node: OwnerNode;
  readonly #stream: NewStream;
  #lease: number;
  #seq: number;

  /** Makes the stream or takes it up, once the lease of any last owner has ended. Undefined if the signal aborts first. */
  static async acquire(
    node: OwnerNode,
    wanted: NewStream,
    graph: WorkflowGraph,
    signal: AbortSignal,
  ): Promise<Ownership | undefined> {
    const { store } = node;
    const stream = { ...wanted, code: node.codeDigests[wanted.graph] };
    const { id } = stream;
    let watched: { owner: number; heartbeats: number; since: number } | undefined;
    for (; !signal.aborted; await sleep(pollMs)) {
      await store.streams.create(stream);
      const record = await store.streams.get(id);
      if (!record) continue;
      checkCompatible(record, await store.runs.graph(record.graph), stream, graph);
      const lease = node.lease();
      if (await store.streams.acquire(record, lease, stream)) {
        const change = describeCodeChange(`the stream ${id}`, record, stream.code);
        if (change) node.notice(change);
        return new Ownership(node, stream, record, lease);
      }

      const owner = (await store.cluster.view(SHARED_POOL)).members.find((member) => member.id === record.owner);
      if (!owner) continue;
      if (watched?.owner !== owner.id)
        watched = { owner: owner.id, heartbeats: owner.heartbeats, since: performance.now() };
      if (owner.heartbeats - watched.heartbeats >= heartbeatsToProveAlive)
        throw new InputError(`the stream ${id} is running on ${owner.info.name}; stop it there, or choose another id`);
      if (owner.heartbeats === watched.heartbeats && performance.now() - watched.since > silentNoticeMs) {
        node.notice(
          `the stream ${id} was running on ${owner.info.name}, which is silent; waiting for its lease to end`,
        );
        watched.since = Infinity;
      }
    }
    return undefined;
  }

  private constructor(node: OwnerNode, stream: NewStream, record: StreamRecord, lease: number) {
    this.#node = node;
    this.#stream = stream;
    this.record = record;
    this.#lease = lease;
    this.#seq = record.seq + 1;
  }

  /** One at a time. If the node's lease was revoked, it goes on under the next, unless another node came between. */
  async commit(draft: CommitDraft, signal: AbortSignal): Promise<void> {
    const { streams } = this.#node.store;
    const { key, id } = this.record;
    let state;
    while (!(state = await streams.commit({ ...draft, key, lease: this.#lease, seq: this.#seq + 1 }))) {
      // A farewell that was sent twice finds the stream let go already, and one that comes too late finds it taken.
      if (draft.releaseAs) return;
      for (; ; await sleep(pollMs)) {
        const [current, lease] = [await streams.get(id), this.#node.lease()];
        if (current?.key !== key || current.seq !== this.#seq || signal.aborted)
          throw new FlyballError(`this node was out of touch for too long, and the stream ${id} is no longer its own`);
        this.isCancelled ||= current.state === "stopped";
        if (lease === this.#lease || !(await streams.acquire(current, lease, this.#stream))) continue;
        this.#lease = lease;
        this.#seq++;
        break;
      }
    }
    this.isCancelled ||= state === "stopped";
    this.#seq++;
  }
}

function checkCompatible(record: StreamRecord, before: WorkflowGraph, stream: NewStream, graph: WorkflowGraph): void {
  const difference = describeMismatch(record, before, stream, graph);
  if (difference) throw new InputError(`the stream ${stream.id} exists and ${difference}; a new stream needs a new id`);
}

/** Why a stream cannot go on with a graph. Its code and its options may have changed, as long as its version has not. */
export function describeMismatch(
  record: StreamRecord,
  before: WorkflowGraph,
  { live }: NewStream,
  graph: WorkflowGraph,
): string | false {
  const scansOf = ({ steps }: WorkflowGraph): string =>
    steps
      .flatMap(({ verb, name }) => (verb === "scan" ? [`"${name}"`] : []))
      .sort()
      .join(", ") || "none";
  return (
    (before.name !== graph.name && `is of the workflow "${before.name}"`) ||
    (before.version !== graph.version &&
      `is of ${before.version ? `version ${before.version}` : "no version"} of the workflow`) ||
    (record.live !== live && `is ${record.live ? "live" : "not live"}`) ||
    (record.committed > 0 && scansOf(before) !== scansOf(graph) && `has other scans (${scansOf(before)})`)
  );
}
