// Decides whether the code that runs in a callback certainly belongs to the task that set the callback's source up.
// Node's async context follows a connection, not its callers: a pool calls every task back on the socket that one opened.
// `ThreadTracker` asks here before it gives a printed line or an uncaught error to a task.

/** Node's handle of a pipe to a child process. A closed handle has a negative descriptor. */
interface PipeHandle {
  bytesWritten: number;
  fd: number;
}

/** What a callback came through: a connection, or a child process, which is known by the pipe to its stdin. */
export type CallbackOrigin = "connection" | PipeHandle;

/** An HTTP request is left out, because Node gives each one a context of its own, also on a socket that is reused. */
const connectionTypes =
  /^(TCPWRAP|TLSWRAP|PIPEWRAP|UDPWRAP|HTTP2SESSION|JSSTREAM|MESSAGEPORT|WORKER|HTTPINCOMINGMESSAGE)$/;

export class OriginDetector {
  /** Node makes a child's process handle and then its pipes, stdin first, with nothing in between. */
  #child: { stdin?: PipeHandle } | undefined;

  /** Returns the origin that a new async resource stands for, if any. It must be called for each resource, in order. */
  detect(type: string, resource: object): CallbackOrigin | undefined {
    if (type === "PIPEWRAP" && this.#child) return (this.#child.stdin ??= resource as PipeHandle);
    this.#child = type === "PROCESSWRAP" ? {} : undefined;
    return connectionTypes.test(type) ? "connection" : undefined;
  }
}

/** A child process serves callers as a connection does only while it is being sent requests. */
export function canBeShared(origin: CallbackOrigin): boolean {
  return origin === "connection" || (origin.bytesWritten > 0 && origin.fd >= 0);
}
