// Makes a `dispatcher` for Node's `fetch`. In undici, the library behind `fetch`, that is the object which sends
// requests; it is not Flyball's role. This one passes each request on to the global dispatcher, and gives
// `http-send.ts` two things that `fetch` hides. It reports when a request gets its connection. It also stops `fetch`
// from decompressing the response, because `fetch` accepts a compressed body that was cut short.

/** A response's Content-Encoding header is renamed to this, so that `fetch` does not see it and does not decompress. */
export const encodingHeader = "flyball-content-encoding";

type FetchDispatcher = NonNullable<RequestInit["dispatcher"]>;
/** The callbacks through which undici tells `fetch` how a request proceeds. */
type DispatchHandler = Record<string, ((...args: unknown[]) => unknown) | undefined>;

/** Undici gives headers as an object, or as a list of alternating names and values. */
function renameEncoding(headers: unknown): void {
  if (Array.isArray(headers)) {
    for (let index = 0; index < headers.length; index += 2)
      if (String(headers[index]).toLowerCase() === "content-encoding") headers[index] = Buffer.from(encodingHeader);
  } else if (headers && typeof headers === "object" && "content-encoding" in headers) {
    Object.assign(headers, { [encodingHeader]: headers["content-encoding"] });
    delete headers["content-encoding"];
  }
}

function callBefore(handler: DispatchHandler, method: string, listener: (...args: unknown[]) => void): void {
  const original = handler[method]!;
  handler[method] = function (...args) {
    listener(...args);
    return original.apply(this, args);
  };
}

/** The dispatcher that `fetch` would use, such as a proxy's. Undici has one for each version of its handler API. */
function globalDispatcher(version: 1 | 2): (FetchDispatcher & { isMockActive?: boolean }) | undefined {
  return (globalThis as Record<symbol, FetchDispatcher>)[Symbol.for(`undici.globalDispatcher.${version}`)];
}

export function observingDispatcher(onConnected: () => void): FetchDispatcher {
  const dispatch = (options: Parameters<FetchDispatcher["dispatch"]>[0], handler: DispatchHandler): boolean => {
    // Node 24 and older use version 1 of the handler API.
    if (handler.onConnect) {
      callBefore(handler, "onConnect", onConnected);
      callBefore(handler, "onHeaders", (_status, headers) => renameEncoding(headers));
      return globalDispatcher(1)!.dispatch(options, handler);
    }
    callBefore(handler, "onRequestStart", onConnected);
    callBefore(handler, "onResponseStart", (controller, _status, headers) => {
      renameEncoding((controller as { rawHeaders?: unknown }).rawHeaders);
      renameEncoding(headers);
    });
    return globalDispatcher(2)!.dispatch(options, handler);
  };
  // `fetch` reads this to give undici's MockAgent a body that it can compare.
  return { dispatch, isMockActive: globalDispatcher(1)?.isMockActive } as unknown as FetchDispatcher;
}
