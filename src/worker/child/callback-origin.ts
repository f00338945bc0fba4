// Finds out whether a callback came through something that several tasks may share, such as a connection. Node's async
// context names the task that opened a connection, even when a connection pool uses it for another task.
// `ThreadTracker` asks here before it attributes a printed line or an uncaught error to a task.

/** Node's handle of a pipe to a child process. A closed handle has a negative descriptor. */
interface PipeHandle {
  bytesWritten: number;
  fd: number;
}

/** The source of a callback: a connection, or a child process, which is identified by the pipe to its stdin. */
export type CallbackOrigin = "connection" | PipeHandle;

/**
 * The `async_hooks` resource types that tasks may share. An outgoing HTTP request is not among them, because Node gives
 * each request its own async context, even on a reused socket.
 */
const connectionTypes =
  /^(TCPWRAP|TLSWRAP|PIPEWRAP|UDPWRAP|HTTP2SESSION|JSSTREAM|MESSAGEPORT|WORKER|HTTPINCOMINGMESSAGE)$/;

export class OriginDetector {
  /**
   * Node makes a child's process handle and then its pipes, stdin first, with nothing in between. This field is set
   * from the handle ("PROCESSWRAP") until a resource comes that is not a pipe ("PIPEWRAP").
   */
  #child: { stdin?: PipeHandle } | undefined;

  /** Returns the origin that a new async resource stands for, if any. It must be called for each resource, in order. */
  detect(type: string, resource: object): CallbackOrigin | undefined {
    if (type === "PIPEWRAP" && this.#child) return (this.#child.stdin ??= resource as PipeHandle);
    this.#child = type === "PROCESSWRAP" ? {} : undefined;
    return connectionTypes.test(type) ? "connection" : undefined;
  }
}

/** A child process counts as shared only if something was written to its stdin, and its stdin is still open. */
export function canBeShared(origin: CallbackOrigin): boolean {
  return origin === "connection" || (origin.bytesWritten > 0 && origin.fd >= 0);
}
