// What a node has learned from the set-ups of its resources: their time, their memory and their failures.
import type { Failure } from "../../values/failure.ts";
import { excerpt } from "../../values/errors.ts";
import { formatDuration } from "../../values/units.ts";
import type { ResourceSettings } from "../../workflow/graph.ts";
import type { HolderReply, Need } from "./messages.ts";

/** The pause after a failed set-up doubles, which trades a quick recovery against the cost of the tries. */
const pauseMs = { first: 500, max: 30_000 };
/** The cause is shortened, because it is sent with every heartbeat. */
const causeCharsMax = 500;

export interface SetUpFailure {
  name: string;
  error: Failure;
  isFinal: boolean;
  count: number;
  retryAt: number;
}

/** `name` is empty for the holder's process itself. */
function describeFailure({ name, error }: SetUpFailure): string {
  const subject = name ? `the set-up of the resource "${name}"` : "the start of a worker for resources";
  return `${subject} failed: ${error.name === "Fatal" ? "" : `${error.name}: `}${error.message}`;
}

/** The error of the tasks that need a resource which can never be set up. */
export function errorOf(failure: SetUpFailure): Failure {
  return { ...failure.error, name: "ResourceError", message: describeFailure(failure), ownMessage: undefined };
}

export function describeRetry(failure: SetUpFailure, now: number): string {
  const next = failure.retryAt > now ? `the next is in ${formatDuration(failure.retryAt - now)}` : "the next has begun";
  return `${excerpt(describeFailure(failure), causeCharsMax)} (try ${failure.count}; ${next})`;
}

export class SetUpRecord {
  readonly #costs = new Map<string, { ms: number; bytes: number }>();
  readonly #failures = new Map<string, SetUpFailure>();
  readonly #notice: (message: string) => void;

  constructor(notice: (message: string) => void) {
    this.#notice = notice;
  }

  record(name: string, { ms, bytes, failure }: HolderReply, now: number): void {
    const last = this.#failures.get(name);
    if (!failure) {
      this.#failures.delete(name);
      return void this.#costs.set(name, { ms, bytes });
    }
    const count = (last?.count ?? 0) + 1;
    const retryAt = now + Math.min(pauseMs.max, pauseMs.first * 2 ** (count - 1));
    const latest = { name, ...failure, count, retryAt };
    this.#failures.set(name, latest);
    // The user hears of the first, second, fourth, eighth failure and so on.
    if (failure.isFinal || !Number.isInteger(Math.log2(count))) return;
    this.#notice([describeRetry(latest, now), count === 1 && failure.error.stack].filter(Boolean).join("\n"));
  }

  /** The failure that holds up such tasks for longest, if the last set-up of anything that they need has failed. */
  failureOf({ uses }: Pick<Need, "uses">): SetUpFailure | undefined {
    const failures = ["", ...uses.map(({ name }) => name)].flatMap((name) => this.#failures.get(name) ?? []);
    return failures.sort((a, b) => b.retryAt - a.retryAt)[0];
  }

  msOf({ name }: ResourceSettings): number {
    return this.#costs.get(name)?.ms ?? 0;
  }

  bytesOf({ name, memoryBytes }: ResourceSettings): number {
    return memoryBytes ?? this.#costs.get(name)?.bytes ?? 0;
  }
}
